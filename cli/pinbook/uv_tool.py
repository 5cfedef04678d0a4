"""uv on the host."""

import os
import shlex
import subprocess
import sys
from functools import cache
from pathlib import Path

from install import InstallError


@cache
def find_uv() -> str:
    """uv's program. Also takes over the mirror from pip's files, which uv does not read."""
    from uv import find_uv_bin

    adopt_pip_config()
    os.environ.setdefault("UV_PYTHON_PREFERENCE", "system")
    os.environ.setdefault("UV_PYTHON_DOWNLOADS", "never")
    return find_uv_bin()


@cache
def installed_python(version: str) -> str | None:
    """An interpreter that uv finds, or that pyenv holds without having it on PATH."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    pattern = f"versions/{version}.*/bin/python{version}"
    for request in (version, *(pyenv.glob(pattern) if os.access(pyenv, os.X_OK) else ())):
        command = [find_uv(), "python", "find", "--no-project", "--system", str(request)]
        found = subprocess.run(command, capture_output=True, text=True)
        if found.returncode == 0:
            return found.stdout.strip()
    return None


def install_command(version: str) -> str:
    """By uv's whole path: the command's own uv is not on the user's PATH."""
    return shlex.join([find_uv(), "python", "install", version])


def find_python(version: str) -> str:
    """An interpreter that is already there: one that uv downloads would be pinned by nothing."""
    if python := installed_python(version):
        return python
    raise InstallError(
        f"Python {version} is needed. Install it, for example with `{install_command(version)}` "
        f"or `pyenv install {version}`. A recipe's image has its own"
    )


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
