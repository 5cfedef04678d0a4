"""Decode one window of an ordinary JPEG to libjpeg's exact pixels.

Decoding is most of the loader's work, and no library offers this: every block's codes are read,
so damage shows wherever it is, but only the blocks under the crop are turned into pixels.

Ordinary means baseline, in YCbCr, at 4:4:4, 4:2:2 or 4:2:0, with nothing out of place. For any
other file these kernels give up, and libjpeg decodes it or says what is wrong with it.
"""

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Ints = NDArray[np.int32]
Window = tuple[int, int, int, int]
"""Top, bottom, left, right."""

ZIGZAG = np.array(
    sorted(range(64), key=lambda i: (i // 8 + i % 8, i if (i // 8 + i % 8) % 2 else -i)), np.uint8
)
"""Where in its block each coefficient belongs, in the order that a file lists them."""
