"""An image's way into the batch: crop and flip, a policy, normalising, erasing, then mixing."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..fast import Floats, Pixels, unpack
from ..fast.floats import mix_pair, normalise
from ..fast.resampling import resample
from ..images.decode import Picture
from . import RANDOM_FILTERS, Range, Size
from .draws import Draws
from .policies import Augmentation

ATTEMPTS = 10
ERASED_AREA, ERASED_ASPECTS = (0.02, 1 / 3), (0.3, 1 / 0.3)


@dataclass(frozen=True)
class Pipeline:
    size: Size
    crop: Callable[[Picture, Draws], Pixels]
    gain: Floats
    offset: Floats
    augmentations: Sequence[Augmentation] = ()
    erasing: "Erasing | None" = None
    splits: int = 1
    """Views of each crop. With several, the first is left without `augmentations`."""
    compiled: bool = True
    """Without the kernels the pixels are the same, and a few images need not wait for them."""

    def views(self, image: Picture, draws: Draws) -> list[Pixels]:
        crop = self.crop(image, draws)
        views = [crop] if self.splits > 1 else []
        while len(views) < self.splits:
            view = crop
            for augment in self.augmentations:
                view = augment(view, draws)
            views.append(view)
        return views

    def finish(self, view: Pixels, out: Floats, draws: Draws, erase: bool = True) -> None:
        if self.compiled:
            normalise(view, self.gain, self.offset, out)
        else:
            out[:] = (unpack(view) * self.gain + self.offset).transpose(2, 0, 1)
        if self.erasing and erase:
            self.erasing(out, draws)


def draw_sides(area: float, aspects: Range, draws: Draws) -> tuple[int, int]:
    """Sides of a box of that area, the first over the second being log-uniform in `aspects`."""
    aspect = math.exp(draws.uniform(math.log(aspects[0]), math.log(aspects[1])))
    return round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))


@dataclass(frozen=True)
class RandomCrop:
    """A random part of the image, resized, and perhaps flipped."""

    size: Size
    scale: Range
    ratio: Range
    interpolation: str
    hflip: float
    vflip: float

    def __call__(self, image: Picture, draws: Draws) -> Pixels:
        top, left, height, width = self.draw_box(image.shape[0], image.shape[1], draws)
        method = self.interpolation
        if method == "random":
            method = draws.pick(RANDOM_FILTERS)
        rows = (top, height, self.size[0], 0, self.size[0])
        columns = (left, width, self.size[1], 0, self.size[1])
        mirror = self.hflip > 0 and draws.chance(self.hflip)
        pixels = resample(image, rows, columns, method, mirror)
        return pixels[::-1].copy() if self.vflip > 0 and draws.chance(self.vflip) else pixels

    def draw_box(self, rows: int, columns: int, draws: Draws) -> tuple[int, int, int, int]:
        """Top, left, height and width."""
        for _ in range(ATTEMPTS):
            area = draws.uniform(*self.scale) * (rows * columns)
            width, height = draw_sides(area, self.ratio, draws)
            if 0 < height <= rows and 0 < width <= columns:
                top = draws.integer(0, rows - height)
                return top, draws.integer(0, columns - width), height, width
        # Nothing fitted: take the largest central box of an allowed shape.
        height = max(1, min(rows, round(columns / self.ratio[0])))
        width = max(1, min(columns, round(rows * self.ratio[1])))
        return (rows - height) // 2, (columns - width) // 2, height, width


@dataclass(frozen=True)
class CentreCrop:
    """Resize so that the image just covers `cover`, then keep the middle."""

    size: Size
    cover: Size
    interpolation: str
    squash: bool = False
    """Resize to `cover` itself, whatever the image's shape."""
    compiled: bool = True

    def __call__(self, image: Picture, draws: Draws) -> Pixels:
        shape = image.shape[:2]
        axes, margins = [], []
        for length, resized, wanted in zip(shape, self._resized(*shape), self.size, strict=True):
            kept = min(resized, wanted)
            axes.append((0, length, resized, round((resized - kept) / 2), kept))
            margins.append(((wanted - kept) // 2, (wanted - kept + 1) // 2))
        pixels = resample(image, axes[0], axes[1], self.interpolation, compiled=self.compiled)
        # A crop_pct above 1 leaves a black border.
        return pixels if pixels.shape == self.size else np.pad(pixels, margins)

    def _resized(self, height: int, width: int) -> Size:
        if self.squash:
            return self.cover
        # timm rounds down for a square and to the nearest for any other shape.
        if self.cover[0] == self.cover[1]:
            short = min(height, width)
            return int(self.cover[0] * height / short), int(self.cover[0] * width / short)
        shrink = min(height / self.cover[0], width / self.cover[1])
        return round(height / shrink), round(width / shrink)


@dataclass(frozen=True)
class Erasing:
    """Random erasing (Zhong et al., 2020), on the normalised image."""

    probability: float
    mode: str
    """const: the mean colour. rand: one random colour. pixel: noise."""
    most_boxes: int

    def __call__(self, image: Floats, draws: Draws) -> None:
        if not draws.chance(self.probability):
            return
        boxes = draws.integer(1, self.most_boxes) if self.most_boxes > 1 else 1
        for _ in range(boxes):
            self._erase_box(image, boxes, draws)

    def _erase_box(self, image: Floats, boxes: int, draws: Draws) -> None:
        _, rows, columns = image.shape
        for _ in range(ATTEMPTS):
            area = draws.uniform(*ERASED_AREA) * (rows * columns) / boxes
            height, width = draw_sides(area, ERASED_ASPECTS, draws)
            if height < rows and width < columns:
                top, left = draws.integer(0, rows - height), draws.integer(0, columns - width)
                box = image[:, top : top + height, left : left + width]
                if self.mode == "const":
                    box[:] = 0
                else:
                    box[:] = draws.noise(box.shape if self.mode == "pixel" else (3, 1, 1))
                return


class Mix(NamedTuple):
    """What one row takes from its partner."""

    keeps: float = 1.0
    """The share of the row, and of its label, that stays its own."""
    box: tuple[slice, slice, slice] | None = None
    """The part that CutMix pastes in. Without one, the whole image is blended."""


@dataclass(frozen=True)
class Mixing:
    """Mixup (Zhang et al., 2018) and CutMix (Yun et al., 2019).

    A row's partner is its mirror in the batch: the first mixes with the last. The middle row of an
    odd batch has none and stays as it is.
    """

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
