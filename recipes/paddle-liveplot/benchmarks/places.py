"""Run a job in a pipe, on a real terminal or in a real kernel, and note when frames arrive."""

import json
import os
import pty
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Frames = list[tuple[float, int]]
"""When each frame arrived, and the last step that it shows."""

Place = Callable[[str], Iterator[tuple[float, int]]]


@dataclass(frozen=True)
class Outcome:
    result: Any
    frames: Frames


def run(place: Place, job: str, *arguments: object) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "result.json")
        code = (
            f"import json, pathlib, sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\n"
            "import jobs\n"
            f"pathlib.Path({str(result)!r}).write_text(json.dumps(jobs.{job}(*{arguments!r})))"
        )
        frames = list(place(code))
        return Outcome(json.loads(result.read_text()), frames)


def pipe(code: str) -> Iterator[tuple[float, int]]:
    subprocess.run([sys.executable, "-c", code], stdout=subprocess.DEVNULL, check=True)
    yield from ()


def terminal(code: str) -> Iterator[tuple[float, int]]:
    master, slave = pty.openpty()
    environment = {**os.environ, "TERM": "xterm-256color", "PYTHONUTF8": "1"}
    process = subprocess.Popen(
        [sys.executable, "-c", code], stdout=slave, stderr=slave, env=environment
    )
    os.close(slave)
    output = b""
    with suppress(OSError):  # How Linux says that the other side has closed.
        while data := os.read(master, 1 << 16):
            output += data
            # The step axis ends with the last step.
            *frames, output = re.split(rb"\xe2\x94\x80 (\d+)[\x1b\r]", output)
            yield from ((time.monotonic(), int(step)) for step in frames[1::2])
    os.close(master)
    if process.wait():
        raise RuntimeError(output.decode(errors="replace"))


def notebook(code: str) -> Iterator[tuple[float, int]]:
    from jupyter_client.manager import start_new_kernel

    frames = []

    def receive(message: dict[str, Any]) -> None:
        data = message["content"].get("data", {})
        if "image/png" in data and (step := re.match(r"step (\d+):", data["text/plain"])):
            frames.append((time.monotonic(), int(step[1])))

    manager, client = start_new_kernel(stderr=subprocess.DEVNULL)
    try:
        reply = client.execute_interactive(code, output_hook=receive, allow_stdin=False)["content"]
    finally:
        client.stop_channels()
        manager.shutdown_kernel()
    if reply["status"] != "ok":
        raise RuntimeError("\n".join(reply["traceback"]))
    yield from frames
