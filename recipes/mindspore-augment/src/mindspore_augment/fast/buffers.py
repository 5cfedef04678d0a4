"""Memory for batches, shared with the workers, and used again only once nothing refers to it.

The operating system takes longer to supply a fresh batch's pages than the kernels take to fill
them. But MindSpore hands our arrays to the user uncopied, so a fixed ring of buffers would
overwrite batches that are still held.
"""

import math
import mmap
import weakref

import numpy as np

from . import Floats


class Buffers:
    """They take no memory until they are used, and none of /dev/shm, which containers limit."""

    def __init__(self, shape: tuple[int, ...], count: int) -> None:
        self.shape = shape
        self._memories = [mmap.mmap(-1, 4 * math.prod(shape)) for _ in range(count)]
        self._free = list(range(count))

    def __getitem__(self, number: int) -> Floats:
        return np.frombuffer(self._memories[number], np.float32).reshape(self.shape)

    def take(self) -> tuple[int, Floats] | tuple[None, None]:
        """A free buffer's number and its array, unless all are held."""
        try:
            number = self._free.pop()
        except IndexError:
            return None, None
        array = self[number]
        # This is the base of every view, and outlives them all.
        weakref.finalize(array.base, self._free.append, number).atexit = False
        return number, array
