"""Run a script as `python FILE` would."""

import codecs
import os
import select
import subprocess
from pathlib import Path

from .environment import script_python
from .transcript import Transcript


def ending_group(group: int) -> "subprocess.Popen[bytes]":
    """Kills a process group when its `with` block ends, or as soon as this process is killed."""
    command = ["sh", "-c", f"read -r _; kill -KILL -{group} 2>/dev/null"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)


def run_script(
    file: Path, arguments: list[str], variables: dict[str, str], transcript: Transcript
) -> str | None:
    """Returns how it failed, if it did."""
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    with (
        subprocess.Popen(
            [script_python(), "--", file.name, *arguments],
            cwd=file.parent,
            env={**variables, "MPLBACKEND": "Agg"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as process,
        ending_group(process.pid),
    ):
        assert process.stdout
        # Not until the pipe closes: a server that the script left behind would hold it open.
        while True:
            had_ended = process.poll() is not None
            if select.select([process.stdout], [], [], 0.2)[0]:
                if not (block := os.read(process.stdout.fileno(), 1 << 16)):
                    break
                transcript.write(decoder.decode(block))
            elif had_ended:
                break
        status = process.wait()
    if status < 0:
        return f"was killed by signal {-status}"
    return f"ended with status {status}" if status else None
