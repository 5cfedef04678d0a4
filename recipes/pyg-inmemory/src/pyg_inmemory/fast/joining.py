"""A batch from graphs that have to be made one by one, as they have with a transform."""

from typing import Any

import numpy as np
import torch
from torch_geometric.data import Batch, Data
from torch_geometric.loader.dataloader import Collater

from .kernels import graph_numbers
from .survey import NODE_KEYS, counts_nodes

_SPECIAL = ("batch", "ptr", "num_nodes")


def join(collater: Collater, graphs: list[Any]) -> Any:
    """PyG's result. It asks each graph about each field, though plain `Data` all answer alike."""
    if collater.follow_batch or collater.exclude_keys or not (fields := _plain_fields(graphs)):
        return collater(graphs)
    nodes = _bounds(fields["x"], 0)
    joined, slices, increments = {}, {}, {}
    for key, arrays in fields.items():
        bounds = _bounds(arrays, -1 if counts_nodes(key) else 0)
        if counts_nodes(key):
            whole = np.empty((*arrays[0].shape[:-1], bounds[-1]), np.int64)
            for array, start, first in zip(arrays, bounds.tolist(), nodes.tolist(), strict=False):
                np.add(array, first, out=whole[..., start : start + array.shape[-1]])
        else:
            whole = np.ascontiguousarray(np.concatenate(arrays))
        joined[key], slices[key] = torch.from_numpy(whole), torch.from_numpy(bounds)
        increments[key] = torch.from_numpy(nodes[:-1] * counts_nodes(key))
    batch = Batch(_base_cls=Data)
    joined |= {"batch": graph_numbers(nodes), "ptr": torch.from_numpy(nodes)}
    private = {"_num_graphs": len(graphs), "_slice_dict": slices, "_inc_dict": increments}
    vars(batch._store).update(_mapping=joined, **private)
    return batch


def _bounds(arrays: list[np.ndarray], axis: int) -> np.ndarray:
    return np.cumsum([0, *(array.shape[axis] for array in arrays)])


def _plain_fields(graphs: list[Any]) -> dict[str, list[np.ndarray]]:
    """Empty unless all are `Data` with `x`, and with the same fields of dense numbers."""
    if set(map(type, graphs)) != {Data}:
        return {}
    stores = [graph._store._mapping for graph in graphs]
    keys = list(stores[0])
    is_special = any(word in key for key in keys for word in _SPECIAL)
    if is_special or "x" not in keys or any(list(store) != keys for store in stores):
        return {}
    if next(key for key in keys if key in NODE_KEYS) != "x":
        return {}
    fields = {}
    for key in keys:
        values = [store[key] for store in stores]
        if set(map(type, values)) != {torch.Tensor}:
            return {}
        try:
            fields[key] = arrays = [value.numpy() for value in values]
        except (TypeError, RuntimeError):  # Sparse, on a card, or with a gradient.
            return {}
        rest = slice(-1) if counts_nodes(key) else slice(1, None)
        kinds = {(array.dtype, array.ndim, array.shape[rest]) for array in arrays}
        if (
            len(kinds) > 1
            or not arrays[0].ndim
            or (counts_nodes(key) and arrays[0].dtype != np.int64)
        ):
            return {}
    return fields
