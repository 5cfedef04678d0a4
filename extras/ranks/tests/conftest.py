"""The toy recipe with a mode for several ranks, each of which leaves a note of what it saw."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
SCHEDULER = "import signal\n\ndef schedule():\n    signal.pause()\n"
WITNESS = """
import json, os
from pinbook_shared.files import atomic
from pinbook_shared.run.identity import usable_cores
from pathlib import Path

alone = train

def train(settings, run):
    seen = {"pid": os.getpid(), "launcher": os.getppid(), "cores": usable_cores()}
    seen |= vars(run.ranks) | {"resumes": bool(run.checkpoints.latest())}
    seen["folder"] = str(run.folder.resolve())
    with atomic(Path(f"seen-{run.ranks.rank}.json")) as file:
        file.write_text(json.dumps(seen))
    (run.folder / f"by-{run.ranks.rank}").touch()
    if os.environ.get("FAILING_RANK") == str(run.ranks.rank):
        raise ZeroDivisionError("only here")
    return alone(settings, run)
"""


class Cluster:
    def __init__(self, variables):
        self.variables = variables
        self.processes = []

    def start(self, *arguments, stderr=subprocess.PIPE, **variables):
        command = [sys.executable, "-m", "pinbook_shared.run", "toy_mean", "run"]
        process = subprocess.Popen(
            [*command, *map(str, arguments)],
            env={**self.variables, **variables},
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self.processes.append(process)
        return process

    def two_hosts(self, *both, second=()):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.address = free.getsockname()
        common = ["--nnodes=2", f"--master-addr=127.0.0.1:{self.address[1]}", *both]
        return [
            self.start("--node-rank=0", "--out=run", *common),
            self.start("--node-rank=1", "--out=other", *common, *second),
        ]

    def end(self, process, status):
        stdout, stderr = process.communicate(timeout=120)
        assert process.returncode == status, stderr
        return stdout + stderr

    def wait_until(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def wait_for_training(self, size):
        self.wait_until(lambda: len(list(Path().glob("seen-*"))) == size)
        self.wait_until(lambda: list(Path("run").glob("checkpoints/step-*")))

    def seen(self, rank):
        return json.loads(Path(f"seen-{rank}.json").read_text())

    def alive(self):
        """Every process that has inherited this test's temporary folder."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            try:
                if f"={self.variables['TMPDIR']}".encode() in (process / "environ").read_bytes():
                    found.append(int(process.name))
            except OSError:
                continue
        return found


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    if sys.platform != "linux":
        pytest.skip("several ranks need Linux")
    toy = shutil.copytree(ROOT / "tests" / "toy-mean", tmp_path / "toy")
    (toy / "recipe.toml").write_text('launcher = "msrun"\n' + (toy / "recipe.toml").read_text())
    (toy / "src/toy_mean/ranks.py").write_text(SCHEDULER)
    with (toy / "src/toy_mean/training.py").open("a") as training:
        training.write(WITNESS)
    launcher = toy / "msrun"
    launcher.write_text(f"#!{sys.executable}\n{Path(__file__).with_name('msrun.py').read_text()}")
    launcher.chmod(0o755)
    # Longer than a socket's path may be.
    temporary = tmp_path / ("temporary, 临时 " * 6)
    temporary.mkdir()
    monkeypatch.chdir(tmp_path)
    cluster = Cluster(
        {
            **os.environ,
            "PATH": f"{toy}:{os.environ['PATH']}",
            "PYTHONPATH": f"{os.environ['PYTHONPATH']}:{toy / 'src'}",
            "DISABLE_PLOT": "1",
            "PINBOOK_CACHE": str(tmp_path / "cache"),
            "TMPDIR": str(temporary),
        }
    )
    yield cluster
    for process in cluster.processes:
        process.kill()
        process.communicate()
    cluster.wait_until(lambda: not cluster.alive())
