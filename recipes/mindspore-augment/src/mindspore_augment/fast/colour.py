"""Look-up tables, histograms, and the blends behind Pillow's ImageEnhance."""

import numpy as np
from numpy.typing import NDArray

from pinbook_shared.simd import load, saturate, store, widen

from . import Pixels
from .jit import helper, kernel

GREY = 0x010101
"""Times a level, the pixel with that level in every channel."""


@kernel
def look_up(image: Pixels, tables: NDArray[np.uint8]) -> Pixels:
    """Map each channel through its row of a [3, 256] table."""
    out = np.empty(image.shape, np.uint32)
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            pixel = image[y, x]
            red, green = tables[0, pixel & 255], tables[1, pixel >> 8 & 255]
            out[y, x] = red | green << 8 | tables[2, pixel >> 16 & 255] << 16
    return out


@kernel
def count_levels(image: Pixels, counts: NDArray[np.int64]) -> None:
    """Add each channel's histogram to its row of `counts`."""
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            pixel = image[y, x]
            counts[0, pixel & 255] += 1
            counts[1, pixel >> 8 & 255] += 1
            counts[2, pixel >> 16 & 255] += 1


@helper
def _luma(pixel: int) -> np.uint32:
    weighted = (pixel & 255) * 19595 + (pixel >> 8 & 255) * 38470 + (pixel >> 16 & 255) * 7471
    return np.uint32(np.uint32(weighted + 0x8000) >> 16)


@helper
def _blend_channel(base: int, pixel: int, shift: int, factor: np.float32) -> int:
    start = np.float32(np.int32(base >> shift & 255))
    level = np.int32(start + factor * (np.float32(np.int32(pixel >> shift & 255)) - start))
    return int(min(max(level, np.int32(0)), np.int32(255))) << shift


@helper
def _blend_pixel(base: int, pixel: int, factor: np.float32) -> int:
    red, green = _blend_channel(base, pixel, 0, factor), _blend_channel(base, pixel, 8, factor)
    return red | green | _blend_channel(base, pixel, 16, factor)


@kernel
def blend(base: Pixels, image: Pixels, factor: float) -> Pixels:
    """Go `factor` of the way from `base` to `image`, or past it."""
    out = np.empty(image.shape, np.uint32)
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            out[y, x] = _blend_pixel(base[y, x], image[y, x], np.float32(factor))
    return out


@kernel
def blend_from_level(level: int, image: Pixels, factor: float) -> Pixels:
    out = np.empty(image.shape, np.uint32)
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            out[y, x] = _blend_pixel(level * GREY, image[y, x], np.float32(factor))
    return out


@kernel
def blend_from_grey(image: Pixels, factor: float) -> Pixels:
    out = np.empty(image.shape, np.uint32)
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            out[y, x] = _blend_pixel(_luma(image[y, x]) * GREY, image[y, x], np.float32(factor))
    return out


@kernel
def mean_luma(image: Pixels) -> int:
    total = 0
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            total += _luma(image[y, x])
    return int(total / image.size + 0.5)


@kernel
def smooth_inside(image: Pixels, out: Pixels) -> None:
    """A 3x3 mean with the centre counted five times, for all but the border."""
    height, width = image.shape
    stride = 4 * width
    for y in range(1, height - 1):
        for at in range(y * stride + 4, (y + 1) * stride - 4, 4):
            total = widen(load(image, at, 4)) * 4 + 6
            for down in range(-1, 2):
                for across in range(-4, 8, 4):
                    total += widen(load(image, at + down * stride + across, 4))
            # This divides by 13, exactly, over the range that the sum can have.
            store(out, at, saturate(total * 5042 >> 16))
