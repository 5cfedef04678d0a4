"""A table as features and a target, split into training and test rows."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np

from pinbook_shared.data import NumericTable, read_numeric_table, split_groups
from pinbook_shared.errors import InputError
from pinbook_shared.run import Run

from .scaling import LeastSquares
from .settings import Settings

COLUMNS_FILE = "columns.json"
SHARES = (0.8, 0.2)
# Not the run's seed: runs that differ in seed are scored on the same rows.
SPLIT_SEED = 0
MIN_ROWS = 5
# Squares of anything larger overflow, and those of anything below its inverse vanish.
MAX_MAGNITUDE = 1e100


@dataclass(frozen=True, eq=False)
class Rows:
    features: np.ndarray
    """Shape (rows, features)."""
    target: np.ndarray
    """Shape (rows, 1), like a model's output."""

    @cached_property
    def least_squares(self) -> LeastSquares:
        return LeastSquares.solve(self.features, self.target)

    def identities(self) -> Iterator[bytes]:
        """The same bytes for the same numbers, in whatever file."""
        return map(bytes, (np.c_[self.features, self.target] + 0.0).astype("<f8", order="C"))


@dataclass(frozen=True)
class Columns:
    """Which columns of a table a model was trained on."""

    features: list[str]
    target: str
    ignored: list[str]
    named: bool
    """False where the table had no header, and its columns go by number."""
    style: tuple[str, str] | None = None
    """Its separator and decimal mark: a few rows to predict may not show whether 1.234 is large."""

    def save(self, folder: Path) -> None:
        (folder / COLUMNS_FILE).write_bytes(msgspec.json.encode(self))

    @classmethod
    def load(cls, folder: Path) -> "Columns":
        return msgspec.json.decode((folder / COLUMNS_FILE).read_bytes(), type=cls)


@dataclass(frozen=True, eq=False)
class Data:
    train: Rows
    test: Rows
    columns: Columns
    source: str
    """The file, for messages."""
    fingerprint: str
    """Identifies the numbers, whatever the file's format or row order."""
    sizes: dict[str, int]
    """How many different rows each part has, and how many more rows are copies."""


def load(settings: Settings, run: Run) -> Data:
    data = load_data(
        run.data(), target=settings.target, ignore=settings.ignore, encoding=settings.encoding
    )
    run.identify_data(data.fingerprint, target=data.columns.target, **data.sizes)
    run.mark_seen(data.train.identities())
    return data


def load_data(
    path: str | Path | None = None,
    *,
    target: str | None = None,
    ignore: str = "",
    encoding: str | None = None,
) -> Data:
    """A table, by default the sample, with a fixed fifth of its rows held out for the test."""
    ignored = [name.strip() for name in re.split("[,，]", ignore) if name.strip()]
    if path is None:
        table = _sample(ignored)
    else:
        table = read_numeric_table(path, ignore=ignored, encoding=encoding)
    position = table.index(target) if target else len(table.columns) - 1
    names = [name for index, name in enumerate(table.columns) if index != position]
    columns = Columns(names, table.columns[position], ignored, table.named, table.style)

    values = np.column_stack([np.delete(table.values, position, 1), table.values[:, position]])
    # Sorted, the same numbers give the same split in any row order. Adding 0.0 makes -0.0 zero.
    values = values[np.lexsort(values.T)] + 0.0
    # Copies of a row share a number, and stay together: a test row must be new to the model.
    groups = np.append(0, (values[1:] != values[:-1]).any(axis=1).cumsum())
    different = int(groups[-1]) + 1
    if different < MIN_ROWS or not names:
        raise InputError(
            f"{table.source}: training needs at least {MIN_ROWS} different rows and 2 columns of "
            f"numbers, and this table has {different} by {len(table.columns)}"
        )
    parts = split_groups(np.zeros_like(groups), groups, SHARES, SPLIT_SEED)
    train, test = (Rows(values[rows, :-1], values[rows, -1:]) for rows in parts)
    _check_columns(table.source, columns, values, np.ptp(values[parts[0]], axis=0))
    fingerprint = hashlib.sha256(f"{values.shape}".encode() + values.astype("<f8").tobytes())
    in_test = len(np.unique(groups[parts[1]]))
    sizes = {
        "train_rows": different - in_test,
        "test_rows": in_test,
        "copies": len(groups) - different,
    }
    return Data(train, test, columns, table.source, fingerprint.hexdigest(), sizes)


def _check_columns(
    source: str, columns: Columns, values: np.ndarray, training_ranges: np.ndarray
) -> None:
    if training_ranges[-1] == 0:
        raise InputError(
            f"{source}: the target column {columns.target!r} is the same in every training "
            "row, so there is nothing to learn. Choose another with --set target=COLUMN."
        )
    names = [*columns.features, columns.target]
    for name, largest, width in zip(names, abs(values).max(axis=0), training_ranges, strict=True):
        if largest > MAX_MAGNITUDE or 0 < width < 1 / MAX_MAGNITUDE:
            raise InputError(
                f"{source}: column {name!r} is past the limit. Give it a unit in which its "
                f"numbers stay below {MAX_MAGNITUDE:g} and differ by over {1 / MAX_MAGNITUDE:g}"
            )


def _sample(ignored: list[str]) -> NumericTable:
    """The diabetes table of Efron, Hastie, Johnstone and Tibshirani (2004), in its own units."""
    from sklearn.datasets import load_diabetes

    diabetes = load_diabetes(scaled=False)
    names = [*diabetes.feature_names, "progression"]
    # Older releases of scikit-learn have 4.803999999999999 for 4.804, which no claim would know.
    values = np.c_[diabetes.data, diabetes.target].round(6)
    table = NumericTable("the sample", names, True, values)
    kept = sorted(set(range(len(names))) - set(map(table.index, ignored)))
    return NumericTable(table.source, [names[i] for i in kept], True, table.values[:, kept])
