"""RandAugment, AutoAugment, AugMix and colour jitter, and the strings that ask for them."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pinbook_shared.errors import InputError, unknown

from ..fast import Pixels, channels
from ..fast.colour import blend
from . import Range, tables
from . import operations as ops
from .draws import Draws
from .operations import FULL_MAGNITUDE, Effects

Augmentation = Callable[[Pixels, Draws], Pixels]


@dataclass(frozen=True)
class RandAugment:
    """Pick `layers` operations; each is applied with `probability`."""

    effects: Effects
    names: Sequence[str] | Mapping[str, float]
    layers: int
    probability: float
    magnitude: float

    def __call__(self, image: Pixels, draws: Draws) -> Pixels:
        if isinstance(self.names, Mapping):
            picked = draws.pick_distinct(self.names, self.layers)
        else:
            picked = [draws.pick(self.names) for _ in range(self.layers)]
        for name in picked:
            image = self.effects.apply(image, name, self.probability, self.magnitude, draws)
        return image


@dataclass(frozen=True)
class AutoAugment:
    """Follow one line of a policy's table."""

    effects: Effects
    policy: tables.Policy

    def __call__(self, image: Pixels, draws: Draws) -> Pixels:
        for step in draws.pick(self.policy):
            image = self.effects.apply(image, *step, draws)
        return image


@dataclass(frozen=True)
class AugMix:
    """Mix the image with `width` augmented copies of itself (Hendrycks et al., 2020)."""

    effects: Effects
    magnitude: float
    width: int
    depth: int
    """Operations on each copy. 0 draws from 1 to 3."""
    alpha: float
    blended: bool
    """Blend the copies in one at a time, in bytes, instead of summing them in floats."""

    def __call__(self, image: Pixels, draws: Draws) -> Pixels:
        shares = np.array(draws.shares(self.alpha, self.width), np.float32)
        augmented = np.float32(draws.beta(self.alpha))
        copies = [self._copy(image, draws) for _ in shares]
        if self.blended:
            # Each blend dilutes those before it, so earlier copies need larger factors.
            factors, remaining = [], 1.0
            for share in (shares * augmented)[::-1].tolist():
                factors.append(share / remaining if remaining else 0.0)
                remaining *= 1 - factors[-1]
            for copy in copies:
                image = blend(image, copy, factors.pop())
            return image
        total = np.zeros((*image.shape, 4), np.float32)
        for share, copy in zip(shares, copies, strict=True):
            total += np.multiply(channels(copy), share, dtype=np.float32)
        mixture = np.minimum(total, 255).astype(np.uint8).view(np.uint32).reshape(image.shape)
        return blend(image, mixture, float(augmented))

    def _copy(self, image: Pixels, draws: Draws) -> Pixels:
        depth = self.depth or draws.integer(1, 3)
        return RandAugment(self.effects, tables.AUGMIX, depth, 1, self.magnitude)(image, draws)


@dataclass(frozen=True)
class ColourJitter:
    """Change brightness, contrast, saturation and hue, in a random order."""

    ranges: Sequence[Range | None]

    def __call__(self, image: Pixels, draws: Draws) -> Pixels:
        changes = (ops.brightness, ops.contrast, ops.saturation, ops.hue)
        order = draws.permutation(len(changes))
        amounts = [span and draws.uniform(*span) for span in self.ranges]
        for index in order:
            if (amount := amounts[index]) is not None:
                image = changes[index](image, amount)
        return image


def parse_policy(text: str, effects: Effects) -> Augmentation:
    """Read one of timm's `auto_augment` strings, such as "rand-m9-mstd0.5-inc1"."""
    family, *parts = text.split("-")
    if family == "rand":
        return _rand_augment(text, parts, effects)
    if family == "augmix":
        given = _options(text, parts, m=3, mstd=math.inf, w=3, d=0, a=1.0, b=0)
        if not (given["w"] and given["a"]):
            raise InputError(f"auto_augment {text!r}: w and a must be above 0")
        effects = replace(effects, spread=given["mstd"], reach=0.3)
        width, depth = int(given["w"]), int(given["d"])
        return AugMix(effects, given["m"], width, depth, given["a"], bool(given["b"]))
    if family not in tables.AUTO_AUGMENT:
        raise unknown("auto_augment policy", family, ["rand", "augmix", *tables.AUTO_AUGMENT])
    effects = replace(effects, spread=_options(text, parts, mstd=0.0)["mstd"])
    return AutoAugment(effects, tables.AUTO_AUGMENT[family])


def _rand_augment(text: str, parts: list[str], effects: Effects) -> RandAugment:
    numbers = [part for part in parts if not part.startswith("t")]
    given = _options(text, numbers, m=FULL_MAGNITUDE, mstd=0.0, mmax=0, n=2, p=0.5, inc=0)
    names: Sequence[str] | Mapping[str, float]
    names = tables.RAND_INCREASING if given["inc"] else tables.RAND_PLAIN
    sets = {"t3a": tables.RAND_3A, **{f"t{key}": x for key, x in tables.RAND_WEIGHTED.items()}}
    if chosen := next((part for part in parts if part.startswith("t")), None):
        if chosen not in sets:
            raise unknown("set of RandAugment operations", chosen, sets)
        names = sets[chosen]  # type: ignore[assignment]
    if isinstance(names, Mapping) and given["n"] > len(names):
        raise InputError(f"auto_augment {text!r}: {chosen} has only {len(names)} operations")
    spread = math.inf if given["mstd"] > 100 else given["mstd"]
    effects = replace(effects, spread=spread, ceiling=given["mmax"] or FULL_MAGNITUDE)
    return RandAugment(effects, names, int(given["n"]), given["p"], given["m"])


def _options(text: str, parts: list[str], **defaults: float) -> dict[str, float]:
    """Parts such as "mstd0.5" over their defaults, whose types say which must be whole."""
    values = dict(defaults)
    for part in parts:
        match = re.fullmatch(r"([a-z]+)(\d+(?:\.\d*)?)", part)
        if not match or match[1] not in defaults:
            raise InputError(
                f"auto_augment {text!r}: cannot read {part!r}. "
                f"Each option is one of {', '.join(defaults)}, followed by a number"
            )
        if isinstance(defaults[match[1]], int) and not match[2].isdigit():
            raise InputError(f"auto_augment {text!r}: {match[1]} must be a whole number")
        values[match[1]] = float(match[2])
    return values
