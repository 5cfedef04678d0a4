"""An epoch's batches as NumPy arrays: their order, their labels, and who fills them."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from mindspore.dataset import config
from numpy.typing import NDArray

from pinbook_shared.errors import InputError, RunFailed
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
from ..transforms.pipeline import Mix, soft_labels
from .filling import Batch, Filler
from .options import Options
from .workers import Submit, start_workers

Labels = NDArray[Any]
"""int32 [batch], or float32 [batch, num_classes]."""
TASK_PIXELS = 24_000_000
"""About 50 ms of work, beside which handing it to a worker costs little."""
FEWEST_TO_FORK = 512
FEW = 20
"""So many photographs take Pillow less time than the kernels take to load, let alone compile."""
HELD_BATCHES = 24
"""MindSpore queues up to 16. If the user holds more than the rest, new ones come through a pipe."""
DEFAULT_SEED = 5489
"""MindSpore's data set seed until `set_seed` is called."""


class _Crew(NamedTuple):
    submit: Submit
    buffers: Buffers
    pairs: int
    """Of rows, in a task."""
    ahead: int
    """Batches under way, so that every worker is busy while one is handed over."""


class _Started(NamedTuple):
    batch: Batch
    images: Floats | None
    tasks: list[Future[Floats | None]]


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
        if len(self.images) <= FEW and not options.is_training:
            self.pipeline = options.pipeline(for_a_few=True)
        self._load: Callable[[int], Picture] = self.images.open
        if options.cache:
            usual = cache_dir("derived", "mindspore-augment", "images")
            folder = usual if options.cache is True else options.cache
            self._load = CachedImages(self.images, Path(folder).expanduser(), self._workers).load
        self._crew: _Crew | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_crew": None}

    def __len__(self) -> int:
        if self.options.is_training:
            return len(self.images) // (self.options.batch_size * self._ranks)
        return -(-len(range(self._rank, len(self.images), self._ranks)) // self.options.batch_size)

    def crew(self) -> _Crew:
        """Started on first use, and again when its buffers are no longer safe to write to."""
        if not ((crew := self._crew) and crew.buffers.are_ours):
            crew = self._crew = self._start_crew()
        return crew

    def epoch(self, number: int, series: int = 0) -> Iterator[tuple[Floats, Labels]]:
        """Another `series` is another run of epochs from the same seed."""
        key = (self._seed, series, number)
        order = np.arange(len(self.images))
        if self.options.is_training:
            order = order[Draws(self._order_seed, series, number, "order").permutation(len(order))]
        order = order[self._rank :: self._ranks]
        size = self.options.batch_size
        started: deque[_Started] = deque()
        try:
            for step in range(len(self)):
                batch = self._plan(key, step, order[step * size : (step + 1) * size].tolist())
                started.append(_start(batch, crew := self.crew()))
                if len(started) > crew.ahead:
                    yield self._finish(started.popleft())
            while started:
                yield self._finish(started.popleft())
        except BrokenExecutor:
            self._crew = None
            raise RunFailed(
                "a worker of the image loader was killed. If memory ran out, use fewer workers"
            ) from None
        finally:
            for task in (task for each in started for task in each.tasks):
                task.cancel()

    def _start_crew(self) -> _Crew:
        options, count = self.options, len(self.images)
        rows = min(options.batch_size, count)
        pixels = math.prod(self._load(0).shape[:2]) + 2 * math.prod(options.size)
        pairs = max(1, min(TASK_PIXELS // pixels, count // (2 * self._workers)) // 2)
        tasks = -(-rows // (2 * pairs))
        ahead = -(-(self._workers + 2) // tasks)
        shape = self.pipeline.splits, rows, 3, *options.size
        buffers = Buffers(shape, ahead + HELD_BATCHES, spares=ahead + 3)
        filler = Filler(self._load, self.pipeline, options.re_split, buffers)
        if is_large := count >= FEWEST_TO_FORK or count * pixels > 10 * TASK_PIXELS:
            # The main kernels are then loaded once, and not by each worker.
            filler.fill(Batch((), [0], []), range(1), None)
        submit = start_workers(filler.fill, self._workers, repays_forking=is_large)
        return _Crew(submit, buffers, -(-rows // (2 * tasks)), ahead)

    def _plan(self, key: tuple[int, ...], step: int, indices: list[int]) -> Batch:
        draws = Draws(*key, "mix", step, self._rank)
        return Batch(key, indices, self._mixing.plan(len(indices), draws) if self._mixing else [])

    def _finish(self, started: _Started) -> tuple[Floats, Labels]:
        batch, images, tasks = started
        results = [task.result() for task in tasks]
        images = (results[0] if images is None else images)[:, : len(batch.indices)]  # type: ignore[index]
        hard = self.images.labels[batch.indices]
        labels: Labels = hard
        if self._smoothing is not None:
            mixes = batch.mixes or [Mix()] * len(hard)
            labels = soft_labels(hard, self.options.num_classes, self._smoothing, mixes)
        labels = labels if len(images) == 1 else np.concatenate([labels] * len(images))
        return images.reshape(-1, *images.shape[2:]), labels


def _start(batch: Batch, crew: _Crew) -> _Started:
    buffer, images = crew.buffers.take()
    firsts = range((len(batch.indices) + 1) // 2)
    pairs = len(firsts) if buffer is None else crew.pairs
    tasks = [crew.submit(batch, firsts[at : at + pairs], buffer) for at in firsts[::pairs]]
    for task in tasks:
        # The buffer stays taken while a worker writes to it, even if the epoch is given up.
        task.add_done_callback(lambda _: images)
    return _Started(batch, images, tasks)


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
