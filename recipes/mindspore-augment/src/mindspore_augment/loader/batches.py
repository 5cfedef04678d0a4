"""An epoch's batches as NumPy arrays, filled by a pool of threads.

Every random decision is keyed by the seed, the epoch and the image or batch that it is for,
so it does not matter which thread makes it, or when.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from mindspore.dataset import config
from numpy.typing import NDArray

from pinbook_shared.errors import InputError
from pinbook_shared.files import cache_dir
from pinbook_shared.run.identity import usable_cores

from ..fast import Floats
from ..fast.buffers import Buffers
from ..images.cache import CachedImages
from ..images.collection import ImageSet
from ..images.decode import Picture
from ..images.folder import read_folder
from ..images.mindrecord import read_mindrecord
from ..transforms.draws import Draws
from ..transforms.pipeline import Mix, mix_images, soft_labels
from .options import Options

Labels = NDArray[Any]
"""int32 [batch], or float32 [batch, num_classes]."""
MOST_PAIRS_IN_A_TASK = 8
TINY_PIXELS = 80 * 80
DEFAULT_SEED = 5489
"""MindSpore's data set seed until `set_seed` is called."""


class _Batch(NamedTuple):
    key: tuple[int, ...]
    indices: list[int]
    mixes: Sequence[Mix]
    images: Floats
    """[split, row, channel, height, width]"""


class Batches:
    def __init__(self, root: str | Path | ImageSet, options: Options) -> None:
        self.options = options
        self.pipeline, self._mixing = options.pipeline(), options.mixing()
        self._smoothing = options.smoothing()
        self._rank, self._ranks = options.shard()
        self._seed = config.get_seed() if options.seed is None else options.seed
        # Ranks must agree on the order, and scripts often call `set_seed(seed + rank)`.
        self._order_seed = DEFAULT_SEED if options.seed is None and self._ranks > 1 else self._seed
        self._workers = min(options.num_parallel_workers, usable_cores())
        self.images = _open(root, options)
        if not len(self):
            needed = self._ranks * (options.batch_size if options.is_training else 1)
            raise InputError(
                f"{_describe(root)} has {len(self.images)} images, but "
                f"batch_size={options.batch_size} on {self._ranks} shard(s) needs {needed}"
            )
        self._load: Callable[[int], Picture] = self.images.open
        if options.cache:
            usual = cache_dir("derived", "mindspore-augment", "images")
            folder = usual if options.cache is True else options.cache
            self._load = CachedImages(self.images, Path(folder).expanduser(), self._workers).load
        self._rows = min(options.batch_size, len(self.images))
        self._buffers = Buffers((self.pipeline.splits, self._rows, 3, *options.size))

    def __len__(self) -> int:
        if self.options.is_training:
            return len(self.images) // (self.options.batch_size * self._ranks)
        return -(-len(range(self._rank, len(self.images), self._ranks)) // self.options.batch_size)

    def epoch(self, number: int, series: int = 0) -> Iterator[tuple[Floats, Labels]]:
        """Another `series` is another run of epochs from the same seed."""
        key = (self._seed, series, number)
        order = np.arange(len(self.images))
        if self.options.is_training:
            order = order[Draws(self._order_seed, series, number, "order").permutation(len(order))]
        order = order[self._rank :: self._ranks]
        size = self.options.batch_size
        workers = 1 if self._are_tiny(order[:4].tolist()) else self._workers
        pairs = min(max(size // (4 * workers), 1), MOST_PAIRS_IN_A_TASK)
        # Enough batches are under way to keep every thread busy while one is handed over.
        ahead = max(1, 4 * workers * pairs // size)
        started: deque[tuple[_Batch, list[Future[None]]]] = deque()
        pool = ThreadPoolExecutor(workers, "mindspore-augment")
        try:
            for step in range(len(self)):
                batch = self._plan(key, step, order[step * size : (step + 1) * size].tolist())
                firsts = range((len(batch.indices) + 1) // 2)
                parts = [firsts[at : at + pairs] for at in firsts[::pairs]]
                started.append((batch, [pool.submit(self._fill, batch, part) for part in parts]))
                if len(started) > ahead:
                    yield self._finish(*started.popleft())
            while started:
                yield self._finish(*started.popleft())
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _are_tiny(self, indices: list[int]) -> bool:
        """Then most of the work is Python's, and threads would only fight over its lock."""
        return math.prod(self.options.size) < TINY_PIXELS and all(
            math.prod(self._load(index).shape[:2]) < TINY_PIXELS for index in indices
        )

    def _plan(self, key: tuple[int, ...], step: int, indices: list[int]) -> _Batch:
        mixes = [Mix()] * len(indices)
        if self._mixing:
            mixes = self._mixing.plan(len(indices), Draws(*key, "mix", step, self._rank))
        return _Batch(key, indices, mixes, self._buffers.take()[:, : len(indices)])

    def _fill(self, batch: _Batch, firsts: range) -> None:
        """Make each row with its partner, so that they mix while in the processor's cache."""
        for first in firsts:
            second = len(batch.indices) - 1 - first
            self._fill_row(batch, first)
            if second != first:
                self._fill_row(batch, second)
                for split in batch.images if self._mixing else ():
                    mixes = batch.mixes[first], batch.mixes[second]
                    mix_images(split[first], split[second], mixes)

    def _fill_row(self, batch: _Batch, row: int) -> None:
        index, rows = batch.indices[row], len(batch.indices)
        draws = Draws(*batch.key, index)
        spared = (rows if self.pipeline.splits > 1 else rows // 2) if self.options.re_split else 0
        for split, view in enumerate(self.pipeline.views(self._load(index), draws)):
            erase = split * rows + row >= spared
            self.pipeline.finish(view, batch.images[split, row], draws, erase)

    def _finish(self, batch: _Batch, tasks: list[Future[None]]) -> tuple[Floats, Labels]:
        for task in tasks:
            task.result()
        hard = self.images.labels[batch.indices]
        labels: Labels = hard
        if self._smoothing is not None:
            labels = soft_labels(hard, self.options.num_classes, self._smoothing, batch.mixes)
        images = batch.images.reshape(-1, *batch.images.shape[2:])
        return images, np.concatenate([labels] * self.pipeline.splits)


def _describe(root: str | Path | ImageSet) -> str:
    return (root.origin or "the data") if isinstance(root, ImageSet) else str(root)


def _open(root: str | Path | ImageSet, options: Options) -> ImageSet:
    read = read_mindrecord if options.data_type == "mindrecord" else read_folder
    images = root if isinstance(root, ImageSet) else read(Path(root).expanduser().absolute())
    if options.classes is not None:
        images = images.relabel(options.classes)
    if len(images.classes) > options.num_classes:
        raise InputError(
            f"num_classes is {options.num_classes}, "
            f"but {_describe(root)} has {len(images.classes)} classes"
        )
    return replace(images, upright=options.upright)
