"""What a learner does to model.py counts: in training, in `predict`, and with padded batches."""

from dataclasses import replace

import pytest
import torch
from graph_helpers import easy_graphs, read, varied_graphs, write
from torch import nn
from torch_geometric.nn import GraphNorm, LayerNorm, MeanAggregation

import pyg_inmemory
from pinbook_shared.errors import InputError
from pyg_inmemory import Settings, inference, model, training
from pyg_inmemory.hardware import Hardware
from pyg_inmemory.model import GIN

SMALL = Settings(epochs=8, batch_size=8, hidden=16, dropout=0)


def edited(edit):
    class Edited(GIN):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            edit(self)

    return Edited


class Silent(GIN):
    def forward(self, batch):
        return super().forward(batch) * 0


def use(kind, monkeypatch):
    for module in (training, inference):
        monkeypatch.setattr(module, "GIN", kind)


SILENCED = {
    "a layer": edited(lambda gin: gin.classifier.append(nn.Threshold(1e9, 0))),
    "forward": Silent,
    "a hook": edited(lambda gin: gin.register_forward_hook(lambda _, __, logits: logits * 0)),
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("edits")
    data = write(folder / "data", *easy_graphs())
    assert pyg_inmemory.run(SMALL, folder / "run", data=data).metrics["test_accuracy"] == 1
    return folder / "run", data


@pytest.mark.parametrize(
    ("kind", "fixed_shapes"), [*((k, False) for k in SILENCED), ("forward", True)]
)
def test_a_model_that_says_nothing_only_guesses(trained, kind, fixed_shapes, tmp_path, monkeypatch):
    use(SILENCED[kind], monkeypatch)
    settings = replace(SMALL, fixed_shapes=fixed_shapes)
    assert pyg_inmemory.run(settings, tmp_path, data=trained[1]).metrics["test_accuracy"] == 0.5
    rows = pyg_inmemory.predict(*trained, fixed_shapes=fixed_shapes)
    assert {row["probability"] for row in rows} == {0.5}


def test_weights_that_no_longer_fit_are_named(trained, monkeypatch):
    use(edited(lambda gin: gin.classifier.append(nn.Linear(2, 2))), monkeypatch)
    with pytest.raises(InputError, match=r"do not fit model\.py"):
        list(pyg_inmemory.predict(*trained))


@pytest.mark.parametrize(
    ("layer", "stays_padded"),
    [(nn.BatchNorm1d, True), (nn.LayerNorm, True), (LayerNorm, False), (GraphNorm, False)],
)
def test_padding_serves_only_a_model_that_it_does_not_change(
    layer, stays_padded, tmp_path, monkeypatch
):
    """Given no `batch`, PyG's two norms take in every row."""
    use(edited(lambda gin: gin.layers[0].nn.append(layer(16))), monkeypatch)
    monkeypatch.setattr(model, "SumAggregation", MeanAggregation)
    graphs, losses = read(tmp_path, *varied_graphs(20)), []
    for fixed_shapes in (False, True):
        hardware = Hardware(replace(SMALL, fixed_shapes=fixed_shapes, batch_size=32))
        fit = training.Fit(graphs, graphs, torch.arange(3), hardware.settings, 0, hardware)
        losses.append(next(fit.epochs())["train_loss"])
    assert hardware.padded == stays_padded
    assert losses[0] == pytest.approx(losses[1], rel=1e-5)
