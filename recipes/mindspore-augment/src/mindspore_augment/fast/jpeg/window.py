"""Walk a file's blocks, and keep those under the window."""

import numpy as np

from .. import Rgb
from ..jit import inner, kernel
from . import Bytes, Ints, Window
from .header import (
    AC_TABLE,
    ACROSS,
    DC_TABLE,
    DOWN,
    FRAME_SIZE,
    HEIGHT,
    QUANTISER,
    RESTART,
    WIDTH,
    read_header,
)
from .huffman import BLOCK_SIZE, SLACK, TABLE_SIZE, bytes_read, read_block, start_reading, unstuff
from .pixels import to_rgb, write_block

_FIRST_RESTART, _END_OF_IMAGE = 0xD0, 0xD9


@inner
def _read_units(
    data: Bytes, at: int, frame: Ints, quantisers: Ints, tables: Ints, units: Window, planes: Bytes
) -> bool:
    """A unit is one block of each chroma component and the luma blocks that they cover."""
    across, down = frame[ACROSS], frame[DOWN]
    columns = -(-frame[WIDTH] // (8 * across))
    total = columns * -(-frame[HEIGHT] // (8 * down))
    interval = frame[RESTART] or total
    clean = np.empty(len(data) + SLACK, np.uint8)
    block, levels = np.zeros(BLOCK_SIZE, np.int32), np.zeros(3, np.int64)
    top, bottom, left, right = units
    row = column = 0
    for start in range(0, total, interval):
        length, at = unstuff(data, at, clean)
        marker = _FIRST_RESTART + start // interval % 8
        if at < 0 or data[at + 1] != (marker if start + interval < total else _END_OF_IMAGE):
            return False
        at += 2
        reader = start_reading(clean)
        levels[0] = levels[1] = levels[2] = 0
        for _ in range(min(interval, total - start)):
            keep = top <= row < bottom and left <= column < right
            for number in range(across * down + 2):
                part = max(number - across * down + 1, 0)
                dc, ac = frame[DC_TABLE + part], frame[AC_TABLE + part]
                reader, change, sound = read_block(clean, reader, tables, dc, ac, block, keep)
                levels[part] += change
                if not sound or bytes_read(reader) > length or abs(levels[part]) > 32767:
                    return False
                if keep:
                    y, x = row - top, column - left
                    if not part:
                        y, x = y * down + (number >> 1), x * across + (number & 1)
                    place = (part * planes.shape[1] + 8 * y) * planes.shape[2] + 8 * x
                    block[0] = levels[part]
                    if not write_block(block, quantisers, frame[QUANTISER + part], planes, place):
                        return False
                    for index in range(64):
                        block[index] = 0
            row, column = (row, column + 1) if column + 1 < columns else (row + 1, 0)
        if bytes_read(reader) != length:
            return False
    return True


@kernel
def decode_window(data: Bytes, height: int, width: int, window: Window) -> Rgb | None:
    """None unless `data` is an ordinary, sound JPEG of that size. The window lies inside it."""
    frame = np.zeros(FRAME_SIZE, np.int32)
    quantisers, tables = np.empty((4, 64), np.int32), np.empty((8, TABLE_SIZE), np.int32)
    start = read_header(data, frame, quantisers, tables)
    # libjpeg upsamples the narrowest images in another way.
    if not start or frame[HEIGHT] != height or frame[WIDTH] != width or width <= 4:
        return None
    across, down = int(np.int64(frame[ACROSS])), int(np.int64(frame[DOWN]))
    tall, wide = 8 * down, 8 * across
    top, bottom, left, right = window
    # Upsampled colour also depends on the samples next to the window.
    y, x = max(top - down + 1, 0) // tall * tall, max(left - across + 1, 0) // wide * wide
    y_end, x_end = min(bottom + down - 1, height), min(right + across - 1, width)
    units = y // tall, -(-y_end // tall), x // wide, -(-x_end // wide)
    planes = np.empty((3, units[1] * tall - y, units[3] * wide - x), np.uint8)
    if not _read_units(data, start, frame, quantisers, tables, units, planes):
        return None
    inside = top - y, bottom - y, left - x, right - x
    return to_rgb(planes, y_end - y, x_end - x, across, down, inside)
