"""Memory for batches, shared with the workers, and used again only once nothing refers to it.

The operating system takes longer to supply a fresh batch's pages than the kernels take to fill
them. But MindSpore hands our arrays to the user uncopied, so a fixed ring of buffers would
overwrite batches that are still held.
"""

import math
import mmap
import os
import weakref
from contextvars import ContextVar

import numpy as np

from . import Floats

FORKING_WORKERS = ContextVar("forking_workers", default=False)
_ALL: "weakref.WeakSet[Buffers]" = weakref.WeakSet()


class Buffers:
    """They take no memory until they are used, and none of /dev/shm, which containers limit."""

    def __init__(self, shape: tuple[int, ...], count: int, spares: int) -> None:
        """Only so many `spares` keep their memory while they are free."""
        self.shape, self._spares, self._owner = shape, spares, os.getpid()
        self._warm: list[int] = []
        self._cold = list(range(count))
        self._memories = [mmap.mmap(-1, 4 * math.prod(shape)) for _ in range(count)]
        self._is_lent_to_a_fork = False
        _ALL.add(self)
        # Or the workers of later loaders would keep them in memory.
        weakref.finalize(self, _empty, self._memories, self._warm, self._owner).atexit = False

    @property
    def are_ours(self) -> bool:
        """Not in a forked copy of the program, nor after it took a batch along."""
        return os.getpid() == self._owner and not self._is_lent_to_a_fork

    def __getitem__(self, number: int) -> Floats:
        return np.frombuffer(self._memories[number], np.float32).reshape(self.shape)

    def take(self) -> tuple[int, Floats] | tuple[None, None]:
        """A free buffer's number and its array, unless all are held."""
        try:
            number = (self._warm or self._cold).pop()
        except IndexError:
            return None, None
        array = self[number]
        # This is the base of every view, and outlives them all.
        weakref.finalize(array.base, self._take_back, number).atexit = False
        return number, array

    def _take_back(self, number: int) -> None:
        if not self.are_ours:
            return
        if len(self._warm) < self._spares:
            self._warm.append(number)
        else:
            _empty(self._memories, [number], self._owner)
            self._cold.append(number)


def _empty(memories: list[mmap.mmap], numbers: list[int], owner: int) -> None:
    if hasattr(mmap, "MADV_REMOVE") and os.getpid() == owner:
        for number in numbers:
            memories[number].madvise(mmap.MADV_REMOVE)


def _note_loans() -> None:
    for each in () if FORKING_WORKERS.get() else list(_ALL):
        each._is_lent_to_a_fork |= len(each._warm) + len(each._cold) < len(each._memories)


os.register_at_fork(before=_note_loans)
