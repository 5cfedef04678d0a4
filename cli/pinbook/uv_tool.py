"""uv on the host, and the settings in pip's files, which uv and a build do not read."""

import ast
import os
import subprocess
import sys
from functools import cache

# Not extra-index-url: pip passes over one that is dead, and uv would stop.
ADOPTED = {"index-url": "PIP_INDEX_URL", "trusted-host": "PIP_TRUSTED_HOST", "cert": "PIP_CERT"}


@cache
def find_uv() -> str:
    from uv import find_uv_bin

    adopt_pip_config()
    os.environ["UV_PYTHON_DOWNLOADS"] = "never"  # Those would be pinned by nothing.
    return find_uv_bin()


@cache
def adopt_pip_config() -> None:
    """Put what `pip install` would take from its files into the environment."""
    command = [sys.executable, "-I", "-m", "pip", "config", "list"]
    listing = subprocess.run(command, capture_output=True, text=True).stdout
    settings = dict(line.split("=", 1) for line in listing.splitlines() if "=" in line)
    for key, name in ADOPTED.items():
        if value := settings.get(f"install.{key}") or settings.get(f"global.{key}"):
            os.environ.setdefault(name, ast.literal_eval(value).strip().replace("\n", " "))
