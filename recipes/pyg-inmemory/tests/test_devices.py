"""Placement, fixed shapes and mixed precision: on the CPU, on the meta device, and on a card."""

import copy
import os
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace

import pytest
import torch
from graph_helpers import easy_graphs, in_memory, read, varied_graphs, write
from one_device import META, OneDevice
from torch.nn.functional import cross_entropy
from torch_geometric.data import Batch, Data

import pyg_inmemory
from pinbook_shared.errors import InputError
from pinbook_shared.run import read_record
from pyg_inmemory import Settings, inference, training
from pyg_inmemory.hardware import Hardware
from pyg_inmemory.hardware.devices import find_device, repeatably
from pyg_inmemory.hardware.padding import SkipPadding, pad
from pyg_inmemory.model import GIN
from pyg_inmemory.training import Fit

SMALL = Settings(epochs=3, batch_size=8, hidden=16, dropout=0, compare_loaders=False)
ON_A_CARD = pytest.param("card", marks=pytest.mark.needs_device)


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    return read(tmp_path_factory.mktemp("graphs"), *varied_graphs(70), log=False)


def fit_on(graphs, device="cpu", **changes):
    settings = replace(SMALL, **changes)
    hardware = Hardware(settings, torch.device(device))
    return Fit(graphs[:57], graphs[57:], graphs.y.unique(), settings, 0, hardware)


def random_graph(nodes, edges):
    return Data(
        x=torch.randn(nodes, 2, dtype=torch.float64),
        edge_index=torch.randint(max(nodes, 1), (2, edges)),
        y=torch.randint(3, (1,)),
    )


@pytest.mark.parametrize("in_training", [True, False])
@pytest.mark.parametrize(
    "sizes",
    [
        [(5, 9), (30, 70), (1, 0), (12, 3)],
        [(64, 128)],
        [(31, 300), (32, 300)],
        [(1, 1)],
        [(0, 0), (3, 2)],
        [(0, 0), (0, 0)],
    ],
    ids=["usual", "a full bucket", "one padding node", "one node", "an empty graph", "no nodes"],
)
def test_padding_changes_no_output_gradient_or_statistic(sizes, in_training):
    torch.manual_seed(0)
    batch = Batch.from_data_list([random_graph(*size) for size in sizes])
    model = GIN(2, torch.arange(3), SMALL).double().train(in_training)
    for parameter in model.parameters():  # Batch norm starts as a special case: weight 1, bias 0.
        parameter.data += 0.1 * torch.randn_like(parameter)
    model.scale_inputs(torch.tensor([-3.0, 1.0]), torch.tensor([3.0, 2.0]))
    results = []
    for given in (batch, pad(batch, graphs=4)):
        twin = copy.deepcopy(model)
        with nullcontext() if given is batch else SkipPadding(given):
            logits = twin(given)
        loss = cross_entropy(logits, given.y)
        loss.backward()
        gradients = [parameter.grad for parameter in twin.parameters()]
        statistics = [buffer for buffer in twin.buffers() if buffer.is_floating_point()]
        results.append((logits[: len(sizes)], loss, gradients, statistics))
    torch.testing.assert_close(*results, rtol=1e-9, atol=1e-11)


def test_padded_batches_come_in_a_few_shapes():
    torch.manual_seed(0)
    dataset = in_memory([random_graph(n, 2 * n) for n in torch.randint(5, 60, (1000,)).tolist()])

    def shapes(fixed):
        feed = Hardware(Settings(fixed_shapes=fixed)).feed(dataset, torch.arange(3), shuffle=True)
        return {(*batch.x.shape, *batch.edge_index.shape, *batch.y.shape) for batch, _ in feed}

    assert len(shapes(True)) <= 4
    assert len(shapes(False)) > 25


@pytest.fixture
def unread(monkeypatch):
    """The meta device has no numbers to read at the end of an epoch. Count the attempts."""
    reads = []

    def read_numbers(scalars):
        reads.append({scalar.device for scalar in scalars})
        return [0] * len(scalars)

    for module in (training, inference):
        monkeypatch.setattr(module, "read_numbers", read_numbers)
    return reads


@pytest.mark.parametrize("changes", [{}, {"resident": True}, {"fixed_shapes": True}], ids=str)
def test_an_epoch_stays_on_the_device_and_reads_from_it_only_at_the_end(graphs, unread, changes):
    fit = fit_on(graphs, META, **changes)
    with OneDevice():
        next(fit.epochs())
    assert unread == [{META}] * 3


@pytest.mark.parametrize("fixed", [True, False])
def test_with_fixed_shapes_a_later_epoch_brings_the_card_no_new_shape(graphs, unread, fixed):
    # Batches of 45 and 12 graphs have about 740 and 200 nodes, well inside their buckets.
    epochs = fit_on(graphs, META, fixed_shapes=fixed, batch_size=45).epochs()
    with OneDevice() as first:
        next(epochs)
    with OneDevice() as second:
        next(epochs)
    assert (second.shapes <= first.shapes) == fixed


@pytest.mark.parametrize(
    ("precision", "dtype"), [("bfloat16", torch.bfloat16), ("float16", torch.half)]
)
def test_mixed_precision_narrows_the_dense_layers_only(graphs, precision, dtype):
    fit, seen = fit_on(graphs, precision=precision), set()
    classifier = fit.model.classifier
    classifier.register_forward_hook(
        lambda module, sums, logits: seen.add((module.training, sums[0].dtype, logits.dtype))
    )
    next(fit.epochs())
    assert seen == {(True, torch.float32, dtype), (False, torch.float32, torch.float32)}
    assert {weight.dtype for weight in fit.model.parameters()} == {torch.float32}


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_a_checkpoint_resumes_exactly(graphs, precision):
    whole, first, second = (fit_on(graphs, precision=precision) for _ in range(3))
    expected = list(whole.epochs())
    next(first.epochs())
    state = first.state_dict()
    if precision == "float32":
        del state["scaler"]  # Release 0.1.0 wrote none.
    second.load_state_dict(state)
    assert list(second.epochs()) == expected[1:]
    assert second.hardware.scaler.state_dict() == whole.hardware.scaler.state_dict()


@pytest.mark.parametrize("where", ["cpu", ON_A_CARD])
@pytest.mark.parametrize(
    "changes",
    [
        {"resident": True},
        {"resident": False},
        {"fixed_shapes": True, "resident": True},
        {"fixed_shapes": True, "precision": "float16"},
        {"precision": "bfloat16"},
    ],
    ids=str,
)
def test_a_run_learns_and_its_model_answers_alike_on_a_plain_cpu(
    where, changes, tmp_path, monkeypatch
):
    monkeypatch.setattr(inference, "BATCHES_READ_AT_ONCE", 3)
    data, run = write(tmp_path / "data", *easy_graphs()), tmp_path / "run"
    record = pyg_inmemory.run(replace(SMALL, epochs=8, **changes), run, data=data)
    assert record.metrics["test_accuracy"] == 1
    assert record.hardware["device"].startswith(str(find_device()))

    def answers(**changes):
        rows = list(pyg_inmemory.predict(run, data, **changes))
        assert [row["label"] for row in rows] == [-1, 1] * 30
        scores = pyg_inmemory.evaluate(run, data, **changes)
        return [*(row["probability"] for row in rows), *scores.values()]

    here = answers()
    monkeypatch.setenv("PINBOOK_DEVICE", "cpu")
    assert here == pytest.approx(answers(fixed_shapes=False, resident=False), abs=1e-3)


def test_vast_sums_in_the_padding_do_not_overflow_float16():
    # One padding node takes all the padding edges, and is far from the real nodes' range.
    torch.manual_seed(0)
    graph = Data(x=1000 + torch.rand(63, 2), edge_index=torch.randint(63, (2, 300)))
    batch, model = pad(Batch.from_data_list([graph]), 1), GIN(2, torch.arange(3), SMALL)
    model.scale_inputs(*graph.x.aminmax(dim=0))
    with Hardware(replace(SMALL, precision="float16", fixed_shapes=True)).computing(batch):
        model(batch)[0].sum().backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


@pytest.mark.parametrize("wanted", [True, False])
def test_a_card_is_deterministic_if_wanted_and_only_meanwhile(wanted, monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    with repeatably(torch.device("cuda"), wanted):
        assert torch.are_deterministic_algorithms_enabled() == wanted
        assert ("CUBLAS_WORKSPACE_CONFIG" in os.environ) == wanted
    assert not torch.are_deterministic_algorithms_enabled()


@pytest.mark.needs_device
def test_two_runs_on_a_card_end_with_the_same_weights(tmp_path):
    """In processes of their own, since cuBLAS reads its setting only when it starts."""
    for name in ("first", "second"):
        command = [sys.executable, "-m", "pinbook_shared.run", "pyg_inmemory", "run"]
        subprocess.run(
            [*command, "--set=compare_loaders=false", f"--out={tmp_path / name}"], check=True
        )
    first, second = (read_record(tmp_path / name) for name in ("first", "second"))
    assert first.hardware["deterministic"] is True
    assert first.weights == second.weights


@pytest.mark.needs_device
def test_a_checkpoint_goes_from_the_card_to_the_cpu_and_back(graphs):
    state = None
    for device in (find_device(), "cpu", find_device()):
        fit = fit_on(graphs, device)
        if state:
            fit.load_state_dict(state)
        next(fit.epochs())
        state = fit.state_dict()
        leaves = torch.utils._pytree.tree_leaves(state)
        assert all(leaf.is_cpu for leaf in leaves if isinstance(leaf, torch.Tensor))
    assert state["epoch"] == 3


@pytest.mark.parametrize(
    ("wanted", "cards", "cause"),
    [
        ("cuda", 0, "sees no cuda device"),
        ("cuda", 1, "each rank needs a card of its own, and torch sees only 1"),
        ("ascend", 0, "torch_npu does not load"),
    ],
)
def test_a_card_that_torch_does_not_see_is_an_error(wanted, cards, cause, monkeypatch):
    monkeypatch.setenv("PINBOOK_DEVICE", wanted)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cards > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: cards)
    monkeypatch.setitem(sys.modules, "torch_npu", None)
    with pytest.raises(InputError, match=f"no {wanted} device can be used: .*{cause}"):
        find_device(1)


def test_a_card_that_is_too_old_for_this_torch_is_named(monkeypatch):
    monkeypatch.setenv("PINBOOK_DEVICE", "cuda")
    answers = {"is_available": True, "device_count": 1, "get_device_name": "V100"}
    answers |= {"get_device_capability": (7, 0), "get_arch_list": ["sm_100", "sm_75"]}
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    with pytest.raises(InputError, match=r"V100 has compute capability 7\.0, .* needs 7\.5"):
        find_device()
