"""What the ranks of a run do together, built on a single collective: the sum of float32 arrays.

MindSpore reduces no other way on a CPU, and this one works on every device.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Team:
    """Every rank must make the same calls, in the same order. By default, one rank is alone."""

    rank: int = 0
    size: int = 1
    add: Callable[[np.ndarray], np.ndarray] = np.asarray
    """The sum over all ranks of a flat float32 array."""

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    def share(self, rows: np.ndarray) -> tuple[np.ndarray, float]:
        """This rank's rows of a step, and the weight of their mean in the mean of all the rows.

        A rank that is left without a row repeats one at no weight, since it must still take part.
        """
        own = rows[self.rank :: self.size]
        return (own, len(own) / len(rows)) if len(own) else (rows[:1], 0.0)

    def total(self, values: np.ndarray) -> np.ndarray:
        """The sum over all ranks, in float32."""
        values = np.asarray(values, np.float32)
        return self.add(values.ravel()).reshape(values.shape)

    def sum(self, number: float) -> float:
        """The sum over all ranks, in full precision."""
        numbers = np.zeros(self.size)
        numbers[self.rank] = number
        return float(self.merge(numbers).sum())

    def merge(self, values: np.ndarray) -> np.ndarray:
        """Of any type, bit for bit. Each element comes from one rank; the others leave it zero."""
        if self.size == 1:
            return values
        # Any two bytes are a whole number that float32 holds exactly.
        pieces = self.total(np.frombuffer(values.tobytes(), np.uint16))
        return pieces.astype(np.uint16).view(values.dtype).reshape(values.shape)

    def from_first(self, values: np.ndarray) -> np.ndarray:
        """The first rank's values. The others pass any of that shape and type."""
        return self.merge(values if self.is_first else np.zeros_like(values))


ALONE = Team()
