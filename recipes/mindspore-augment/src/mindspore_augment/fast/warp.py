"""Pillow's affine transform, four pixels at a time, in the same doubles that Pillow uses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pinbook_shared.simd import join, load, saturate, spread, store, to_doubles, truncate, widen

from . import Pixels
from .jit import helper, inner, kernel

Matrix = tuple[float, float, float, float, float, float]
"""(a, b, c, d, e, f): the output at (x, y) comes from (ax + by + c, dx + ey + f)."""

_MARGIN = 2
_GROUP = 4


@inner
def _with_margin(image: Pixels) -> Pixels:
    """Repeat the edges, so that no neighbour needs a bounds check."""
    height, width = image.shape
    wide = np.empty((height + 2 * _MARGIN, width + 2 * _MARGIN), np.uint32)
    for y in range(len(wide)):
        row = min(max(y - _MARGIN, 0), height - 1)
        for x in range(width):
            wide[y, x + _MARGIN] = image[row, x]
        for x in range(_MARGIN):
            wide[y, x], wide[y, width + _MARGIN + x] = image[row, 0], image[row, width - 1]
    return wide


@helper
def _pixels(image: Pixels, places: tuple[int, int, int, int], step: int) -> Any:
    left = join(load(image, places[0] + step, 4), load(image, places[1] + step, 4))
    right = join(load(image, places[2] + step, 4), load(image, places[3] + step, 4))
    return to_doubles(widen(join(left, right)))


@helper
def _fractions(values: NDArray[np.float64], x: int) -> Any:
    left = join(spread(values[x], 4), spread(values[x + 1], 4))
    return join(left, join(spread(values[x + 2], 4), spread(values[x + 3], 4)))


@helper
def _cubic(before: Any, here: Any, after: Any, beyond: Any, t: Any) -> Any:
    # The order of these sums decides the last bit, and truncation makes that visible.
    second = (before - here) * 2 + after - beyond
    third = here - before - after + beyond
    return here + (after - before + (second + third * t) * t) * t


@helper
def _along(image: Pixels, places: Any, start: int, step: int, t: Any, cubic: bool) -> Any:
    here, after = _pixels(image, places, start), _pixels(image, places, start + step)
    if not cubic:
        return here + (after - here) * t
    before = _pixels(image, places, start - step)
    return _cubic(before, here, after, _pixels(image, places, start + 2 * step), t)


@kernel
def warp(image: Pixels, matrix: Matrix, cubic: bool, fill: int) -> Pixels:
    height, width = image.shape
    a, b, c, d, e, f = matrix
    source = _with_margin(image)
    stride = 4 * source.shape[1]
    # Shears and translations land on whole pixels in one direction.
    same_rows, same_columns = d == 0 and e == 1 and f == 0, a == 1 and b == 0 and c == 0
    out = np.empty((height + _GROUP, width), np.uint32)
    offsets = np.zeros(width + _GROUP, np.int32)
    across, down = np.zeros(width + _GROUP), np.zeros(width + _GROUP)
    for y in range(height):
        # The part of a row that falls inside the image is all in one piece.
        first, end = width, 0
        for x in range(width):
            u = a * (x + 0.5) + b * (y + 0.5) + c
            v = d * (x + 0.5) + e * (y + 0.5) + f
            inside = (u >= 0) & (u < width) & (v >= 0) & (v < height)
            column, row = np.floor(u - 0.5), np.floor(v - 0.5)
            across[x], down[x] = u - 0.5 - column, v - 0.5 - row
            offset = (row + _MARGIN) * stride + (column + _MARGIN) * 4
            offsets[x] = np.int32(offset if inside else 0.0)
            first, end = min(first, x if inside else width), max(end, x + 1 if inside else 0)
        for x in range(first, end, _GROUP):
            last = end - 1
            places = (
                offsets[x],
                offsets[min(x + 1, last)],
                offsets[min(x + 2, last)],
                offsets[min(x + 3, last)],
            )
            s, t = _fractions(across, x), _fractions(down, x)
            step = stride if same_columns else 4
            value = _along(source, places, 0, step, t if same_columns else s, cubic)
            if not (same_rows or same_columns):
                after = _along(source, places, stride, 4, s, cubic)
                if cubic:
                    before = _along(source, places, -stride, 4, s, cubic)
                    beyond = _along(source, places, 2 * stride, 4, s, cubic)
                    value = _cubic(before, value, after, beyond, t)
                else:
                    value = value + (after - value) * t
            store(out, 4 * (y * width + x), saturate(truncate(value)))
        for x in range(first):
            out[y, x] = fill
        for x in range(end, width):
            out[y, x] = fill
    return out[:height]
