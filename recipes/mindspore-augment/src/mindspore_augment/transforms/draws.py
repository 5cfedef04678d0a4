"""Every random decision goes through `Draws`, so tests can put timm's decisions in its place."""

import random
from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np

from ..fast import Floats

T = TypeVar("T")


class Draws:
    """A random stream named by its key: the same key gives the same stream in any worker."""

    def __init__(self, *key: int | str) -> None:
        self._random = random.Random(repr(key))

    def chance(self, probability: float) -> bool:
        return self._random.random() < probability

    def uniform(self, low: float, high: float) -> float:
        return self._random.uniform(low, high)

    def integer(self, lowest: int, highest: int) -> int:
        return self._random.randint(lowest, highest)

    def normal(self, mean: float, deviation: float) -> float:
        return self._random.gauss(mean, deviation)

    def beta(self, alpha: float) -> float:
        """A share between 0 and 1, from the symmetric beta distribution."""
        return self._random.betavariate(alpha, alpha)

    def shares(self, alpha: float, count: int) -> list[float]:
        """Shares that sum to 1, from the symmetric Dirichlet distribution."""
        return self._arrays().dirichlet([alpha] * count).tolist()

    def pick(self, options: Sequence[T]) -> T:
        return self._random.choice(options)

    def pick_distinct(self, weights: Mapping[T, float], count: int) -> list[T]:
        """Weighted picks, without replacement."""
        left, picked = dict(weights), []
        for _ in range(count):
            picked += self._random.choices(list(left), list(left.values()))
            del left[picked[-1]]
        return picked

    def permutation(self, count: int) -> Sequence[int]:
        # Python shuffles a few items faster than NumPy sets up, and a data set far slower.
        if count < 16:
            return self._random.sample(range(count), count)
        return self._arrays().permutation(count)  # type: ignore[return-value]

    def noise(self, shape: tuple[int, ...]) -> Floats:
        """Standard normal values."""
        return self._arrays().standard_normal(shape, np.float32)

    def _arrays(self) -> np.random.Generator:
        return np.random.Generator(np.random.SFC64(self._random.getrandbits(128)))
