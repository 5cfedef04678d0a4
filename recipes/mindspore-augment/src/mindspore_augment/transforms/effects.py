"""What each operation that a policy can name does at a given magnitude."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from ..kernels import Pixels
from ..kernels.warp import Matrix
from . import operations as ops
from .crops import RANDOM_FILTERS
from .draws import Draws

FULL_MAGNITUDE = 10

Tone = Callable[[Pixels, float, Draws], Pixels]
"""Takes a strength, which is 1 at full magnitude."""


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
    "AutoContrast": lambda image, s, _: ops.auto_contrast(image),
    "Equalize": lambda image, s, _: ops.equalize(image),
    "Invert": lambda image, s, _: ops.invert(image),
    "Posterize": lambda image, s, _: ops.posterize(image, int(s * 4)),
    "PosterizeIncreasing": lambda image, s, _: ops.posterize(image, 4 - int(s * 4)),
    "PosterizeOriginal": lambda image, s, _: ops.posterize(image, 4 + int(s * 4)),
    "Solarize": lambda image, s, _: ops.solarize(image, int(s * 256)),
    "SolarizeIncreasing": lambda image, s, _: ops.solarize(image, 256 - int(s * 256)),
    "SolarizeAdd": lambda image, s, _: ops.lift_shadows(image, min(128, int(s * 110))),
    "Desaturate": lambda image, s, _: ops.saturation(image, 1 - min(1.0, 0.5 + 0.5 * s)),
    "GaussianBlur": lambda image, s, _: ops.blur(image, min(2.0, 0.1 + 1.9 * s)),
    "GaussianBlurRand": lambda image, s, draws: ops.blur(image, draws.uniform(0.1, 2 * min(s, 1))),
    **_enhancements("Brightness", ops.brightness),
    **_enhancements("Color", ops.saturation),
    **_enhancements("Contrast", ops.contrast),
    **_enhancements("Sharpness", ops.sharpness),
}

MOVES: dict[str, Callable[[float, float, int, int], Matrix]] = {
    "Rotate": lambda s, reach, height, width: ops.rotation(s * 30, height, width),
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
        return ops.affine(image, matrix, method, self.fill)
