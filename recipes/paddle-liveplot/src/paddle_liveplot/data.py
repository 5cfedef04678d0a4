"""A table as features and a target, split into training and test rows."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np

from pinbook_shared.data import split_groups
from pinbook_shared.data.kinds import Kind
from pinbook_shared.data.mixed import AN_ID, Column, MixedTable, mark_ids, read_mixed_table
from pinbook_shared.data.splits import Fold
from pinbook_shared.data.tables import find_column, find_columns
from pinbook_shared.errors import InputError
from pinbook_shared.run import Run
from pinbook_shared.run.active import DryRun

from .scaling import blocks
from .settings import Settings
from .table.choosing import Choice, choose, validation_folds
from .table.encoding import Term, encode
from .table.telling import spell

COLUMNS_FILE = "columns.json"
WITHOUT_TARGET = "rows_without_target"
SHARES = (0.8, 0.2)
# Not the run's seed: runs that differ in seed are scored on the same rows.
SPLIT_SEED = 0
MIN_ROWS = 5
# Squares of anything larger overflow, and those of anything below its inverse vanish.
MAX_MAGNITUDE = 1e100


@dataclass(frozen=True, eq=False)
class Rows:
    features: np.ndarray
    """Shape (rows, features), with empty cells filled and categories one-hot."""
    target: np.ndarray
    """Shape (rows, 1), like a model's output."""


@dataclass(frozen=True, eq=False)
class Part(Rows):
    values: np.ndarray
    """The used columns as they were read, and then the target."""
    places: np.ndarray
    """Each row's position below the table's header."""
    groups: np.ndarray
    """Copies of a row have the same number."""


@dataclass(frozen=True)
class Columns:
    """Which columns of a table a model was trained on, and how they become features."""

    features: list[str]
    target: str
    ignored: list[str]
    named: bool
    """False where the table had no header, and its columns go by number."""
    style: tuple[str, str] | None = None
    """Its separator and decimal mark: a few rows to predict may not show whether 1.234 is large."""
    kinds: list[Kind] = field(default_factory=list)
    """Those of `features`, then the target's. The first releases read only plain numbers."""
    terms: list[Term] = field(default_factory=list)

    def encode(self, values: np.ndarray) -> np.ndarray:
        return encode(self.terms, values) if self.terms else values[:, : len(self.features)]

    def save(self, folder: Path) -> None:
        (folder / COLUMNS_FILE).write_bytes(msgspec.json.encode(self))

    @classmethod
    def load(cls, folder: Path) -> "Columns":
        return msgspec.json.decode((folder / COLUMNS_FILE).read_bytes(), type=cls)


@dataclass(frozen=True, eq=False)
class Data:
    train: Part
    test: Part
    columns: Columns
    found: list[Column]
    """What each column holds. The target is the last."""
    choice: Choice
    penalty: float | None
    source: str
    """The file, for messages."""
    fingerprint: str
    """Identifies the content, whatever the file's format or row order."""
    sizes: dict[str, int]
    """How many different rows each part has, and how many more rows are copies."""

    @property
    def used(self) -> list[Column]:
        return [column for column in self.found if not column.left_out]

    def validation_split(self) -> tuple[Rows, Rows, np.ndarray | None]:
        """The training rows in two parts, with features and `units` from the first alone."""
        values, groups = self.train.values, self.train.groups
        held = validation_folds(groups)[0]
        choice = choose(self.used[:-1], values[~held], groups[~held], self.penalty)
        parts = [Rows(encode(choice.terms, x), x[:, -1:]) for x in (values[~held], values[held])]
        return parts[0], parts[1], choice.units


def load(settings: Settings, run: Run) -> Data:
    # A run of an earlier release lacks this count. It took an ID for a number, and resumes so.
    find_ids = WITHOUT_TARGET in run.record.data or "fingerprint" not in run.record.data
    data = load_data(
        run.data(),
        target=settings.target,
        ignore=settings.ignore,
        encoding=settings.encoding,
        penalty=settings.penalty,
        fold=run.fold,
        find_ids=find_ids,
        with_features=not isinstance(run, DryRun),
    )
    sizes = data.sizes | ({WITHOUT_TARGET: data.found[-1].unread} if find_ids else {})
    run.identify_data(data.fingerprint, target=data.columns.target, **sizes)
    run.mark_seen(identities(data.train.values))
    return data


def show(data: Data, position: int) -> str:
    """A test row, with its number below the header."""
    cells = zip(data.used, data.test.values[position].tolist(), strict=True)
    text = ", ".join(f"{column.name}={spell(column, value)}" for column, value in cells)
    return f"row {data.test.places[position] + 1}: {text}"


def identities(values: np.ndarray) -> Iterator[bytes]:
    """The same bytes for the same row, in whatever file."""
    for rows in blocks(values):
        yield from map(bytes, _canonical(values[rows]))


def load_data(
    path: str | Path | None = None,
    *,
    target: str | None = None,
    ignore: str = "",
    encoding: str | None = None,
    penalty: float | None = None,
    fold: Fold = None,
    find_ids: bool = True,
    with_features: bool = True,
) -> Data:
    """A table, by default the sample, with a fixed fifth of its rows held out for the test."""
    ignored = [name.strip() for name in re.split("[,，]", ignore) if name.strip()]
    if path is None:
        # The sample is for the lesson's plain least squares.
        table, penalty = _sample(target, ignored), penalty or 0
    else:
        table = read_mixed_table(path, target=target, ignore=ignored, encoding=encoding)
    source, found, named, style = table.source, list(table.found), table.named, table.style
    if find_ids:
        mark_ids(table)
    kept = [place for place, column in enumerate(found) if not column.left_out]
    used = [found[place] for place in kept]

    order, groups, fingerprint = _sort(table.values, kept)
    # An ID is part of the content, although it is none of what makes rows copies.
    if (filled := [n for n, c in enumerate(found) if c.left_out in ("", AN_ID)]) != kept:
        fingerprint = _sort(table.values, filled)[-1]
    different = int(groups[-1]) + 1
    if different < MIN_ROWS or len(used) < 2:
        reasons = "".join(f". Left out {c.name!r}: {c.left_out}" for c in found if c.left_out)
        raise InputError(
            f"{source}: training needs at least {MIN_ROWS} different rows with a target and "
            f"2 columns, and this table has {different} by {len(used)}{reasons}"
        )
    # Copies of a row stay together: a test row must be new to the model.
    parts = split_groups(np.zeros_like(groups), groups, SHARES, SPLIT_SEED, fold)
    assert table.places is not None
    places = [table.places[order[rows]] for rows in parts]
    values = [table.values[np.ix_(order[rows], kept)] for rows in parts]
    del table
    _check_numbers(source, used, *values)

    choice = Choice([], 0, None, None, None)  # Enough to show rows, or to know them again.
    if with_features:
        choice = choose(used[:-1], values[0], groups[parts[0]], penalty)
    train, test = (
        Part(encode(choice.terms, own), own[:, -1:], own, own_places, groups[rows])
        for own, own_places, rows in zip(values, places, parts, strict=True)
    )
    *names, target = (column.name for column in used)
    left_out = ignored + [column.name for column in found if column.left_out]
    kinds = [column.kind for column in used]
    columns = Columns(names, target, left_out, named, style, kinds, choice.terms)
    in_test = len(np.unique(test.groups))
    sizes = {
        "train_rows": different - in_test,
        "test_rows": in_test,
        "copies": len(groups) - different,
    }
    return Data(train, test, columns, found, choice, penalty, source, fingerprint, sizes)


def _sort(values: np.ndarray, columns: list[int]) -> tuple[np.ndarray, np.ndarray, str]:
    """The rows in an order of their content, a number that copies share, and a checksum."""
    keys = [values[:, column] for column in columns]
    order = np.lexsort(keys)
    is_new = np.zeros(len(order) - 1, bool)
    for key in (key[order] for key in keys):
        is_new |= (key[1:] != key[:-1]) & ~(np.isnan(key[1:]) & np.isnan(key[:-1]))
    checksum = hashlib.sha256(f"{(len(order), len(columns))}".encode())
    for block in blocks(values):
        checksum.update(_canonical(values[order[block]][:, columns]).tobytes())
    return order, np.append(0, is_new.cumsum()), checksum.hexdigest()


def _canonical(values: np.ndarray) -> np.ndarray:
    """Adding 0.0 makes -0.0 zero."""
    return np.where(np.isnan(values), np.nan, values + 0.0).astype("<f8", order="C")


def _check_numbers(source: str, columns: list[Column], train: np.ndarray, test: np.ndarray) -> None:
    widths = np.fmax.reduce(train) - np.fmin.reduce(train)
    if widths[-1] == 0:
        raise InputError(
            f"{source}: the target column {columns[-1].name!r} is the same in every training "
            "row, so there is nothing to learn. Choose another with --set target=COLUMN."
        )
    ends = [end.reduce(part) for end in (np.fmin, np.fmax) for part in (train, test)]
    for column, largest, width in zip(columns, np.fmax.reduce(np.abs(ends)), widths, strict=True):
        if largest > MAX_MAGNITUDE or 0 < width < 1 / MAX_MAGNITUDE:
            raise InputError(
                f"{source}: column {column.name!r} is past the limit. Give it a unit in which its "
                f"numbers stay below {MAX_MAGNITUDE:g} and differ by over {1 / MAX_MAGNITUDE:g}"
            )


def _sample(target: str | None, ignored: list[str]) -> MixedTable:
    """The diabetes table of Efron, Hastie, Johnstone and Tibshirani (2004), in its own units."""
    from sklearn.datasets import load_diabetes

    diabetes, source = load_diabetes(scaled=False), "the sample"
    names = [*diabetes.feature_names, "progression"]
    # Older releases of scikit-learn have 4.803999999999999 for 4.804, which no claim would know.
    values = np.c_[diabetes.data, diabetes.target].round(6)
    kept = sorted(set(range(len(names))) - set(find_columns(source, names, ignored)))
    if target:
        kept.append(kept.pop(find_column(source, [names[place] for place in kept], target)))
    names = [names[place] for place in kept]
    found, places = list(map(Column, names)), np.arange(len(values))
    return MixedTable(source, names, True, values[:, kept], None, places, found)
