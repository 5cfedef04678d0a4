"""Use a finished run on another table."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pinbook_shared.console import note
from pinbook_shared.data import NumericTable
from pinbook_shared.data.kinds import Category
from pinbook_shared.data.mixed import open_mixed_table
from pinbook_shared.data.numeric import read_blocks
from pinbook_shared.data.tables import Table, find_columns
from pinbook_shared.errors import InputError
from pinbook_shared.run import SavedRun

from .data import Columns, identities
from .hardware import choose_device
from .model import Model
from .settings import Settings


def predict(saved: SavedRun[Settings], source: Path) -> Iterator[dict[str, float | None]]:
    """The target's value for each row, in the table's order. An empty row gets None."""
    fitted, done = saved.once(Fitted), 0
    columns = fitted.columns
    for block in _read(source, columns, columns.features, saved.settings.encoding):
        values = fitted.predict(block.values, source)
        assert block.places is not None
        for place, value in zip(block.places.tolist(), values.tolist(), strict=True):
            for _ in range(done, place):
                yield {"value": None}
            yield {"value": value}
            done = place + 1


def evaluate(saved: SavedRun[Settings], data: Path) -> dict[str, float]:
    """The test metrics over the rows of `data` that the model was not trained on."""
    fitted = Fitted(saved)
    columns = fitted.columns
    blocks = _read(data, columns, [*columns.features, columns.target], saved.settings.encoding)
    values = np.concatenate([block.values for block in blocks])
    if (without := np.isnan(values[:, -1])).all():
        raise InputError(f"{data}: the target column {columns.target!r} is empty")
    if without.any():
        note(f"Rows without a target, left out: {without.sum():,}.")
        values = values[~without]
    values = values[saved.unseen(identities(values))]
    truth, predicted = values[:, -1], fitted.predict(values, data)
    mse = float(np.mean((predicted - truth) ** 2))
    metrics = {"test_mse": mse, "test_rmse": mse**0.5}
    return metrics | {"test_r2": 1 - mse / float(truth.var())} if np.ptp(truth) else metrics


class Fitted:
    """A run's model, and the columns that it reads."""

    def __init__(self, saved: SavedRun[Settings]) -> None:
        choose_device(saved.settings.deterministic)
        self.model, self.columns = Model.load(saved.model), Columns.load(saved.model)
        kinds = self.columns.kinds
        self._all_known = [term for term in self.columns.terms if kinds[term.column] == Category()]

    def predict(self, values: np.ndarray, source: Path) -> np.ndarray:
        for term in [term for term in self._all_known if not term.knows_all(values)]:
            name = self.columns.features[term.column]
            note(f"Column {name!r} has categories that training never saw. They count as average.")
            self._all_known.remove(term)
        return self.model.predict_rows(self.columns.encode(values), str(source))


def _read(
    path: Path, columns: Columns, wanted: list[str], encoding: str | None
) -> Iterator[NumericTable]:
    """Blocks of the wanted columns: found by name, or by place if the training table had none."""
    table = open_mixed_table(path, encoding, wanted, columns.named)
    if not columns.named:
        wanted = _numbered(table, columns, wanted)
    elif not table.header.named:
        raise InputError(
            f"{table.source}: there is no header row, and columns are matched by name. "
            f"Add one with: {', '.join(wanted)}"
        )
    chosen = find_columns(table.source, table.header.names, wanted)
    return read_blocks(table, chosen, columns.kinds[: len(wanted)], style=columns.style)


def _numbered(table: Table, columns: Columns, wanted: list[str]) -> list[str]:
    if table.header.named:
        raise InputError(
            f"{table.source}: the training table had no header, so there are no names to match. "
            "Remove this file's header, and keep its columns in the training table's order."
        )
    found = sum(map(bool, table.header.names))
    expected = len(columns.features) + 1 + len(set(columns.ignored))
    if found == expected:
        return wanted
    if found == expected - 1 and columns.target not in wanted:
        # Without the target, every column to its right has moved one place to the left.
        return [str(int(name) - (int(name) > int(columns.target))) for name in wanted]
    raise InputError(
        f"{table.source}: found {found} columns, and expected the training table's {expected}. "
        f"Only `predict` can do without the target, column {columns.target}."
    )
