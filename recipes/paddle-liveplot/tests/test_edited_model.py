"""Whatever `build_network` returns is what trains and predicts."""

import numpy as np
import pytest

import paddle_liveplot
from paddle_liveplot.compat import paddle
from pinbook_shared.errors import InputError, RunFailed

nn = paddle.nn


@pytest.fixture
def edit(monkeypatch):
    return lambda build: monkeypatch.setattr("paddle_liveplot.model.build_network", build)


@pytest.fixture
def valley(write_table):
    return write_table("valley.csv", "x,y", [(x, abs(x)) for x in np.linspace(-3, 3, 200)])


@pytest.fixture
def predict(write_table, tmp_path):
    path = write_table("new.csv", "x,y", [(-2, 0), (0, 0), (2, 0)])
    return lambda: [row["value"] for row in paddle_liveplot.predict(tmp_path / "run", path)]


def with_a_hidden_layer(features):
    return nn.Sequential(nn.Linear(features, 16), nn.ReLU(), nn.Dropout(0.02), nn.Linear(16, 1))


class Folded(nn.Linear):
    def forward(self, inputs):
        return super().forward(inputs.abs())


def with_a_hook(features):
    line = nn.Linear(features, 1)
    line.register_forward_pre_hook(lambda layer, inputs: inputs[0].abs())
    return line


def with_batch_norm(features):
    return nn.Sequential(nn.Linear(features, 16), nn.ReLU(), nn.BatchNorm1D(16), nn.Linear(16, 1))


@pytest.mark.parametrize(
    "build", [with_a_hidden_layer, lambda n: Folded(n, 1), with_a_hook, with_batch_norm]
)
def test_an_edit_learns_what_no_line_can(train, edit, valley, predict, build):
    edit(build)
    metrics = train(valley, learning_rate=0.1).metrics
    assert metrics["train_mse_ratio"] < 0.1
    assert metrics["test_r2"] > 0.9
    assert predict() == predict() == pytest.approx([2, 0, 2], abs=0.4)


def test_an_edit_that_is_worse_than_a_line_finishes_with_its_own_score(train, edit):
    class Silent(nn.Linear):
        def forward(self, inputs):
            return 0 * super().forward(inputs)

    edit(lambda features: Silent(features, 1))
    assert train(None).metrics["test_r2"] <= 0


def test_weights_of_another_network_are_refused(train, edit, valley, predict):
    train(valley, steps=1)
    edit(with_a_hidden_layer)
    with pytest.raises(InputError, match="another network"):
        predict()


def test_an_edit_that_diverges_or_has_the_wrong_shape_fails(train, edit):
    class Steep(nn.Linear):
        def forward(self, inputs):
            return 100 * super().forward(inputs)

    edit(lambda features: Steep(features, 1))
    with pytest.raises(RunFailed, match="diverged"):
        train(None, "steep")
    edit(lambda features: nn.Linear(features, 2))
    with pytest.raises(InputError, match=r"shape \(rows, 1\)"):
        train(None, "two")
