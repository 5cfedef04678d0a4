"""Graphs in InMemoryDataset's form: one Data with every graph's values, and where each begins."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.data.separate import separate


class Collated(NamedTuple):
    data: Data
    slices: dict[str, Any]
    narrowed: Sequence[str] = ()
    """The fields that are int64 in a graph, and are kept in fewer bytes."""

    def graph(self, index: int) -> Data:
        """A copy, so that a transform that works in place cannot change the data set."""
        whole = self.data._store
        graph = type(self.data)()
        fields = graph._store._mapping  # Setting them one by one would cost more than the copies.
        for key, slices in self.slices.items():
            value = whole.get(key)
            if value is None:
                continue
            if type(value) is not torch.Tensor:
                return self._by_pyg(index)
            bounds = slices.numpy()
            start, end = bounds.item(index), bounds.item(index + 1)
            dim = self.data.__cat_dim__(key, value, whole)
            run = start if dim is None else slice(start, end)
            index_along_dim = (*[slice(None)] * ((dim or 0) % value.dim()), run, ...)
            fields[key] = _copy(value, index_along_dim, widen=key in self.narrowed)
        if "_num_nodes" in vars(whole):
            graph.num_nodes = whole._num_nodes[index]
        return graph

    def _by_pyg(self, index: int) -> Data:
        graph = separate(type(self.data), self.data, index, self.slices, decrement=False)
        # `clone` would copy the whole storage behind each view.
        graph.apply(lambda value: value.clone(memory_format=torch.contiguous_format))
        return graph.apply(torch.Tensor.long, *self.narrowed) if self.narrowed else graph


def _copy(value: torch.Tensor, index: tuple[Any, ...], widen: bool) -> torch.Tensor:
    try:
        array = value.numpy()  # NumPy slices and copies small arrays in a third of the time.
    except (TypeError, RuntimeError):  # bfloat16, or on a GPU
        part = value[index].clone(memory_format=torch.contiguous_format)
        return part.long() if widen else part
    return torch.from_numpy(np.array(array[index], np.int64 if widen else None, order="C"))
