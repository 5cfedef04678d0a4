"""The float stages, written straight into the batch."""

import numpy as np

from . import Floats, Pixels
from .jit import kernel


@kernel
def normalise(image: Pixels, gain: Floats, offset: Floats, out: Floats) -> None:
    """Fill [3, height, width] with each channel's `level * gain + offset`."""
    for channel in range(3):
        shift, times, plus = np.uint32(8 * channel), gain[channel], offset[channel]
        for y in range(image.shape[0]):
            for x in range(image.shape[1]):
                level = np.int32(image[y, x] >> shift & 255)
                out[channel, y, x] = np.float32(level) * times + plus


@kernel
def mix_pair(first: Floats, second: Floats, first_keeps: float, second_keeps: float) -> None:
    """Mix two flat arrays into each other, in place."""
    a, b = np.float32(first_keeps), np.float32(second_keeps)
    one = np.float32(1)
    for index in range(len(first)):
        x, y = first[index], second[index]
        first[index] = x * a + y * (one - a)
        second[index] = y * b + x * (one - b)
