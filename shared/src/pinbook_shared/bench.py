"""For the recipes' benchmarks: time a whole process, and print a table."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int
    """Peak resident memory of the largest process: the command or one that it waited for."""
    stdout: str


def measure(command: Sequence[str | Path]) -> Measurement:
    """Run a command to its end. Its stderr is shown only if it fails, which raises."""
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=stdout, stderr=stderr)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            stderr.seek(0)
            sys.stderr.buffer.write(stderr.read())
            raise subprocess.CalledProcessError(process.returncode, command)
        stdout.seek(0)
        unit = 1 if sys.platform == "darwin" else 1024
        return Measurement(seconds, usage.ru_maxrss * unit, stdout.read().decode())


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(map(str, cells))} |\n" for cells in lines)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"{title}\n\n{markdown_table(header, rows)}", flush=True)
