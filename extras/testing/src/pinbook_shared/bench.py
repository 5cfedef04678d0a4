"""For the recipes' benchmarks: time a whole process, and print a table."""

import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

# A process's peak memory starts at its parent's. So the command's parent is this small program,
# not the benchmark, which may hold a whole data set.
_STOPWATCH = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call(sys.argv[2:])
seconds = time.perf_counter() - started
with open(sys.argv[1], "w") as report:
    print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=report)
sys.exit(status if status >= 0 else 128 - status)
"""


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int
    """Peak resident memory of the largest process: the command or one that it waited for."""
    stdout: str


def measure(command: Sequence[str | Path]) -> Measurement:
    """Run a command to its end. Its stderr is shown only if it fails, which raises."""
    with tempfile.TemporaryDirectory() as scratch:
        report, stdout, stderr = (Path(scratch, name) for name in ("report", "stdout", "stderr"))
        with stdout.open("wb") as out, stderr.open("wb") as errors:
            stopwatch = [sys.executable, "-I", "-S", "-c", _STOPWATCH, str(report)]
            status = subprocess.call([*stopwatch, *command], stdout=out, stderr=errors)
        if status:
            sys.stderr.write(stderr.read_text("utf-8", errors="replace"))
            raise subprocess.CalledProcessError(status, command)
        seconds, peak = report.read_text().split()
        unit = 1 if sys.platform == "darwin" else 1024
        return Measurement(float(seconds), int(peak) * unit, stdout.read_bytes().decode())


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(map(str, cells))} |\n" for cells in lines)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"{title}\n\n{markdown_table(header, rows)}", flush=True)
