"""A worker's job: fill some rows of a batch.

Every random decision is keyed by the seed, the epoch and the image or batch that it is for,
so it does not matter which worker makes it, or when.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..fast import Floats
from ..fast.buffers import Buffers
from ..images.decode import Picture
from ..transforms.draws import Draws
from ..transforms.pipeline import Mix, Pipeline, mix_images


class Batch(NamedTuple):
    key: tuple[int, ...]
    indices: list[int]
    mixes: Sequence[Mix]
    """Empty without mixing."""


@dataclass(frozen=True)
class Filler:
    load: Callable[[int], Picture]
    pipeline: Pipeline
    re_split: bool
    buffers: Buffers
    """Each is [split, row, channel, height, width]."""

    def fill(self, batch: Batch, firsts: range, buffer: int | None) -> Floats | None:
        """With no buffer, it gives back an array of its own."""
        own = np.empty(self.buffers.shape, np.float32) if buffer is None else None
        images = self.buffers[buffer or 0] if own is None else own
        # Each row is made with its partner, so that they mix while in the processor's cache.
        for first in firsts:
            second = len(batch.indices) - 1 - first
            self._fill_row(batch, first, images)
            if second != first:
                self._fill_row(batch, second, images)
                for split in images if batch.mixes else ():
                    mixes = batch.mixes[first], batch.mixes[second]
                    mix_images(split[first], split[second], mixes)
        return own

    def _fill_row(self, batch: Batch, row: int, images: Floats) -> None:
        index, rows = batch.indices[row], len(batch.indices)
        draws = Draws(*batch.key, index)
        spared = (rows if self.pipeline.splits > 1 else rows // 2) if self.re_split else 0
        for split, view in enumerate(self.pipeline.views(self.load(index), draws)):
            erase = split * rows + row >= spared
            self.pipeline.finish(view, images[split, row], draws, erase)
