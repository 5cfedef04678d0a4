"""Tables from which any batch of a data set is cut with a few calls.

PyG takes each graph out of the joined tensors as a Data object, and then joins those again. The
result depends only on where each graph starts, how long it is and what is added to its indices.
"""

import copy
import math
from collections.abc import Collection
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Batch, InMemoryDataset

from .fields import HostCutter, TensorField
from .gathering import Gatherer, narrowed
from .resident import DeviceCutter, ResidentGraphs, item_bytes
from .survey import (
    UnsupportedError,
    counts_and_increments,
    field_bounds,
    require_cache_unchanged,
)

# Copying does not care what the bits mean, and integers keep the compiled kernels few.
_SAME_SIZE_INTEGER = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


class BatchPlan:
    def __init__(
        self,
        dataset: InMemoryDataset,
        graphs: np.ndarray,
        follow_batch: Collection[str],
        exclude_keys: Collection[str],
    ) -> None:
        """`graphs` gives, for each index that a sampler may draw, the graph's place in storage."""
        data = dataset._data
        keys = [key for key in dataset.slices if key in data and key not in exclude_keys]
        layouts = {key: field_bounds(dataset, key) for key in keys}
        dims = {key: dim for key, (_, dim) in layouts.items() if not isinstance(data[key], list)}
        require_cache_unchanged(dataset, graphs)
        nodes, increments = counts_and_increments(dataset, graphs, dims)

        # Everything that a batch needs summed up is a row of one table: first each field's sizes.
        rows = [np.diff(bounds)[graphs] for bounds, _ in layouts.values()]
        self._fields: dict[str, TensorField | list[str]] = {}
        for key in keys:
            if key in dims:
                self._fields[key] = _tensor_field(dataset, key, dims[key], increments[key], rows)
            else:
                self._fields[key] = data[key]
        self._node_row = None if nodes is None else len(rows)
        rows.append(np.zeros_like(graphs) if nodes is None else nodes)
        self._summed = len(rows)
        rows += [bounds[graphs] for bounds, _ in layouts.values()]
        # A graph's numbers lie side by side, so a shuffled batch misses the cache once for each.
        self._table = np.stack(rows, axis=1)
        self._keeps_num_nodes = (
            "_num_nodes" in vars(data._store) and "num_nodes" not in exclude_keys
        )
        self._followed = set(follow_batch)
        self._empty = Batch(_base_cls=type(data))
        self._empty.stores_as(data)
        self.resident: ResidentGraphs | None = None

    def resident_bytes(self) -> int:
        """What `keep_on` would take of a card's memory."""
        fields = self._tensor_fields().items()
        return sum(int(self._table[:, row].sum()) * item_bytes(field) for row, field in fields)

    def keep_on(self, device: torch.device) -> None:
        """Copy the graphs to `device`, and cut every batch there from now on."""
        sizes, starts = self._table.T[: self._summed], self._table.T[self._summed :]
        self.resident = ResidentGraphs(self._tensor_fields(), starts, sizes, device)
        starts[:] = self.resident.starts

    def batch(self, indices: Any) -> Batch:
        picked = np.ascontiguousarray(self._table.take(indices, axis=0).T)
        count, starts = picked.shape[1], picked[self._summed :]
        sums = np.zeros((self._summed, count + 1), np.int64)
        np.add.accumulate(picked[: self._summed], axis=1, out=sums[:, 1:])
        cut = (
            DeviceCutter(self.resident, starts, sums) if self.resident else HostCutter(starts, sums)
        )

        fields: dict[str, Any] = {}
        slices: dict[str, torch.Tensor] = {}
        increments: dict[str, torch.Tensor | None] = {}
        for row, (key, field) in enumerate(self._fields.items()):
            if isinstance(field, list):
                fields[key], increments[key] = (
                    [field[graph] for graph in starts[row].tolist()],
                    None,
                )
            else:
                fields[key], increments[key] = cut.values(row, field), field.added(sums)
            slices[key] = torch.from_numpy(sums[row])
            if key in self._followed:
                fields[f"{key}_batch"] = cut.graph_numbers(row)
                fields[f"{key}_ptr"] = cut.bounds(row)

        batch = copy.copy(self._empty)
        private = vars(batch._store)
        if (nodes := self._node_row) is not None:
            if self._keeps_num_nodes:
                private["_num_nodes"] = picked[nodes].tolist()
                fields["num_nodes"] = int(sums[nodes, -1])
            fields["batch"], fields["ptr"] = cut.graph_numbers(nodes), cut.bounds(nodes)
        private.update(_mapping=fields, _num_graphs=count, _slice_dict=slices, _inc_dict=increments)
        cut.finish()
        return batch

    def _tensor_fields(self) -> dict[int, TensorField]:
        fields = enumerate(self._fields.values())
        return {row: field for row, field in fields if isinstance(field, TensorField)}


def _tensor_field(
    dataset: InMemoryDataset,
    key: str,
    dim: int | None,
    increments: torch.Tensor,
    rows: list[np.ndarray],
) -> TensorField:
    """Describe one field, and append its increments to `rows`."""
    value = dataset._data[key]
    dtype = torch.int64 if key in getattr(dataset, "_narrowed", ()) else value.dtype
    axis = (dim or 0) % value.dim()
    before, after = tuple(value.shape[:axis]), tuple(value.shape[axis + 1 :])
    shape = tuple(increments.shape[1:])
    # PyG adds the increments by broadcasting. The kernel adds one number, or one for each row.
    broadcasts = shape in ((), (1,)) or (value.dim() == 2 and shape == (*before, 1) and axis == 1)
    adds = bool(shape or increments.any())
    exact = dtype == torch.int64 or (dtype == torch.int32 and not shape)
    if increments.dtype != torch.int64 or not broadcasts or (adds and not exact):
        raise UnsupportedError(f"__inc__ of {key!r} is not a whole number for each row")
    if (increments < 0).any():
        raise UnsupportedError(f"__inc__ of {key!r} is negative")
    first = len(rows)
    rows.extend(increments.reshape(len(increments), -1).numpy().T)
    width = math.prod(after)
    bits = value.view(_SAME_SIZE_INTEGER[value.element_size()])
    # One row, or one for each index before the dimension of joining.
    source = bits.reshape(math.prod(before), value.size(axis) * width).numpy()
    if adds and 2 * len(increments) > dataset.len():  # not again for each small subset
        source = narrowed(source, dataset.len())
    gather = Gatherer(source, width, np.dtype(f"i{dtype.itemsize}"))
    return TensorField(gather, before, after, dtype, slice(first, len(rows)), shape, adds)
