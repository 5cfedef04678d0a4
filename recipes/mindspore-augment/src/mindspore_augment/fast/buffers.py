"""Memory for batches, used again only once nothing refers to it.

The operating system takes longer to supply a fresh batch's pages than the kernels take to fill
them. But MindSpore hands our arrays to the user uncopied, so a fixed ring of buffers would
overwrite batches that are still held.
"""

import math
import weakref
from collections import deque

import numpy as np

from . import Floats

_SPARES = 6


class Buffers:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape = shape
        self._spare: deque[Floats] = deque(maxlen=_SPARES)

    def take(self) -> Floats:
        try:
            memory = self._spare.pop()
        except IndexError:
            memory = np.empty(math.prod(self._shape), np.float32)
        # Through a memoryview, `lease` is the base of every view, and outlives them all.
        lease = np.frombuffer(memory.data, np.float32)
        weakref.finalize(lease, self._spare.append, memory).atexit = False
        return lease.reshape(self._shape)
