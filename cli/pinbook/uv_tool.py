"""uv on the host."""

import os
import subprocess
import sys
from functools import cache


@cache
def find_uv() -> str:
    """uv's program. Also takes over the mirror from pip's files, which uv does not read."""
    from uv import find_uv_bin

    adopt_pip_config()
    # An interpreter that is already there beats one that must be downloaded.
    os.environ.setdefault("UV_PYTHON_PREFERENCE", "system")
    return find_uv_bin()


@cache
def adopt_pip_config() -> None:
    """Make `pip config set global.index-url ...` count as PIP_INDEX_URL does."""
    listing = subprocess.run(
        [sys.executable, "-I", "-m", "pip", "config", "list"], capture_output=True, text=True
    )
    for line in listing.stdout.splitlines():
        key, _, value = line.partition("=")
        if key in ("global.index-url", "global.trusted-host"):
            name = "PIP_" + key.removeprefix("global.").upper().replace("-", "_")
            os.environ.setdefault(name, value.strip("'").replace("\\n", " ").strip())
