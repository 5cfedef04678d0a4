"""Mixup (Zhang et al., 2018), CutMix (Yun et al., 2019) and label smoothing.

A row's partner is its mirror in the batch: the first mixes with the last. The middle row of an
odd batch has none and stays as it is.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..kernels import Floats
from ..kernels.floats import mix_pair
from .crops import Size
from .draws import Draws


class Mix(NamedTuple):
    """What one row takes from its partner."""

    keeps: float = 1.0
    """The share of the row, and of its label, that stays its own."""
    box: tuple[slice, slice, slice] | None = None
    """The part that CutMix pastes in. Without one, the whole image is blended."""


@dataclass(frozen=True)
class Mixing:
    size: Size
    mixup_alpha: float
    cutmix_alpha: float
    probability: float
    cutmix_share: float
    mode: str
    """One decision for the whole `batch`, for each `pair`, or for each `elem`."""

    def plan(self, rows: int, draws: Draws) -> list[Mix]:
        if self.mode == "batch":
            mixes = [self._draw(draws)] * rows
        elif self.mode == "pair":
            mixes = [self._draw(draws) for _ in range((rows + 1) // 2)]
            mixes += mixes[: rows // 2][::-1]
        else:
            mixes = [self._draw(draws) for _ in range(rows)]
        if rows % 2:
            mixes[rows // 2] = Mix()
        return mixes

    def _draw(self, draws: Draws) -> Mix:
        if not draws.chance(self.probability):
            return Mix()
        if self.cutmix_alpha and (not self.mixup_alpha or draws.chance(self.cutmix_share)):
            return self.cut(draws.beta(self.cutmix_alpha), draws)
        return Mix(draws.beta(self.mixup_alpha))

    def cut(self, keeps: float, draws: Draws) -> Mix:
        """A box about a random centre. The edges may clip it, and the label follows."""
        spans = []
        for side in self.size:
            length = int(side * math.sqrt(1 - keeps))
            start = draws.integer(0, side - 1) - length // 2
            spans.append(slice(max(start, 0), min(start + length, side)))
        area = math.prod(span.stop - span.start for span in spans)
        return Mix(1 - area / math.prod(self.size), (slice(None), spans[0], spans[1]))


def mix_images(first: Floats, second: Floats, mixes: tuple[Mix, Mix]) -> None:
    """Mix two partners in place, each from the other's unmixed pixels."""
    sides = zip((first, second), (second, first), mixes, strict=True)
    patches = [(own, mix.box, other[mix.box].copy()) for own, other, mix in sides if mix.box]
    keeps = [1.0 if mix.box else mix.keeps for mix in mixes]
    if min(keeps) < 1:
        mix_pair(first.reshape(-1), second.reshape(-1), *keeps)
    for own, box, patch in patches:
        own[box] = patch


def soft_labels(
    labels: NDArray[np.int32], num_classes: int, smoothing: float, mixes: Sequence[Mix]
) -> Floats:
    keeps = np.array([mix.keeps for mix in mixes], np.float32)
    rows = np.arange(len(labels))
    soft = np.full((len(labels), num_classes), smoothing / num_classes, np.float32)
    soft[rows, labels] += (1 - smoothing) * keeps
    soft[rows, labels[::-1]] += (1 - smoothing) * (1 - keeps)
    return soft
