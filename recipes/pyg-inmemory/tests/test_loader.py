"""PyG's DataLoader is the oracle: GraphLoader must give its batches, whichever path it takes."""

import weakref

import numpy as np
import pytest
import torch
import torch_geometric.transforms as T
from drawn_graphs import datasets, plain_graphs
from graph_helpers import assert_same, in_memory, path_graph, read
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils.data import BatchSampler, Subset, WeightedRandomSampler, get_worker_info
from torch_geometric import EdgeIndex
from torch_geometric.data import Data, HeteroData, InMemoryDataset
from torch_geometric.datasets import FakeDataset
from torch_geometric.loader import DataLoader

from pyg_inmemory import GraphLoader
from pyg_inmemory.comparison import exhaust
from pyg_inmemory.fast import gathering, kernels


def both(dataset, **options):
    return [
        kind(dataset, generator=torch.Generator().manual_seed(7), **options)
        for kind in (GraphLoader, DataLoader)
    ]


def assert_same_epoch(ours, theirs):
    assert len(ours) == len(theirs)
    torch.manual_seed(0)
    our_batches = list(ours)
    torch.manual_seed(0)
    their_batches = list(theirs)
    assert_same(our_batches, their_batches)
    return our_batches, their_batches


@settings(max_examples=300)
@given(datasets(), st.integers(1, 5), st.booleans(), st.booleans(), st.data())
def test_fast_batches_equal_pygs(drawn, batch_size, shuffle, drop_last, data):
    dataset, keys = drawn
    some_keys = st.lists(st.sampled_from(keys), max_size=2)
    ours, theirs = both(
        dataset,
        batch_size=batch_size,
        shuffle=shuffle,
        drop_last=drop_last,
        follow_batch=data.draw(some_keys),
        exclude_keys=data.draw(some_keys),
    )
    for _ in range(2):  # PyG's second epoch comes from its cache.
        assert ours.fallback_reason is None
        batches = assert_same_epoch(ours, theirs)
    for our_batch, their_batch in zip(*batches, strict=True):
        assert_same(our_batch.to_data_list(), their_batch.to_data_list())
        tensors = [value for _, value in our_batch if isinstance(value, torch.Tensor)]
        assert all(tensor.is_contiguous() for tensor in tensors)


@settings(max_examples=200)
@given(datasets(), st.integers(1, 5))
def test_batches_of_transformed_graphs_equal_pygs(drawn, batch_size):
    dataset, _ = drawn
    dataset.transform = lambda graph: graph
    assert_same_epoch(*both(dataset, batch_size=batch_size, shuffle=True))


def test_a_mat_data_set_gives_a_batchs_graphs_as_it_gives_each(tmp_path):
    dataset = read(tmp_path, *map(path_graph, range(3, 9)))[[4, 0, 2, 5]]
    for changed in ("transform", "get"):
        get = dataset.get
        setattr(dataset, changed, T.AddSelfLoops() if changed == "transform" else lambda _: get(1))  # noqa: B023
        assert_same(dataset.__getitems__([3, 0, -2]), [dataset[n] for n in (3, 0, -2)])


def test_columns_stored_side_by_side_are_joined_into_contiguous_rows():
    graphs = [Data(torch.rand(3, nodes).T) for nodes in (4, 5)]
    assert next(iter(GraphLoader(graphs, 2))).x.is_contiguous()


def test_plain_transformed_graphs_are_joined_without_pyg(monkeypatch):
    ours, theirs = both(in_memory(plain_graphs(), transform=T.AddSelfLoops()), batch_size=4)
    expected = list(theirs)
    monkeypatch.delattr("torch_geometric.loader.dataloader.Collater.__call__")
    assert_same(list(ours), expected)


class FloatIncrement(Data):
    def __inc__(self, key, value, *args, **kwargs):
        return 0.5 if key == "x" else super().__inc__(key, value, *args, **kwargs)


class Doubling(InMemoryDataset):
    def get(self, idx):
        graph = super().get(idx)
        graph.x = graph.x * 2
        return graph


def hetero_graphs():
    return [HeteroData(atom={"x": graph.x}) for graph in plain_graphs()]


def with_replaced_cache():
    dataset = in_memory(plain_graphs())
    dataset._data_list = [graph.apply(lambda x: x + 1, "x") for graph in plain_graphs()]
    return dataset


def with_extra(**extra):
    return lambda: in_memory(plain_graphs(**extra))


FALLBACKS = {
    "transform": lambda: in_memory(plain_graphs(), transform=T.AddSelfLoops()),
    "random transform": lambda: in_memory(
        plain_graphs(), transform=T.RandomNodeSplit("test_rest", 1, 1, 0)
    ),
    "overridden get": lambda: in_memory(plain_graphs(), Doubling),
    "heterogeneous": lambda: in_memory(hetero_graphs()),
    "one graph": lambda: in_memory(plain_graphs(1)),
    "empty subset": lambda: in_memory(plain_graphs())[:0],
    "list": plain_graphs,
    "float increment": lambda: in_memory(plain_graphs(kind=FloatIncrement)),
    "replaced cache": with_replaced_cache,
    "dict": with_extra(extra=lambda n: {"a": torch.ones(n)}),
    "list of numbers": with_extra(extra=lambda n: [n, n]),
    "sparse": with_extra(adj=lambda n: torch.eye(n).to_sparse()),
    "EdgeIndex": with_extra(other_index=lambda n: EdgeIndex([[0], [1]])),
    "float index": with_extra(price_index=lambda n: torch.rand(n)),
    "own batch": with_extra(batch=lambda n: torch.zeros(n, dtype=torch.long)),
    "gradients": with_extra(extra=lambda n: torch.ones(n, requires_grad=True)),
}


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("make", FALLBACKS.values(), ids=FALLBACKS)
def test_what_the_fast_path_cannot_serve_goes_to_pyg(make):
    ours, theirs = both(make(), batch_size=4)
    assert ours.fallback_reason
    assert_same_epoch(ours, theirs)


def test_pygs_own_data_set_takes_the_fast_path_after_pyg_has_cached_it():
    ours, theirs = both(FakeDataset(9, avg_num_nodes=8, edge_dim=2), batch_size=4, shuffle=True)
    list(theirs.dataset)
    assert ours.fallback_reason is None
    assert_same_epoch(ours, theirs)


@pytest.mark.filterwarnings("ignore:Unable to accurately infer")
def test_graphs_whose_nodes_only_the_edges_show():
    ours, theirs = both(
        in_memory([Data(edge_index=g.edge_index) for g in plain_graphs()]), batch_size=4
    )
    assert ours.fallback_reason is None
    assert_same_epoch(ours, theirs)


@pytest.mark.filterwarnings("ignore:'pin_memory'")
@pytest.mark.parametrize(
    "options",
    [
        {"sampler": WeightedRandomSampler([1, 5, 1, 0, 2, 2], 11), "batch_size": 3},
        {"sampler": torch.tensor([3, 0, 3]), "batch_size": 2},
        {"batch_sampler": BatchSampler([5, 0, 2], 2, False)},
        {"pin_memory": True, "batch_size": 2},
        {"num_workers": 2, "batch_size": 2, "shuffle": True},
        {"num_workers": 1, "batch_size": 2, "shuffle": True, "persistent_workers": True},
    ],
    ids=lambda options: next(iter(options)),
)
def test_the_usual_options(options):
    dataset = in_memory(plain_graphs())
    ours, theirs = both(dataset, **options)
    assert ours.fallback_reason is None
    assert ours.dataset is dataset
    assert isinstance(ours, DataLoader)
    for _ in range(2):
        assert_same_epoch(ours, theirs)


def test_an_index_out_of_range_is_an_error():
    with pytest.raises(IndexError):
        list(GraphLoader(in_memory(plain_graphs()), sampler=[6]))


def test_a_worker_can_set_a_transform():
    def add_loops(_):
        get_worker_info().dataset.transform = T.AddSelfLoops()

    dataset = in_memory(plain_graphs())
    assert_same_epoch(*both(dataset, batch_size=3, num_workers=1, worker_init_fn=add_loops))


def test_changes_to_the_data_set_reach_a_loader_that_exists():
    dataset = in_memory(plain_graphs())
    ours, theirs = both(dataset, batch_size=4)
    for change in (
        lambda: setattr(dataset._data, "x", torch.randn(5, len(dataset.x)).T),
        lambda: dataset._data.x.add_(1),
        lambda: setattr(dataset._data.x, "data", torch.randn(dataset.x.shape)),
        lambda: dataset._data.x.numpy().fill(3),
        lambda: delattr(dataset._data, "y"),
        lambda: setattr(dataset, "transform", T.AddSelfLoops()),
    ):
        dataset._data_list = None
        list(ours)
        change()
        assert_same_epoch(ours, theirs)


@pytest.mark.parametrize("kind", ["Subset", "slice"])
def test_a_selection_that_is_edited_in_place_reaches_a_loader_that_exists(kind):
    dataset = in_memory(plain_graphs())
    subset = Subset(dataset, [0, 1, 2]) if kind == "Subset" else dataset[[0, 1, 2]]
    chosen = subset.indices if kind == "Subset" else subset.indices()
    ours, theirs = both(subset, batch_size=2)
    for change in (chosen.reverse, lambda: chosen.remove(2), lambda: chosen.extend([5, 4])):
        assert ours.fallback_reason is None
        change()
        assert_same_epoch(ours, theirs)


def test_writing_to_a_batch_changes_nothing_else():
    ours, theirs = both(in_memory(plain_graphs()), batch_size=1, follow_batch=["x"])
    for batch in ours:
        for _, value in batch:
            value.zero_()
        assert len(batch.get_example(0).x) == len(batch.x)
    assert_same_epoch(ours, theirs)


@pytest.mark.parametrize("source", ["PyG", "mat"])
def test_large_batches_use_threads_and_never_a_buffer_that_is_held(source, tmp_path, monkeypatch):
    monkeypatch.setattr(gathering, "LARGE_BYTES", 16)
    monkeypatch.setattr(gathering, "NARROWED_FROM", 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    if source == "PyG":
        dataset = in_memory(plain_graphs(12))
    else:
        dataset = read(tmp_path, *(path_graph(n) for n in range(4, 16)))
    ours, theirs = both(dataset, batch_size=3, shuffle=True)
    for _ in range(3):
        # Only views survive each batch, so its buffers look free to a careless pool.
        assert_same(*([(b.x[1:], b.edge_index[1]) for b in loader] for loader in (ours, theirs)))


@pytest.mark.parametrize(
    ("stored", "wanted"), [("u2", "i8"), ("i4", "i8"), ("i4", "i4"), ("i1", "i1")]
)
def test_streaming_copies_runs_of_any_length_to_any_address(stored, wanted):
    random, limits = np.random.default_rng(0), np.iinfo(stored)
    source = random.integers(limits.min, limits.max, (2, 600)).astype(stored)
    bounds = np.cumsum([0, *random.permutation(150)])
    starts, shifts = random.integers(0, 50, 150), random.integers(0, 100, (2, 150))
    runs = [source[:, 3 * at : 3 * (at + n)] for at, n in zip(starts, np.diff(bounds), strict=True)]
    expected = np.hstack([run + shifts[:, [n]] for n, run in enumerate(runs)]).astype(wanted)
    out = np.zeros_like(expected)
    kernels.stream_runs(out, source, 3, starts, bounds, shifts, np.zeros(1, np.int64))
    assert np.array_equal(out, expected)


def test_a_short_last_batch_does_not_cost_the_next_epoch_its_buffers(monkeypatch):
    monkeypatch.setattr(gathering, "LARGE_BYTES", 16)
    loader = GraphLoader(in_memory(plain_graphs(1) * 11), batch_size=5)

    def buffers():
        return [weakref.ref(buffer) for buffer in loader._source.plan()._fields["x"].gather._spare]

    exhaust(loader)
    first = buffers()
    exhaust(loader)
    assert len(first) == 2
    assert {id(buffer()) for buffer in first} == {id(buffer()) for buffer in buffers()}
    assert max(len(buffer()) for buffer in first) == min(len(buffer()) for buffer in first)


def test_mat_graphs_reach_spawned_workers_with_their_changes(tmp_path):
    dataset = read(tmp_path, *(path_graph(n) for n in range(4, 12)))
    dataset._data.y = torch.arange(8)
    dataset._data.x.add_(1)
    ours = GraphLoader(dataset[2:], 4, num_workers=1, multiprocessing_context="spawn")
    assert ours.fallback_reason is None
    assert_same_epoch(ours, DataLoader(dataset[2:], 4))
