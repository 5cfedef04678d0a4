"""The operations that a policy can name, and what each does at a given magnitude.

Each equals Pillow's, and none changes its input. `blur` shows how to write one with Pillow.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from ..fast import Pixels, colour, pack, unpack
from ..fast.warp import Matrix, warp
from . import RANDOM_FILTERS
from .draws import Draws

LEVELS = np.arange(256)
FULL_MAGNITUDE = 10

Tone = Callable[[Pixels, float, Draws], Pixels]
"""Takes a strength, which is 1 at full magnitude."""


def _map_levels(image: Pixels, table: NDArray[np.generic]) -> Pixels:
    """`table` gives the new levels: one row for all channels, or a row for each."""
    tables = np.empty((3, 256), np.uint8)
    tables[:] = table
    return colour.look_up(image, tables)


def _histograms(image: Pixels) -> NDArray[np.int64]:
    counts = np.zeros((3, 256), np.int64)
    colour.count_levels(image, counts)
    return counts


def invert(image: Pixels) -> Pixels:
    return ~image


def posterize(image: Pixels, bits: int) -> Pixels:
    """Keep each level's highest `bits`."""
    dropped = 8 - min(max(bits, 0), 8)
    return image & np.uint32((255 >> dropped << dropped) * colour.GREY)


def solarize(image: Pixels, threshold: int) -> Pixels:
    return _map_levels(image, np.where(threshold > LEVELS, LEVELS, 255 - LEVELS))


def lift_shadows(image: Pixels, amount: int) -> Pixels:
    """Add up to 128 to the darker half of the levels."""
    return _map_levels(image, LEVELS + amount * (LEVELS < 128))


def auto_contrast(image: Pixels) -> Pixels:
    """Stretch each channel to the full range."""
    tables = []
    for counts in _histograms(image):
        darkest, brightest = np.flatnonzero(counts)[[0, -1]].tolist()
        gain = 255 / (brightest - darkest or 1)
        tables.append(LEVELS * gain - darkest * gain if brightest > darkest else LEVELS)
    return _map_levels(image, np.clip(tables, 0, 255))


def equalize(image: Pixels) -> Pixels:
    """Flatten each channel's histogram."""
    tables = []
    for counts in _histograms(image):
        darker = counts.cumsum() - counts
        step = darker[np.flatnonzero(counts)[-1]] // 255
        tables.append((darker + step // 2) // step if step else LEVELS)
    return _map_levels(image, np.minimum(tables, 255))


def brightness(image: Pixels, factor: float) -> Pixels:
    return colour.blend_from_level(0, image, factor)


def contrast(image: Pixels, factor: float) -> Pixels:
    return colour.blend_from_level(colour.mean_luma(image), image, factor)


def saturation(image: Pixels, factor: float) -> Pixels:
    return colour.blend_from_grey(image, factor)


def sharpness(image: Pixels, factor: float) -> Pixels:
    smooth = image.copy()
    colour.smooth_inside(image, smooth)
    return colour.blend(smooth, image, factor)


def hue(image: Pixels, turns: float) -> Pixels:
    hues, *rest = Image.fromarray(unpack(image)).convert("HSV").split()
    turned = hues.point(((LEVELS + int(turns * 255)) % 256).tolist())
    return pack(np.asarray(Image.merge("HSV", (turned, *rest)).convert("RGB")))


def blur(image: Pixels, radius: float) -> Pixels:
    return pack(np.asarray(Image.fromarray(unpack(image)).filter(ImageFilter.GaussianBlur(radius))))


def affine(image: Pixels, matrix: Matrix, method: str, fill: tuple[int, ...]) -> Pixels:
    if method == "nearest":
        source = Image.fromarray(unpack(image))
        moved = source.transform(source.size, Image.Transform.AFFINE, matrix, fillcolor=fill)
        return pack(np.asarray(moved))
    # Box, Hamming and Lanczos filters exist for resizing only; bicubic stands in for them.
    return warp(image, matrix, method != "bilinear", int.from_bytes(bytes(fill), "little"))


def rotation(degrees: float, height: int, width: int) -> Matrix:
    """Anticlockwise, about the centre."""
    radians = math.radians(degrees % 360)
    cos, sin = round(math.cos(radians), 15), round(math.sin(radians), 15)
    x, y = width / 2, height / 2
    return cos, -sin, sin * y - cos * x + x, sin, cos, -sin * x - cos * y + y


def _either_way(amount: float, draws: Draws) -> float:
    return amount if draws.chance(0.5) else -amount


def _enhancements(name: str, enhance: Callable[[Pixels, float], Pixels]) -> dict[str, Tone]:
    """A factor of 1 changes nothing. The plain form passes it halfway; the other starts there."""
    return {
        name: lambda image, s, _: enhance(image, s * 1.8 + 0.1),
        f"{name}Increasing": lambda image, s, draws: enhance(
            image, max(0.1, 1 + _either_way(s * 0.9, draws))
        ),
    }


TONES: dict[str, Tone] = {
    "AutoContrast": lambda image, s, _: auto_contrast(image),
    "Equalize": lambda image, s, _: equalize(image),
    "Invert": lambda image, s, _: invert(image),
    "Posterize": lambda image, s, _: posterize(image, int(s * 4)),
    "PosterizeIncreasing": lambda image, s, _: posterize(image, 4 - int(s * 4)),
    "PosterizeOriginal": lambda image, s, _: posterize(image, 4 + int(s * 4)),
    "Solarize": lambda image, s, _: solarize(image, int(s * 256)),
    "SolarizeIncreasing": lambda image, s, _: solarize(image, 256 - int(s * 256)),
    "SolarizeAdd": lambda image, s, _: lift_shadows(image, min(128, int(s * 110))),
    "Desaturate": lambda image, s, _: saturation(image, 1 - min(1.0, 0.5 + 0.5 * s)),
    "GaussianBlur": lambda image, s, _: blur(image, min(2.0, 0.1 + 1.9 * s)),
    "GaussianBlurRand": lambda image, s, draws: blur(image, draws.uniform(0.1, 2 * min(s, 1))),
    **_enhancements("Brightness", brightness),
    **_enhancements("Color", saturation),
    **_enhancements("Contrast", contrast),
    **_enhancements("Sharpness", sharpness),
}

MOVES: dict[str, Callable[[float, float, int, int], Matrix]] = {
    "Rotate": lambda s, reach, height, width: rotation(s * 30, height, width),
    "ShearX": lambda s, reach, height, width: (1.0, s * 0.3, 0.0, 0.0, 1.0, 0.0),
    "ShearY": lambda s, reach, height, width: (1.0, 0.0, 0.0, s * 0.3, 1.0, 0.0),
    "TranslateXRel": lambda s, reach, height, width: (1.0, 0.0, s * reach * width, 0.0, 1.0, 0.0),
    "TranslateYRel": lambda s, reach, height, width: (1.0, 0.0, 0.0, 0.0, 1.0, s * reach * height),
}


@dataclass(frozen=True)
class Effects:
    """Applies operations by name, with what a policy's operations have in common."""

    interpolation: str
    fill: tuple[int, ...]
    spread: float = 0.0
    """Deviation of the noise on a magnitude. Infinite: uniform between 0 and the magnitude."""
    ceiling: float = FULL_MAGNITUDE
    reach: float = 0.45
    """The share of a side that a translation covers at full magnitude."""

    def apply(
        self, image: Pixels, name: str, probability: float, magnitude: float, draws: Draws
    ) -> Pixels:
        if probability < 1 and not draws.chance(probability):
            return image
        if self.spread == math.inf:
            magnitude = draws.uniform(0, magnitude)
        elif self.spread:
            magnitude = draws.normal(magnitude, self.spread)
        strength = min(max(magnitude, 0), self.ceiling) / FULL_MAGNITUDE
        if name in TONES:
            return TONES[name](image, strength, draws)
        matrix = MOVES[name](_either_way(strength, draws), self.reach, *image.shape)
        method = self.interpolation
        if method == "random":
            method = draws.pick(RANDOM_FILTERS)
        return affine(image, matrix, method, self.fill)
