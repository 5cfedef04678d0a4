"""Copy one field of a batch. Large ones are limited by memory, and get buffers and threads."""

import os
import weakref
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial

import numpy as np
import torch

from .kernels import copy_pairs, copy_runs, stream_runs

LARGE_BYTES = 2 << 20
MAX_THREADS = 8
NARROWED_FROM = 4096
"""Indices in the average graph."""
MAX_NARROWED = 128 << 20
"""Indices in all, so that the copy never takes more than 256 MiB."""


class Copies(list[tuple[Callable[[], None], list[Future[None]]]]):
    """Other threads start on a batch's large copies while this one does the rest of the batch."""

    def start(self, job: Callable[[], None], threads: int) -> None:
        helpers = min(threads, MAX_THREADS) - 1
        self.append((job, [_threads(os.getpid(), helpers).submit(job) for _ in range(helpers)]))

    def finish(self) -> None:
        """Join in on what is left, then wait for the graphs that the others are at."""
        for job, _ in reversed(self):
            job()
        for _, futures in self:
            for future in futures:
                if not future.cancel():
                    future.result()


class Gatherer:
    def __init__(self, source: np.ndarray, width: int, dtype: np.dtype) -> None:
        """`source` is rows of items of `width` numbers. The batches' numbers are of `dtype`."""
        self._rows, self._width, self._dtype = len(source), width, dtype
        interleaved = len(source) == 2 and width == 1 and source.T.flags.c_contiguous
        self._copy, self._source = (
            (copy_pairs, source.T.ravel()) if interleaved else (copy_runs, source)
        )
        self._copy_large = (
            stream_runs if source.flags.c_contiguous and not interleaved else self._copy
        )
        # A training loop holds one batch while the next is made.
        self._spare: deque[np.ndarray] = deque(maxlen=2)

    def __call__(
        self, starts: np.ndarray, bounds: np.ndarray, shifts: np.ndarray, copies: Copies
    ) -> np.ndarray:
        """The result is filled only once `copies` has finished."""
        shape = self._rows, bounds.item(-1) * self._width
        size = shape[0] * shape[1] * self._dtype.itemsize
        inputs = (self._source, self._width, starts, bounds, shifts, np.zeros(1, np.int64))
        if size < LARGE_BYTES:
            out = np.empty(shape, self._dtype)
            self._copy(out, *inputs)
            return out
        out = self._lend(size).reshape(shape)
        copies.start(partial(self._copy_large, out, *inputs), torch.get_num_threads())
        return out

    def release_buffers(self) -> None:
        self._spare = deque(maxlen=2)

    def _lend(self, size: int) -> np.ndarray:
        """Memory that comes back once no tensor uses it. The system clears new memory first."""
        try:
            buffer = self._spare.pop()
        except IndexError:
            buffer = np.empty(0, np.uint8)
        if len(buffer) < size:
            buffer = np.empty(size + size // 8, np.uint8)
        # Through a memoryview, so that every view and tensor keeps `lent` alive, not `buffer`.
        lent = np.frombuffer(buffer.data[:size], self._dtype)
        weakref.finalize(lent, self._spare.append, buffer)
        return lent


def narrowed(indices: np.ndarray, graphs: int) -> np.ndarray:
    """A copy in two bytes each, if the graphs are so large that reading them is all the cost."""
    worth_it = NARROWED_FROM * graphs <= indices.size <= MAX_NARROWED and indices.itemsize > 2
    if not worth_it or indices.min() < 0 or indices.max() > np.iinfo(np.uint16).max:
        return indices
    return indices.astype(np.uint16, order="C")


@cache
def _threads(process: int, count: int) -> ThreadPoolExecutor:
    """One pool for each process, because threads do not survive a fork."""
    return ThreadPoolExecutor(count, thread_name_prefix="GraphLoader")
