"""From a decoded image of any size to the network's input size."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from ..images.decode import Jpeg, Picture, decode
from ..kernels import Pixels
from ..kernels.resize import FILTERS, Axis, reach, resize
from .draws import Draws

Size = tuple[int, int]
"""Height, width."""
Range = tuple[float, float]

RANDOM_FILTERS = ("bilinear", "bicubic")
ATTEMPTS = 10


def resample(
    image: Picture, rows: Axis, columns: Axis, method: str, mirror: bool = False
) -> Pixels:
    kind = FILTERS.index(method)
    (top, height, new_height), (left, width) = rows[:3], columns[:2]
    if height > 100 * width and new_height < height:
        # Pillow swaps its two passes for so thin an image, which changes the rounding.
        if isinstance(image, Jpeg):
            image = decode(image.data, image.name)
        part = Image.fromarray(image[top : top + height, left : left + width])
        image = np.array(part.resize((width, new_height), Image.Resampling[method.upper()]))
        rows, columns = (0, new_height, *rows[2:]), (0, *columns[1:])
    elif isinstance(image, Jpeg):
        window = (*reach(rows, kind), *reach(columns, kind))
        image = image.window(window)
        rows, columns = (top - window[0], *rows[1:]), (left - window[2], *columns[1:])
    # One kind of array means one compilation, whether or not the image comes from the cache.
    image = np.ascontiguousarray(image).view()
    image.flags.writeable = False
    return resize(image, rows, columns, kind, mirror)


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

    def __call__(self, image: Picture, draws: Draws) -> Pixels:
        shape = image.shape[:2]
        axes, margins = [], []
        for length, resized, wanted in zip(shape, self._resized(*shape), self.size, strict=True):
            kept = min(resized, wanted)
            axes.append((0, length, resized, round((resized - kept) / 2), kept))
            margins.append(((wanted - kept) // 2, (wanted - kept + 1) // 2))
        pixels = resample(image, axes[0], axes[1], self.interpolation)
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
