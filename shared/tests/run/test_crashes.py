"""The toy, at many more kill points than a real recipe has time for, and on a full disk."""

import os
import pty
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from pinbook_shared.errors import InputError
from pinbook_shared.run import Recipe, read_record

ROOT = Path(__file__).parents[3]
ON_A_SMALL_DISK = 'mount -t tmpfs -o size=1m none "$0" && exec "$@" --small-disk "$0"'


@pytest.fixture
def variables(toy):
    sources = [os.environ["PYTHONPATH"], ROOT / "tests" / "toy-mean" / "src"]
    return {**os.environ, "PYTHONPATH": ":".join(map(str, sources)), "PINBOOK_RECIPE": "toy-mean"}


def test_no_blow_changes_the_result(variables, tmp_path):
    command = [sys.executable, ROOT / "tests" / "contract" / "kill_points.py", "--count=12"]
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c", ON_A_SMALL_DISK, tmp_path]
    if subprocess.run([*private, "sh", "-c", ":"], capture_output=True).returncode:
        pytest.skip("a tmpfs cannot be mounted here")
    result = subprocess.run([*private, *command], env=variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    for blow in ("SIGKILL", "Ctrl-C", "full disk"):
        assert f"{blow}, checkpoint" in result.stdout
    for phase in ("start-up", "training", "final"):
        assert f", {phase}" in result.stdout


@pytest.mark.parametrize("resume", [[], ["--resume", "--profile=quick"]])
def test_of_runs_started_together_on_one_folder_only_one_writes(variables, resume):
    command = [sys.executable, "-m", "pinbook_shared.run", "toy_mean", "run", "--out=run", *resume]
    runs = [subprocess.Popen([*command, f"--seed={seed}"], env=variables) for seed in range(3)]
    assert sorted(run.wait() for run in runs) == [0, 2, 2]
    assert len(Path("run/metrics.jsonl").read_text().splitlines()) == 100


@pytest.mark.parametrize("blow", ["SIGTERM", "SIGHUP", "a closed terminal"])
def test_a_run_that_is_told_to_stop_records_that(variables, blow):
    del variables["DISABLE_PLOT"]
    command = [sys.executable, "-m", "pinbook_shared.run", "toy_mean", "run", "--out=run"]
    window, terminal = pty.openpty()
    process = subprocess.Popen(
        ["setsid", "--ctty", *command, "--set=steps=100000", "--set=pause=0.02"],
        env=variables,
        **dict.fromkeys(["stdin", "stdout", "stderr"], terminal),
    )
    os.close(terminal)
    while not list(Path().glob("run/checkpoints/step-*")):
        assert process.poll() is None
        time.sleep(0.05)
    if blow.startswith("SIG"):
        process.send_signal(getattr(signal, blow))
        with suppress(OSError):  # Until the process lets go of the terminal.
            while os.read(window, 1 << 16):
                pass
    os.close(window)
    process.wait(60)
    assert read_record(Path("run")).status == "interrupted"


def test_a_recipes_other_outputs_replace_nothing(toy):
    recipe = Recipe("toy_mean", toy.Settings, outputs=["sheet.png"])
    Path("sheet.png").write_text("precious")
    with pytest.raises(InputError, match=r"would overwrite .*sheet\.png"):
        recipe.run(workdir=".")
    assert Path("sheet.png").read_text() == "precious"
