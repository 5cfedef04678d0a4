"""GraphLoader with a device. The card's code is torch's operations, so the CPU can run it too."""

from unittest import mock

import pytest
import torch
import torch_geometric.transforms as T
from drawn_graphs import datasets, plain_graphs
from graph_helpers import assert_same, in_memory, path_graph, read
from hypothesis import given, settings
from hypothesis import strategies as st
from one_device import META, OneDevice
from torch_geometric.loader import DataLoader

from pinbook_shared.errors import InputError
from pyg_inmemory import GraphLoader
from pyg_inmemory.fast import gathering, resident, transfer
from pyg_inmemory.fast import loader as loader_module
from pyg_inmemory.hardware.devices import find_device

CPU_AND_CARD = ["cpu", pytest.param("card", marks=pytest.mark.needs_device)]


def assert_gives_pygs_batches(dataset, device, resident, **options):
    def loader(kind, **more):
        return kind(dataset, generator=torch.Generator().manual_seed(7), **options, **more)

    ours = loader(GraphLoader, device=device, resident=resident)
    batches = list(ours)
    theirs = [batch.to(device) for batch in loader(DataLoader)]
    assert_same(batches, theirs)
    assert_same(*([batch.to_data_list() for batch in side] for side in (batches, theirs)))
    return ours


@settings(max_examples=150)
@given(datasets(), st.integers(1, 5), st.booleans(), st.sampled_from([1, 40, 1 << 20]), st.data())
def test_resident_batches_equal_pygs(drawn, batch_size, shuffle, upload_bytes, data):
    dataset, keys = drawn
    some_keys = st.lists(st.sampled_from(keys), max_size=2)
    options = {"follow_batch": data.draw(some_keys), "exclude_keys": data.draw(some_keys)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(resident, "UPLOAD_BYTES", upload_bytes)
        ours = assert_gives_pygs_batches(
            dataset, "cpu", True, batch_size=batch_size, shuffle=shuffle, **options
        )
    assert ours.is_resident


@pytest.mark.parametrize("where", CPU_AND_CARD)
@pytest.mark.parametrize("keep", [True, False])
def test_mat_graphs_arrive_on_the_device(where, keep, tmp_path, monkeypatch):
    monkeypatch.setattr(gathering, "LARGE_BYTES", 16)
    monkeypatch.setattr(gathering, "NARROWED_FROM", 1)
    dataset = read(tmp_path, *(path_graph(n) for n in range(4, 60)))[5:]
    options = {"batch_size": 3, "shuffle": True, "pin_memory": where == "card"}
    assert assert_gives_pygs_batches(dataset, find_device(), keep, **options).is_resident == keep


@pytest.mark.parametrize("where", CPU_AND_CARD)
def test_batches_that_pyg_makes_arrive_too(where):
    dataset = in_memory(plain_graphs(), transform=T.AddSelfLoops())
    ours = assert_gives_pygs_batches(dataset, find_device(), True, batch_size=4)
    assert ours.fallback_reason
    assert not ours.is_resident


@pytest.mark.parametrize("transform", [None, T.AddSelfLoops()], ids=["resident", "sent"])
def test_batching_reads_nothing_back_and_leaves_nothing_behind(transform):
    dataset = in_memory(plain_graphs(), transform=transform)
    loader = GraphLoader(dataset, 4, follow_batch=["x"], device=META, resident=True)
    with OneDevice():
        batches = list(loader)
    assert loader.is_resident == (transform is None)
    assert {value.device for batch in batches for _, value in batch} == {META}


def test_only_the_loaders_own_graphs_take_the_cards_memory():
    subset = in_memory(plain_graphs(40))[[3, 0]]
    plan = GraphLoader(subset, device="cpu", resident=True)._plan()
    held = sum(values.nbytes for values in plan.resident.values.values())
    assert held == plan.resident_bytes() == sum(x.nbytes for graph in subset for _, x in graph)


@pytest.mark.parametrize(("times_the_size", "fits"), [(4, True), (3, False)])
def test_graphs_stay_only_where_they_leave_room(times_the_size, fits, monkeypatch):
    plan = GraphLoader(in_memory(plain_graphs()))._plan()
    free = plan.resident_bytes() * times_the_size
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free, 100 * free))
    assert GraphLoader([], device="cuda")._home().takes(plan) == fits


@pytest.mark.needs_device
def test_a_gpu_keeps_graphs_that_fit_and_never_makes_the_host_wait(monkeypatch):
    device, dataset = find_device(), in_memory(plain_graphs(40))
    if device.type != "cuda":
        pytest.skip("only a GPU keeps the graphs by default")
    kept = GraphLoader(dataset, 4, device=device)
    assert kept.is_resident
    monkeypatch.setattr(loader_module, "RESIDENT_SHARE", 0)
    sent = GraphLoader(dataset, 4, device=device)
    assert not sent.is_resident
    torch.cuda.set_sync_debug_mode("error")
    try:
        batches = list(kept), list(sent)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert_same(*batches)


def test_resident_graphs_follow_the_data_set_and_not_a_batch():
    dataset = in_memory(plain_graphs())
    loader = GraphLoader(dataset, 4, follow_batch=["x"], device="cpu", resident=True)
    for batch in loader:
        batch.x_batch.fill_(9), batch.x_ptr.fill_(9), batch.x.fill_(9)
        assert batch.batch[0] == batch.ptr[0] == 0
    for _ in range(2):
        assert_same(list(loader), list(DataLoader(dataset, 4, follow_batch=["x"])))
        dataset._data.x.add_(1)


@pytest.mark.parametrize("options", [{}, {"device": "cpu", "num_workers": 1}])
def test_resident_needs_a_device_and_no_workers(options):
    with pytest.raises(InputError, match="needs a device, and num_workers=0"):
        GraphLoader(in_memory(plain_graphs()), resident=True, **options)


def test_a_copy_runs_on_a_side_stream_that_the_model_waits_for(monkeypatch):
    """Only the order of the calls, against a mock of torch's module for a card."""
    card, dataset = mock.MagicMock(), in_memory(plain_graphs())
    card.send.side_effect = lambda tensor, device: card.moved
    monkeypatch.setattr(torch, "get_device_module", lambda _: card)
    monkeypatch.setattr(transfer, "send", card.send)
    loader = GraphLoader(dataset, 4, device="cuda", resident=False)
    batch = next(iter(loader))
    assert all(value is card.moved for _, value in batch)
    side, main = card.Stream.return_value, card.current_stream.return_value
    for_each_field = [
        mock.call.stream(side),
        mock.call.stream().__enter__(),
        mock.call.send(mock.ANY, loader.device),
        mock.call.stream().__exit__(None, None, None),
        mock.call.current_stream(loader.device),
        mock.call.current_stream().wait_stream(side),
        mock.call.moved.record_stream(main),
    ]
    assert card.mock_calls[1:] == for_each_field * len(batch.keys())
