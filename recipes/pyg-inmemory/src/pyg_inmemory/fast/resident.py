"""Keep a loader's graphs on a card, and cut its batches there.

The host knows every graph's size, so it never has to ask the card for one. For each batch it
sends a few numbers for each graph, and the card works out from those which items to gather.
"""

import math
from itertools import pairwise

import numpy as np
import torch

from .fields import TensorField
from .gathering import Copies
from .transfer import send

UPLOAD_BYTES = 64 << 20
"""The graphs go up in parts of this size, so that the host needs no copy of them all."""


def item_bytes(field: TensorField) -> int:
    return math.prod(field.before) * math.prod(field.after) * field.dtype.itemsize


class ResidentGraphs:
    def __init__(
        self,
        fields: dict[int, TensorField],
        starts: np.ndarray,
        sizes: np.ndarray,
        device: torch.device,
    ) -> None:
        """`fields` by their row in `starts` and `sizes`, which have a column for each graph."""
        self.device = device
        self.starts = starts.copy()
        """Where each graph starts on the card, which holds just these graphs."""
        self.values: dict[int, torch.Tensor] = {}
        for row, field in fields.items():
            bounds = np.concatenate([[0], sizes[row].cumsum()])
            self.values[row] = _upload(field, starts[row], bounds, device)
            self.starts[row] = bounds[:-1]
        self.first_alike = [
            next(other for other, theirs in enumerate(sizes) if np.array_equal(own, theirs))
            for own in sizes
        ]
        """Rows of the same sizes, such as those of `x` and `pos`, share their index."""


class DeviceCutter:
    """`HostCutter` in torch's operations."""

    def __init__(self, graphs: ResidentGraphs, starts: np.ndarray, sums: np.ndarray) -> None:
        self._graphs, self._totals = graphs, sums[:, -1].tolist()
        # From a place in the batch to the place in storage, for each graph.
        offsets = np.zeros((len(starts), sums.shape[1]), np.int64)
        offsets[:, :-1] = starts - sums[: len(starts), :-1]
        table = send(torch.from_numpy(np.concatenate([sums, offsets])), graphs.device)
        self._sums, self._offsets = table.split([len(sums), len(offsets)])
        self._items: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
        self._indices: dict[int, torch.Tensor] = {}

    def values(self, row: int, field: TensorField) -> torch.Tensor:
        places, owners = self._places_and_owners(row)
        alike = self._graphs.first_alike[row]
        if alike not in self._indices:
            self._indices[alike] = places + self._offsets[row].index_select(0, owners)
        out = self._graphs.values[row].index_select(1, self._indices[alike])
        if field.adds:
            out += self._sums[field.increments].index_select(1, owners).unsqueeze(2)
        return out.view(*field.before, self._totals[row], *field.after)

    def graph_numbers(self, row: int) -> torch.Tensor:
        return self._places_and_owners(row)[1].clone()

    def bounds(self, row: int) -> torch.Tensor:
        return self._sums[row].clone()

    def finish(self) -> None:
        """The card does its work in order, so there is nothing to wait for."""

    def _places_and_owners(self, row: int) -> tuple[torch.Tensor, torch.Tensor]:
        """0, 1, 2… for the batch's items, and the graph that each belongs to."""
        alike = self._graphs.first_alike[row]
        if alike not in self._items:
            places = torch.arange(self._totals[row], device=self._graphs.device)
            owners = torch.searchsorted(self._sums[row, 1:], places, right=True)
            self._items[alike] = places, owners
        return self._items[alike]


def _upload(
    field: TensorField, starts: np.ndarray, bounds: np.ndarray, device: torch.device
) -> torch.Tensor:
    """The graphs' runs one after another, as rows × items × width."""
    rows, width, starts = math.prod(field.before), math.prod(field.after), starts.copy()
    values = torch.empty(rows, bounds[-1], width, dtype=field.dtype, device=device)
    if not values.numel():
        return values
    step = max(UPLOAD_BYTES // item_bytes(field), 1)
    cuts = np.unique([*bounds.searchsorted(range(0, bounds[-1], step)), len(starts)])
    for first, last in pairwise(cuts.tolist()):
        own, copies = bounds[first : last + 1] - bounds[first], Copies()
        part = field.gather(starts[first:last], own, np.zeros((1, len(own)), np.int64), copies)
        copies.finish()
        bits = torch.from_numpy(part.reshape(rows, own[-1], width))
        values[:, bounds[first] : bounds[last]] = bits.view(field.dtype)
    field.gather.release_buffers()
    return values
