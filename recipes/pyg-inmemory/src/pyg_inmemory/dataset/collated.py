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
        return self.graphs([index])[0]

    def graphs(self, indices: Sequence[int]) -> list[Data]:
        """Copies, so that a transform that works in place cannot change the data set."""
        whole = self.data._store
        graphs = [type(self.data)() for _ in indices]
        # Setting the fields one by one would cost more than the copies.
        stores = [graph._store._mapping for graph in graphs]
        for key, slices in self.slices.items():
            if (value := whole.get(key)) is None:
                continue
            try:  # NumPy slices and copies small arrays in a third of the time.
                array = value.numpy() if type(value) is torch.Tensor else None
            except (TypeError, RuntimeError):  # bfloat16, or on a GPU
                array = None
            if array is None:
                return list(map(self._by_pyg, indices))
            dim, bound = self.data.__cat_dim__(key, value, whole), slices.numpy().item
            before = (slice(None),) * ((dim or 0) % array.ndim)
            dtype = np.int64 if key in self.narrowed else None
            for store, index in zip(stores, indices, strict=True):
                start, end = bound(index), bound(index + 1)
                part = array[(*before, start if dim is None else slice(start, end), ...)]
                store[key] = torch.from_numpy(np.array(part, dtype, order="C"))
        if "_num_nodes" in vars(whole):
            for graph, index in zip(graphs, indices, strict=True):
                graph.num_nodes = whole._num_nodes[index]
        return graphs

    def _by_pyg(self, index: int) -> Data:
        graph = separate(type(self.data), self.data, index, self.slices, decrement=False)
        # `clone` would copy the whole storage behind each view.
        graph.apply(lambda value: value.clone(memory_format=torch.contiguous_format))
        return graph.apply(torch.Tensor.long, *self.narrowed) if self.narrowed else graph
