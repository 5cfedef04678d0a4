"""Two hosts, played by two containers of pyg-inmemory's image that meet on loopback."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from pinbook.project import ROOT
from pinbook_shared.run import read_record

SETTINGS = ["epochs=1", "hidden=16", "dropout=0", "batch_norm=false", "compare_loaders=false"]
COMPARE = """
import json
from safetensors.numpy import load_file
two, one = (load_file(f"{run}/model/weights.safetensors") for run in ("two", "one"))
print(json.dumps({name: float(abs(two[name] - one[name]).max()) for name in one}))
"""


@pytest.fixture
def pinbook(docker):
    started = []

    def start(command, *arguments):
        words = [sys.executable, ROOT / "pinbook", command, "pyg-inmemory", "--runtime=docker"]
        started.append(subprocess.Popen([*words, *arguments], stdout=subprocess.PIPE))
        return started[-1]

    yield start
    for process in started:
        process.terminate()
        process.communicate()


def test_two_containers_end_like_one_rank_at_twice_the_batch(pinbook):
    settings = [f"--set={setting}" for setting in SETTINGS]
    assert pinbook("run", *settings, "--set=batch_size=128", "--out=one").wait() == 0
    with socket.create_server(("127.0.0.1", 0)) as free:
        settings += ["--nnodes=2", f"--master-addr=127.0.0.1:{free.getsockname()[1]}"]

    hosts = [
        pinbook("run", *settings, "--set=batch_size=64", "--out=two", f"--node-rank={number}")
        for number in (0, 1)
    ]

    assert [host.wait(900) for host in hosts] == [0, 0]
    two, one = read_record(Path("two")), read_record(Path("one"))
    assert (two.ranks, two.hosts, two.runtime) == (2, 2, "docker")
    assert two.metrics == pytest.approx(one.metrics, abs=1e-4)
    gaps = json.loads(pinbook("exec", "--", "python", "-c", COMPARE).stdout.read())
    print(f"The largest difference in a weight is {max(gaps.values()):.1e}.")
    assert max(gaps.values()) < 1e-4
