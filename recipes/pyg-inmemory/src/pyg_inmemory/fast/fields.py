"""A tensor field of a data set, and how a batch of it is cut on the host."""

from dataclasses import dataclass

import numpy as np
import torch

from .gathering import Copies, Gatherer
from .kernels import graph_numbers


@dataclass(slots=True)
class TensorField:
    gather: Gatherer
    before: tuple[int, ...]
    after: tuple[int, ...]
    dtype: torch.dtype
    increments: slice
    """Its rows in the plan's table."""
    increment_shape: tuple[int, ...]
    adds: bool
    """Whether any increment is other than zero."""

    def added(self, sums: np.ndarray) -> torch.Tensor:
        """What was added to each graph of a batch, which PyG keeps to take the batch apart."""
        shifts = sums[self.increments]
        if self.increment_shape:
            rows = np.ascontiguousarray(shifts.T[:-1])
            return torch.from_numpy(rows.reshape(-1, *self.increment_shape))
        return torch.from_numpy(shifts[0, :-1])


class HostCutter:
    """Makes the tensors of one batch. `row` is a row of the plan's table."""

    __slots__ = ("_copies", "_starts", "_sums")

    def __init__(self, starts: np.ndarray, sums: np.ndarray) -> None:
        self._starts, self._sums, self._copies = starts, sums, Copies()

    def values(self, row: int, field: TensorField) -> torch.Tensor:
        bounds, shifts = self._sums[row], self._sums[field.increments]
        out = field.gather(self._starts[row], bounds, shifts, self._copies)
        value = torch.from_numpy(out.reshape(*field.before, bounds[-1], *field.after))
        return value.view(field.dtype)

    def graph_numbers(self, row: int) -> torch.Tensor:
        return graph_numbers(self._sums[row])

    def bounds(self, row: int) -> torch.Tensor:
        return torch.from_numpy(self._sums[row].copy())

    def finish(self) -> None:
        self._copies.finish()
