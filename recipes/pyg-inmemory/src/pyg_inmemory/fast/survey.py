"""Learn what PyG would do with each graph of a data set, without batching any."""

from typing import Any

import numpy as np
import torch
from torch_geometric.data import Batch, Data, InMemoryDataset
from torch_geometric.data.separate import separate

from ..dataset import MatGraphDataset

_ACCESS_METHODS = ("get", "len", "indices", "__getitem__", "__len__")
NODE_KEYS = ("x", "feat", "pos", "node_type", "n_id", "tf")


class UnsupportedError(Exception):
    """The fast path cannot promise PyG's result. The message says why."""


def require_plain_access(dataset: Any) -> None:
    """Batches can be cut from the joined tensors only if the graphs are just slices of them."""
    if not isinstance(dataset, InMemoryDataset):
        raise UnsupportedError("the data set is not an InMemoryDataset")
    if dataset.transform is not None:
        raise UnsupportedError("the data set has a transform")
    base = MatGraphDataset if isinstance(dataset, MatGraphDataset) else InMemoryDataset
    for name in (*_ACCESS_METHODS, "__getitems__"):
        overridden = getattr(type(dataset), name, None) is not getattr(base, name, None)
        if overridden or name in vars(dataset):
            raise UnsupportedError(f"the data set overrides {name}")
    if not isinstance(dataset._data, Data) or isinstance(dataset._data, Batch):
        raise UnsupportedError("the graphs are not homogeneous Data objects")
    if dataset.slices is None or dataset.len() < 2:
        raise UnsupportedError("the data set stores fewer than two graphs")
    if type(dataset._data)().keys():
        raise UnsupportedError("the Data class makes fields of its own")


def field_bounds(dataset: InMemoryDataset, key: str) -> tuple[np.ndarray, int | None]:
    """Where each graph of a field starts, and the dimension that this counts along."""
    data, slices = dataset._data, dataset.slices[key]
    value = data[key]
    if key in ("batch", "ptr", "num_nodes") or not isinstance(slices, torch.Tensor):
        raise UnsupportedError(f"PyG batches {key!r} in a way of its own")
    if isinstance(value, list) and all(type(item) is str for item in value):
        return np.arange(len(value) + 1), 0
    if not (
        type(value) is torch.Tensor
        and value.layout == torch.strided
        and value.device.type == "cpu"
        and value.dim() > 0
        and not (value.requires_grad or value.is_nested or value.is_quantized or value.is_complex())
    ):
        raise UnsupportedError(f"{key!r} is neither text nor a plain, dense tensor on the CPU")
    dim = data.__cat_dim__(key, value, data._store)
    bounds = slices.numpy().astype(np.int64, copy=False)
    sizes = np.diff(bounds)
    # The kernels do not check their indices.
    if (
        not isinstance(dim, int | None)
        or bounds.shape != (dataset.len() + 1,)
        or bounds[0] < 0
        or sizes.min() < 0
        or bounds[-1] > value.size(dim or 0)
        or (dim is None and (sizes != 1).any())
    ):
        raise UnsupportedError(f"the slices of {key!r} do not fit it")
    return bounds, dim


def require_cache_unchanged(dataset: InMemoryDataset, graphs: np.ndarray) -> None:
    """PyG hands out graphs from a cache, which code sometimes fills with other ones."""
    cache = vars(dataset).get("_data_list")
    if cache is None or isinstance(dataset, MatGraphDataset):
        return
    data = dataset._data
    cached = [(graph, cache[graph]._store) for graph in graphs.tolist() if cache[graph] is not None]
    keys = {key for key in dataset.slices if key in data}
    same = all(set(store) - {"num_nodes"} == keys for _, store in cached)
    for key in keys if same else ():
        bounds, dim = field_bounds(dataset, key)
        value, starts = data[key], bounds.tolist()
        if isinstance(value, list):
            same &= all(store[key] is value[graph] for graph, store in cached)
            continue
        base, step = value.data_ptr(), value.stride(dim or 0) * value.element_size()
        item = value.numel() // max(value.size(dim or 0), 1)
        same &= all(
            isinstance(part := store[key], torch.Tensor)
            and part.numel() == item * (starts[graph + 1] - starts[graph])
            and (part.data_ptr() == base + step * starts[graph] or not part.numel())
            for graph, store in cached
        )
    if not same:
        raise UnsupportedError("the data set's cached graphs differ from its stored ones")


def counts_and_increments(
    dataset: InMemoryDataset, graphs: np.ndarray, dims: dict[str, int | None]
) -> tuple[np.ndarray | None, dict[str, torch.Tensor]]:
    """Each graph's number of nodes, if PyG can tell it, and its `__inc__` for each tensor field."""
    data = dataset._data
    nodes = _stored_node_counts(dataset)
    if type(data) is not Data or nodes is None or any("batch" in key for key in dims):
        return _ask_each_graph(dataset, graphs, dims)
    nodes = nodes[graphs]
    counts = torch.from_numpy(nodes)
    zeros = torch.zeros_like(counts)
    return nodes, {key: counts if counts_nodes(key) else zeros for key in dims}


def counts_nodes(key: str) -> bool:
    """Whether a field of plain `Data` holds the numbers of nodes."""
    return "index" in key or key == "face"


def _stored_node_counts(dataset: InMemoryDataset) -> np.ndarray | None:
    store = dataset._data._store
    if "_num_nodes" in vars(store):
        return _whole_numbers(store._num_nodes)
    for key in dataset.slices:
        if key in NODE_KEYS and isinstance(store.get(key), torch.Tensor):
            return np.diff(field_bounds(dataset, key)[0])
    return None


def _whole_numbers(counts: list[Any]) -> np.ndarray:
    if not all(type(count) is int and count >= 0 for count in counts):
        raise UnsupportedError("num_nodes is not a plain count")
    return np.array(counts, dtype=np.int64)


def _ask_each_graph(
    dataset: InMemoryDataset, graphs: np.ndarray, dims: dict[str, int | None]
) -> tuple[np.ndarray | None, dict[str, torch.Tensor]]:
    """A Data subclass may answer anything, so ask once here what PyG asks for every batch."""
    data = dataset._data
    nodes: list[Any] = []
    answers: dict[str, list[Any]] = {key: [] for key in dims}
    try:
        for index in graphs.tolist():
            graph = separate(type(data), data, index, dataset.slices, decrement=False)
            store = graph._store
            if store.can_infer_num_nodes:
                nodes.append(store.num_nodes or 0)
            for key, dim in dims.items():
                value = store[key]
                if graph.__cat_dim__(key, value, store) != dim:
                    raise UnsupportedError(f"__cat_dim__ of {key!r} varies")
                answers[key].append(
                    graph.__inc__(key, value[None] if dim is None else value, store)
                )
        increments = {
            key: torch.stack(found) if isinstance(found[0], torch.Tensor) else torch.tensor(found)
            for key, found in answers.items()
        }
    except (RuntimeError, TypeError, ValueError) as error:
        raise UnsupportedError(f"__inc__ cannot be tabulated ({error})") from error
    return _whole_numbers(nodes) if nodes else None, increments
