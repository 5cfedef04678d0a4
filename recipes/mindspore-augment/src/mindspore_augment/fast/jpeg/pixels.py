"""From coefficients to RGB, with the roundings of libjpeg's default, accurate methods."""

from typing import Any

import numpy as np

from pinbook_shared.simd import any_set, as_ints, load, saturate, store, weave_high, weave_low

from .. import Rgb
from ..jit import helper, inner
from . import Bytes, Ints, Window

_SAFE = 1 << 13
"""Past this, libjpeg's 16-bit instructions may overflow. No photograph comes near it."""


@helper
def _transform(v: Any, bias: int, shift: int) -> Any:
    """Eight inverse DCTs side by side (Loeffler et al., 1989), with 13-bit constants."""
    turn = (v[2] + v[6]) * 4433
    outer, inner_ = turn + v[2] * 6270, turn - v[6] * 15137
    plus, minus = (v[0] + v[4]) * 8192 + bias, (v[0] - v[4]) * 8192 + bias
    e0, e1, e2, e3 = plus + outer, minus + inner_, minus - inner_, plus - outer

    common = (v[1] + v[3] + v[5] + v[7]) * 9633
    z17, z35 = (v[1] + v[7]) * 7373, (v[3] + v[5]) * 20995
    z37, z15 = common - (v[3] + v[7]) * 16069, common - (v[1] + v[5]) * 3196
    o0, o1 = v[1] * 12299 - z17 + z15, v[3] * 25172 - z35 + z37
    o2, o3 = v[5] * 16819 - z35 + z15, v[7] * 2446 - z17 + z37
    first = e0 + o0 >> shift, e1 + o1 >> shift, e2 + o2 >> shift, e3 + o3 >> shift
    return (*first, e3 - o3 >> shift, e2 - o2 >> shift, e1 - o1 >> shift, e0 - o0 >> shift)


@helper
def _weave(v: Any) -> Any:
    """Three of these transpose eight vectors of eight."""
    first = (
        weave_low(v[0], v[4]),
        weave_high(v[0], v[4]),
        weave_low(v[1], v[5]),
        weave_high(v[1], v[5]),
    )
    return (
        *first,
        weave_low(v[2], v[6]),
        weave_high(v[2], v[6]),
        weave_low(v[3], v[7]),
        weave_high(v[3], v[7]),
    )


@helper
def _unsafe_bits(v: Any) -> Any:
    bits = v[0] + _SAFE
    for row in range(1, 8):
        bits = bits | v[row] + _SAFE
    return bits >> 14


@helper
def _row(block: Ints, quantisers: Ints, start: int, row: int) -> Any:
    return as_ints(load(block, 32 * row, 32)) * as_ints(load(quantisers, start + 32 * row, 32))


@helper
def write_block(block: Ints, table: Ints, number: int, planes: Bytes, at: int) -> bool:
    """Scale by quantiser `number`, and write 8 x 8 levels. False if the values are too large."""
    q = 256 * number
    first = _row(block, table, q, 0), _row(block, table, q, 1), _row(block, table, q, 2)
    second = _row(block, table, q, 3), _row(block, table, q, 4), _row(block, table, q, 5)
    rows = (*first, *second, _row(block, table, q, 6), _row(block, table, q, 7))
    halfway = _transform(rows, 1 << 10, 11)
    columns = _transform(_weave(_weave(_weave(halfway))), (128 << 18) + (1 << 17), 18)
    levels = _weave(_weave(_weave(columns)))
    for row in range(8):
        store(planes, at + row * planes.shape[2], saturate(levels[row]))
    return not any_set(_unsafe_bits(rows) | _unsafe_bits(halfway))


@helper
def _byte(level: int) -> np.int32:
    return min(max(np.int32(level), np.int32(0)), np.int32(255))


@helper
def _convert_row(luma: Bytes, blue: Bytes, red: Bytes, out: Bytes) -> None:
    for x in range(len(out) // 3):
        y, cb, cr = np.int32(luma[x]), np.int32(blue[x] - 128), np.int32(red[x] - 128)
        out[3 * x] = _byte(y + (np.int32(91881 * cr + 32768) >> 16))
        out[3 * x + 1] = _byte(y + (np.int32(32768 - 22554 * cb - 46802 * cr) >> 16))
        out[3 * x + 2] = _byte(y + (np.int32(116130 * cb + 32768) >> 16))


@helper
def _double_row(near: Bytes, far: Bytes, count: int, down: int, sums: Any, out: Bytes) -> None:
    """Upsample with a triangle filter, whose rounding alternates so that it has no bias."""
    for x in range(count):
        sums[x + 1] = 3 * near[x] + far[x]
    sums[0], sums[count + 1] = sums[1], sums[count]
    even, odd = (8, 7) if down == 2 else (4, 8)
    for x in range(count):
        out[2 * x] = np.uint16(3 * sums[x + 1] + sums[x] + even) >> 4
        out[2 * x + 1] = np.uint16(3 * sums[x + 1] + sums[x + 2] + odd) >> 4


@inner
def to_rgb(planes: Bytes, height: int, width: int, across: int, down: int, window: Window) -> Rgb:
    """`planes` is Y, Cb and Cr; `height` and `width` say how much of Y is inside the image."""
    top, bottom, left, right = window
    out = np.empty((bottom - top, (right - left) * 3), np.uint8)
    sums, wide = np.empty(width + 3, np.uint16), np.empty((3, width + 1), np.uint8)
    for y in range(top, bottom):
        blue, red = planes[1, y], planes[2, y]
        if across == 2:
            near = far = y
            if down == 2:
                near = y // 2
                far = min(max(near + (1 if y % 2 else -1), 0), (height - 1) // 2)
            for part in range(1, 3):
                count = (width + 1) // 2
                _double_row(planes[part, near], planes[part, far], count, down, sums, wide[part])
            blue, red = wide[1], wide[2]
        _convert_row(planes[0, y][left:], blue[left:], red[left:], out[y - top])
    return out.reshape(bottom - top, right - left, 3)
