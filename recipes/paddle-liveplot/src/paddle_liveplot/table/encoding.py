"""A table's columns as features: empty cells filled, and categories one-hot."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

Part = Literal["number", "category", "empty", "month", "weekday", "hour"]
# The level of an empty cell. No code and no number of a table is this large.
NOTHING = -1e300
MONTH = "datetime64[M]"


@dataclass
class Term:
    """One thing that a column tells: its number, its category, or a date's month, say."""

    column: int
    part: Part = "number"
    median: float | None = None
    """What an empty cell counts as, among numbers."""
    levels: list[float] = field(default_factory=list)
    """The categories that training saw. Any other is all zeros in the one-hot features."""
    effects: list[float] | None = None
    """If there are too many levels for a feature each: the one feature's value for each level."""

    @classmethod
    def fit(cls, training_values: np.ndarray, column: int, part: Part) -> "Term":
        term = cls(column, part)
        values = term.values_in(training_values)
        if part == "number":
            filled = values[~np.isnan(values)]
            term.median = float(np.median(filled)) if len(filled) else 0.0
        else:
            term.levels = [1.0] if part == "empty" else np.unique(values).tolist()
        return term

    @property
    def width(self) -> int:
        return len(self.levels) if self.levels and self.effects is None else 1

    def values_in(self, values: np.ndarray) -> np.ndarray:
        """For each row, this term's number or level."""
        cells = values[:, self.column]
        empty = np.isnan(cells)
        if self.part == "number":
            return cells if self.median is None else np.where(empty, self.median, cells)
        if self.part == "empty":
            return empty.astype(float)
        days = np.where(empty, 0, cells)
        if self.part == "month":
            cells = (
                np.floor(days).astype(int).astype("datetime64[D]").astype(MONTH).astype(int) % 12
            )
        elif self.part == "weekday":
            cells = (np.floor(days) + 3) % 7  # 1970 began on a Thursday.
        elif self.part == "hour":
            cells = np.round(days * 86_400) // 3600 % 24
        return np.where(empty, NOTHING, cells)

    def one_hot(self, values: np.ndarray) -> Any:
        """A sparse matrix of shape (rows, levels)."""
        from scipy.sparse import csc_array

        rows, levels = self._known(values)
        places = rows.astype(np.int32), levels.astype(np.int32)
        return csc_array((np.ones(len(rows)), places), (len(values), len(self.levels)))

    def features(self, values: np.ndarray) -> np.ndarray:
        if self.part == "number":
            return self.values_in(values)[:, None]
        features, (rows, levels) = np.zeros((len(values), self.width)), self._known(values)
        if self.effects is None:
            features[rows, levels] = 1
        else:
            features[rows, 0] = self._effects[levels]
        return features

    def knows_all(self, values: np.ndarray) -> bool:
        return len(self._known(values)[0]) == len(values)

    def _known(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows whose level training saw, and its place among the levels, which are sorted."""
        levels, cells = self._levels, self.values_in(values)
        places = np.minimum(np.searchsorted(levels, cells), len(levels) - 1)
        rows = np.flatnonzero(levels[places] == cells)
        return rows, places[rows]

    @cached_property
    def _levels(self) -> np.ndarray:
        return np.array(self.levels)

    @cached_property
    def _effects(self) -> np.ndarray:
        return np.array(self.effects)


def encode(terms: Sequence[Term], values: np.ndarray) -> np.ndarray:
    """From the values that the table's reader gives to the shape (rows, features)."""
    are_numbers = all(term.part == "number" and term.column == n for n, term in enumerate(terms))
    if are_numbers and not np.isnan(values[:, : len(terms)]).any():
        return values[:, : len(terms)]
    features, start = np.empty((len(values), sum(term.width for term in terms))), 0
    for term in terms:
        features[:, start : (start := start + term.width)] = term.features(values)
    return features
