"""Several ranks under torchrun. On the CPU they talk through gloo."""

import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace

import psutil
import pytest
import torch
from graph_helpers import in_memory, split_of, varied_graphs, write
from safetensors.torch import load_file
from torch_geometric.data import Data

import pyg_inmemory
from pinbook_shared.devices import card_count
from pinbook_shared.run import read_record
from pinbook_shared.team import Team
from pyg_inmemory import Settings
from pyg_inmemory.hardware import Hardware

SMALL = Settings(epochs=4, batch_size=4, hidden=16, compare_loaders=False)
PATIENCE = 600


@pytest.fixture(scope="module")
def graphs():
    return varied_graphs(71)


def weights(run):
    return load_file(run / "model" / "weights.safetensors")


@pytest.mark.parametrize("ranks", [1, 2, 3])
@pytest.mark.parametrize("count", [2, 12, 13, 17])
def test_the_ranks_share_out_the_steps_of_one_larger_batch(ranks, count):
    dataset = in_memory([Data(x=torch.ones(1, 1), y=torch.tensor([n])) for n in range(count)])

    def steps(batch_size, team):
        torch.manual_seed(0)
        feed = Hardware(Settings(batch_size=batch_size), team=team).feed(
            dataset, dataset.y, shuffle=True
        )
        return [(batch.y.double(), share) for batch, share in feed], torch.rand(()).item()

    own_steps, next_random = zip(
        *(steps(2, Team(rank=rank, size=ranks)) for rank in range(ranks)), strict=True
    )
    for (whole, _), *parts in zip(steps(2 * ranks, Team())[0], *own_steps, strict=True):
        counted = torch.cat([numbers[: share.graphs] for numbers, share in parts])
        assert sorted(counted.tolist()) == sorted(whole.tolist())
        mean = sum(numbers.mean() * share.weight for numbers, share in parts) / ranks
        torch.testing.assert_close(mean, whole.mean())
    assert len(set(next_random)) == ranks, "each rank should have its own dropout"


@pytest.mark.parametrize("where", ["cpu", pytest.param("cards", marks=pytest.mark.needs_device)])
def test_two_ranks_end_like_one_at_twice_the_batch(where, graphs, tmp_path, monkeypatch):
    if where == "cards" and card_count() < 2:
        pytest.skip("there is only one card")
    monkeypatch.setenv("PINBOOK_CACHE", str(tmp_path / "cache"))
    data, settings = write(tmp_path / "data", *graphs), replace(SMALL, dropout=0, batch_norm=False)
    two = pyg_inmemory.run(settings, tmp_path / "two", data=data, nproc=2)
    assert len(list((tmp_path / "cache").rglob("graphs-*"))) == 1, "built once, for both ranks"
    one = pyg_inmemory.run(replace(settings, batch_size=8), tmp_path / "one", data=data)

    assert two.data["train"] % 8 == 1, "the last step should leave one rank without a graph"
    assert two.data["test"] % 2 == 1
    tolerance = 1e-5 if where == "cpu" else 1e-3
    assert two.metrics == pytest.approx(one.metrics, abs=tolerance)
    both = weights(tmp_path / "two"), weights(tmp_path / "one")
    torch.testing.assert_close(*both, rtol=0, atol=tolerance)


def rank_process(parent, rank):
    for child in psutil.Process(parent.pid).children(recursive=True):
        with suppress(psutil.Error):
            if child.environ().get("RANK") == str(rank):
                return child
    raise AssertionError(f"rank {rank} is not running")


def test_a_rank_that_dies_ends_the_run_which_then_resumes_exactly(graphs, tmp_path):
    data, run = write(tmp_path / "data", *graphs), tmp_path / "run"
    settings = replace(SMALL, epochs=30)
    command = [sys.executable, "-m", "pinbook_shared.run", "pyg_inmemory", "run", "--nproc=2"]
    command += [f"--data={data}", f"--out={run}"]
    for name in ("epochs", "batch_size", "hidden", "compare_loaders"):
        command.append(f"--set={name}={getattr(settings, name)}")
    process = subprocess.Popen(command)
    try:
        deadline = time.monotonic() + PATIENCE
        while not any(run.glob("checkpoints/step-*")):
            assert process.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.01)
        first, second = (rank_process(process, rank) for rank in (0, 1))
        second.kill()
        assert process.wait(PATIENCE) == 1
    finally:
        process.kill()
    assert not first.is_running() or first.status() == psutil.STATUS_ZOMBIE
    assert read_record(run).status == "crashed"
    assert "rank 1" in read_record(run).error

    resumed = pyg_inmemory.run(settings, run, data=data, nproc=2, resume=True)
    whole = pyg_inmemory.run(settings, tmp_path / "whole", data=data, nproc=2)
    assert (resumed.weights, resumed.metrics) == (whole.weights, whole.metrics)

    # Each rank had its own batch statistics. What both scored must be the model that was saved.
    test = split_of(data)[0].test
    alone = pyg_inmemory.evaluate(
        run, write(tmp_path / "test", *(graphs[n] for n in test.indices()))
    )
    for name in ("test_accuracy", "test_loss"):
        assert alone[name] == pytest.approx(whole.metrics[name], rel=1e-5)
