"""Graphs in InMemoryDataset's form: one Data with every graph's values, and where each begins."""

from collections.abc import Sequence
from typing import Any, NamedTuple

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
        for key, slices in self.slices.items():
            value = whole.get(key)
            if value is None:
                continue
            if type(value) is not torch.Tensor:
                return self._by_pyg(index)
            bounds = slices.numpy(force=True)
            start, end = bounds.item(index), bounds.item(index + 1)
            dim = self.data.__cat_dim__(key, value, whole)
            part = value[start] if dim is None else value.narrow(dim, start, end - start)
            dtype = torch.int64 if key in self.narrowed else value.dtype
            graph[key] = part.to(dtype, copy=True, memory_format=torch.contiguous_format)
        if "_num_nodes" in vars(whole):
            graph.num_nodes = whole._num_nodes[index]
        return graph

    def _by_pyg(self, index: int) -> Data:
        graph = separate(type(self.data), self.data, index, self.slices, decrement=False)
        # `clone` would copy the whole storage behind each view.
        graph.apply(lambda value: value.clone(memory_format=torch.contiguous_format))
        return graph.apply(torch.Tensor.long, *self.narrowed) if self.narrowed else graph
