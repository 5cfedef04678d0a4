"""Pillow's resize, computed only for the part of the result that is wanted.

Pillow filters the rows, rounds to bytes, then filters the columns, with 22-bit weights. Here
both passes are one vector operation, a weighted sum of 64-byte lines: the first pass works on
strips of 16 rows turned on their side.
"""

import math

import numpy as np
from numpy.typing import NDArray

from pinbook_shared.simd import join, load, saturate, shuffle, store, widen

from . import Pixels, Rgb
from .jit import helper, kernel

FILTERS = ("nearest", "box", "bilinear", "hamming", "bicubic", "lanczos")
_NEAREST, _BOX, _BILINEAR, _HAMMING, _BICUBIC, _LANCZOS = range(len(FILTERS))
_RADIUS = (0.0, 0.5, 1.0, 1.0, 2.0, 3.0)
_BITS = 22
_STRIP = 16
_LINE = 4 * _STRIP
_column_0, _column_1, _column_2, _column_3 = (
    shuffle(lambda _, x=x: [lane // 4 * 16 + 3 * x + lane % 4 for lane in range(16)])  # type: ignore[misc]
    for x in range(4)
)

Axis = tuple[int, int, int, int, int]
"""Source start and length, length once resized, and the start and length kept of that."""
Taps = NDArray[np.int32]
"""A row for each output: its first source position, its number of weights, the weights."""


def reach(axis: Axis, kind: int) -> tuple[int, int]:
    """Bounds on the source positions that `resize` reads along this axis."""
    origin, length, resized, skipped, kept = axis
    step = length / resized
    margin = _RADIUS[kind] * max(step, 1) + 1
    start, end = int(skipped * step - margin), math.ceil((skipped + kept) * step + margin)
    return origin + max(start, 0), origin + min(end, length)


@helper
def _sinc(x: float) -> float:
    return 1.0 if x == 0 else math.sin(x * math.pi) / (x * math.pi)


@helper
def _response(kind: int, x: float) -> float:
    distance = abs(x)
    if kind == _BICUBIC:
        if distance < 1:
            return (1.5 * distance - 2.5) * distance * distance + 1
        return (((distance - 5) * distance + 8) * distance - 4) * -0.5 if distance < 2 else 0.0
    if kind == _BILINEAR:
        return 1 - distance if distance < 1 else 0.0
    if kind == _BOX:
        return 1.0 if -0.5 < x <= 0.5 else 0.0
    if kind == _LANCZOS:
        return _sinc(x) * _sinc(x / 3) if -3 <= x < 3 else 0.0
    window = np.float32(0.54) + np.float32(0.46) * math.cos(distance * math.pi)
    return _sinc(distance) * window if distance < 1 else 0.0


@kernel
def _taps(axis: Axis, kind: int) -> Taps:
    origin, length, resized, skipped, kept = axis
    step = length / resized
    stretch = step if step > 1 else 1.0
    radius = _RADIUS[kind] * stretch
    most = 2 * math.ceil(radius) + 1
    taps = np.empty((kept, 2 + most), np.int32)
    if kind == _NEAREST or length == resized:
        # Pillow adds the steps up, and its rounding errors decide ties.
        position = step * 0.5
        for output in range(-skipped, kept):
            if output >= 0:
                taps[output, 0] = origin + int(position)
                taps[output, 1] = 1
                taps[output, 2] = 1 << _BITS
            position += step
        return taps
    weights = np.empty(most)
    narrowing = 1 / stretch
    for output in range(kept):
        centre = (skipped + output + 0.5) * step
        first = max(int(centre - radius + 0.5), 0)
        count = min(int(centre + radius + 0.5), length) - first
        total = 0.0
        for tap in range(count):
            weights[tap] = _response(kind, (first + tap - centre + 0.5) * narrowing)
            total += weights[tap]
        taps[output, 0] = origin + first
        taps[output, 1] = count
        for tap in range(count):
            weight = weights[tap] / total if total else weights[tap]
            taps[output, 2 + tap] = int(weight * (1 << _BITS) + (-0.5 if weight < 0 else 0.5))
    return taps


@helper
def _weighted_sum(
    lines: Pixels, start: int, stride: int, taps: Taps, output: int, out: Pixels, at: int
) -> None:
    total = widen(load(lines, start, _LINE)) * taps[output, 2] + (1 << (_BITS - 1))
    for tap in range(1, taps[output, 1]):
        total += widen(load(lines, start + tap * stride, _LINE)) * taps[output, 2 + tap]
    store(out, at, saturate(total >> _BITS))


@helper
def _turn(source: Rgb, start: int, stride: int, row: int, last: int, out: Pixels, at: int) -> None:
    """Four pixels of four rows become four rows of four lines."""
    upper = join(
        load(source, start + min(row, last) * stride, 16),
        load(source, start + min(row + 1, last) * stride, 16),
    )
    lower = join(
        load(source, start + min(row + 2, last) * stride, 16),
        load(source, start + min(row + 3, last) * stride, 16),
    )
    store(out, at, _column_0(upper, lower))
    store(out, at + _LINE, _column_1(upper, lower))
    store(out, at + 2 * _LINE, _column_2(upper, lower))
    store(out, at + 3 * _LINE, _column_3(upper, lower))


@kernel
def resize(source: Rgb, rows: Axis, columns: Axis, kind: int, mirror: bool) -> Pixels:
    down, across = _taps(rows, kind), _taps(columns, kind)
    height, width = len(down), len(across)
    top, left = down[0, 0], across[0, 0]
    used_rows = down[height - 1, 0] + down[height - 1, 1] - top
    used_columns = across[width - 1, 0] + across[width - 1, 1] - left
    # Sixteen bytes are read for four pixels' twelve, which the end of a row does not allow.
    fours = min(used_columns, max(source.shape[1] - 2 - left, 0)) // 4 * 4
    row_bytes = 3 * source.shape[1]

    padded_width = -(-width // _STRIP) * _STRIP
    strip = np.empty((used_columns, _STRIP), np.uint32)
    narrow_strip = np.empty((padded_width, _STRIP), np.uint32)
    narrow = np.empty((used_rows + _STRIP, padded_width), np.uint32)
    for strip_top in range(0, used_rows, _STRIP):
        start, last = (top + strip_top) * row_bytes + 3 * left, used_rows - 1 - strip_top
        for x in range(0, fours, 4):
            for row in range(0, _STRIP, 4):
                _turn(source, start + 3 * x, row_bytes, row, last, strip, x * _LINE + row * 4)
        for x in range(fours, used_columns):
            for row in range(_STRIP):
                at = start + min(row, last) * row_bytes + 3 * x
                store(strip, x * _LINE + row * 4, load(source, at, 3))
        for x in range(width):
            start = (across[x, 0] - left) * _LINE
            at = (width - 1 - x if mirror else x) * _LINE
            _weighted_sum(strip, start, _LINE, across, x, narrow_strip, at)
        for x in range(width):
            for row in range(_STRIP):
                at = ((strip_top + row) * padded_width + x) * 4
                store(narrow, at, load(narrow_strip, x * _LINE + row * 4, 4))

    # A row's last line spills into the next row, which is written after it, or into the spare.
    out = np.empty((height + _STRIP, width), np.uint32)
    stride = padded_width * 4
    for y in range(height):
        start = (down[y, 0] - top) * stride
        for x in range(0, stride, _LINE):
            _weighted_sum(narrow, start + x, stride, down, y, out, y * width * 4 + x)
    return out[:height]
