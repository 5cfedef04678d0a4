"""Compiled loops that give Pillow's pixels, bit for bit, without holding Python's lock.

Between the resize and the final normalisation an image is `Pixels`: one uint32 for each pixel,
with red in the lowest byte and the highest byte unused, so that a pixel is a single load.
"""

import numpy as np
from numpy.typing import NDArray

Rgb = NDArray[np.uint8]
"""[height, width, 3]"""
Pixels = NDArray[np.uint32]
"""[height, width]"""
Floats = NDArray[np.float32]


def channels(pixels: Pixels) -> NDArray[np.uint8]:
    """The same memory as [height, width, 4] bytes."""
    return pixels.view(np.uint8).reshape(*pixels.shape, 4)


def unpack(pixels: Pixels) -> Rgb:
    return np.ascontiguousarray(channels(pixels)[..., :3])


def pack(rgb: Rgb) -> Pixels:
    pixels = np.zeros(rgb.shape[:2], np.uint32)
    channels(pixels)[..., :3] = rgb
    return pixels
