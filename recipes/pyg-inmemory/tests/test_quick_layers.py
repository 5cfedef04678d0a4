"""The kernels that train a GIN give PyG's results, and stand aside for any layer that differs."""

import copy

import pytest
import torch
from torch import nn
from torch_geometric.data import Batch, Data
from torch_geometric.nn import GINConv, MeanAggregation

from pyg_inmemory import Settings
from pyg_inmemory.fast import gin
from pyg_inmemory.model import GIN


def batch_of(*sizes, features=5):
    torch.manual_seed(sum(sizes))
    graphs = [
        Data(torch.rand(n, features), torch.randint(max(n, 1), (2, 3 * n)), y=torch.tensor([n % 2]))
        for n in sizes
    ]
    return Batch.from_data_list(graphs)


def step(model, batch):
    """All that a step of training reads or changes."""
    outputs = model(batch)
    model.loss(outputs, batch.y).backward()
    gradients = {name: each.grad for name, each in model.named_parameters()}
    return {"outputs": outputs.detach(), **gradients, **dict(model.named_buffers())}


@pytest.fixture
def quick_calls(monkeypatch):
    calls, apply = [], gin.Layer.apply
    monkeypatch.setattr(gin.Layer, "apply", lambda *given: calls.append(1) or apply(*given))
    return calls


def twins(features=5, edit=lambda model: None, threads=1, **settings):
    torch.manual_seed(0)
    plain = GIN(features, torch.arange(2), Settings(dropout=0, **settings))
    for each in plain.parameters():
        each.data += torch.randn_like(each) / 20
    quick = copy.deepcopy(plain)
    gin.train_quickly(quick, threads)
    for model in (plain, quick):
        torch.manual_seed(1)
        edit(model)
    return plain, quick


def assert_alike(found, expected):
    """Each is held to its own size. The bias before a norm has a gradient of only rounding."""
    for name, value in expected.items():
        error = (found[name].double() - value).abs().max()
        assert error <= 2e-3 * value.abs().max() + 1e-5, name


@pytest.mark.parametrize("batch_norm", [True, False])
@pytest.mark.parametrize("hidden", [64, 128])
@pytest.mark.parametrize("sizes", [(1, 2, 4), (7, 0, 30, 11), (500, 12), (400, 600, 1049, 3)])
def test_a_step_equals_pygs_in_doubles(sizes, hidden, batch_norm, quick_calls):
    plain, quick = twins(hidden=hidden, batch_norm=batch_norm)
    for model in (plain, quick):
        model.layers[1].eps.fill_(0.3)
    batch = batch_of(*sizes)
    precise = batch.clone()
    precise.x = precise.x.double()
    assert_alike(step(quick, batch), step(plain.double(), precise))
    assert len(quick_calls) == 2


def test_a_step_gives_the_same_bits_with_any_number_of_threads():
    batch = batch_of(9000, 7000, 900)
    one, three = (step(twins(threads=threads)[1], batch).values() for threads in (1, 3))
    assert all(map(torch.equal, one, three))


def doubled(_, inputs, outputs):
    return 2 * outputs


EDITS = {
    "another activation": lambda layer: layer.nn.__setitem__(2, nn.Tanh()),
    "one more part": lambda layer: layer.nn.append(nn.Linear(64, 64)),
    "no bias": lambda layer: layer.nn.__setitem__(3, nn.Linear(64, 64, bias=False)),
    "a hook inside": lambda layer: layer.nn[0].register_forward_hook(doubled),
    "a hook on messages": lambda layer: layer.register_message_forward_hook(doubled),
    "a mean": lambda layer: setattr(layer, "aggr_module", MeanAggregation()),
    "another message": lambda layer: setattr(layer, "message", lambda x_j: -x_j),
    "a frozen norm": lambda layer: layer.nn[1].eval(),
    "a cumulative norm": lambda layer: setattr(layer.nn[1].module, "momentum", None),
    "a learnt eps": lambda layer: layer.eps.requires_grad_(),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_edited_layer_runs_as_it_is_written(edit, quick_calls):
    plain, quick = twins(edit=lambda model: edit(model.layers[1]))
    batch = batch_of(20, 31, 9, 14)
    assert_alike(step(quick, batch), step(plain, batch))
    assert len(quick_calls) == 1


def test_a_changed_class_odd_widths_and_scoring_are_left_to_pyg(quick_calls, monkeypatch):
    batch = batch_of(20, 31)
    twins(hidden=24)[1](batch)
    twins()[1].eval()(batch)

    def message(self, x_j):
        return -x_j

    monkeypatch.setattr(GINConv, "message", message)
    twins()[1](batch)
    assert not quick_calls


def test_wrong_shapes_and_edges_are_errors_and_a_nan_shows():
    model, batch = twins()[1], batch_of(20, 31)
    with pytest.raises(RuntimeError, match="shapes"):
        model.layers[0](batch.x[:, :4], batch.edge_index)
    for wrong in (51, -1):
        with pytest.raises(IndexError):
            model.layers[0](batch.x, torch.tensor([[0], [wrong]]))
    batch.x[3, 1] = torch.nan
    assert model(batch).isnan().all()
