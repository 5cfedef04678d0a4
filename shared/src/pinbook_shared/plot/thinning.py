"""Fewer points that draw the same picture.

Steps are cut into columns. Each column keeps its first, lowest, highest and last point (the M4
method) and a point that is not finite, if it has one. So no spike and no gap is lost.
"""

import math

import numpy as np
from numpy.typing import NDArray

from .series import LARGEST

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

KEPT_PER_COLUMN = 5


def thin(steps: Floats, values: Floats, columns: int) -> Indices:
    """Which points, in their order, matter on a chart `columns` wide."""
    if len(steps) <= columns:
        return np.arange(len(steps))
    return _select(steps, values, _column_width(steps, columns))


def envelope(steps: Floats, values: Floats, columns: int) -> tuple[Floats, Floats, Floats]:
    """Steps, lows and highs: where a line would scribble a band solid, that band's edges.

    Elsewhere, beside a gap or a stretch with no points, low and high are the point itself.
    Gaps must be NaN.
    """
    if len(steps) <= columns:
        return steps, values, values
    column = np.where(np.isnan(values), np.nan, np.floor(steps / _column_width(steps, columns)))
    starts = np.append(0, np.flatnonzero(column[1:] != column[:-1]) + 1)
    lengths = np.diff(starts, append=len(steps))
    touching = np.concatenate([[False], np.diff(column[starts]) == 1, [False]])
    solid = np.repeat(touching[:-1] & touching[1:], lengths)
    lows, highs = (
        np.where(solid, np.repeat(extreme.reduceat(values, starts), lengths), values)
        for extreme in (np.minimum, np.maximum)
    )
    kept = ~solid
    kept[starts] = True
    return steps[kept], lows[kept], highs[kept]


def drawable(values: Floats) -> Floats:
    """NaN for every gap, and nothing too large for an axis."""
    return np.where(np.isfinite(values), values.clip(-LARGEST, LARGEST), np.nan)


class Summary:
    """A growing curve in bounded memory, still finer than any picture of it."""

    COLUMNS = 2048

    def __init__(self) -> None:
        self.steps: Floats = np.empty(0)
        self.values: Floats = np.empty(0)

    def extend(self, steps: Floats, values: Floats) -> None:
        steps, values = np.append(self.steps, steps), np.append(self.values, values)
        if len(steps) > KEPT_PER_COLUMN * self.COLUMNS:
            # Widths that double make each new column the union of old ones.
            width = 2.0 ** math.ceil(math.log2(_column_width(steps, self.COLUMNS)))
            kept = _select(steps, values, width)
            steps, values = steps[kept], values[kept]
        self.steps, self.values = steps, values


def isolated(values: Floats) -> NDArray[np.bool_]:
    """The finite points with no finite neighbour. No line reaches them, so they need a dot."""
    finite = np.concatenate([[False], np.isfinite(values), [False]])
    return finite[1:-1] & ~finite[:-2] & ~finite[2:]


def _column_width(steps: Floats, columns: int) -> float:
    return float(steps.max() - steps.min()) / columns or 1.0


def _select(steps: Floats, values: Floats, width: float) -> Indices:
    column = np.floor(steps / width)
    if (column[1:] >= column[:-1]).all():
        return _select_in_order(column, values)
    order = np.argsort(column, kind="stable")
    return np.sort(order[_select_in_order(column[order], values[order])])


def _select_in_order(column: Floats, values: Floats) -> Indices:
    starts = np.append(0, np.flatnonzero(column[1:] != column[:-1]) + 1)
    ends = np.append(starts[1:], len(column))
    gaps = ~np.isfinite(values)
    wanted = []
    if gaps.any():
        values = np.where(gaps, np.nan, values)
        wanted.append(gaps)
    for extreme in (np.fmin, np.fmax):
        wanted.append(values == np.repeat(extreme.reduceat(values, starts), ends - starts))
    kept = np.zeros(len(column), dtype=bool)
    kept[starts] = kept[ends - 1] = True
    for mask in wanted:
        found = np.flatnonzero(mask)
        first_from_each_start = np.searchsorted(found, starts)
        kept[found[first_from_each_start[first_from_each_start < len(found)]]] = True
    return np.flatnonzero(kept)
