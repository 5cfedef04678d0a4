"""The Pythons of the venv runtime: conda-forge's builds, pinned by hash and kept in the cache.

Each comes with the C libraries that it and wheels expect, and finds them before the host's.
"""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from install import INSTALLED_LOCK, InstallError
from pinbook_shared.console import note
from pinbook_shared.errors import InputError
from pinbook_shared.files import PARTIAL_SUFFIX, cache_dir, discard, sha256_file

from .project import COMMAND_LOCK, host_platform
from .uv_tool import find_uv

LIBRARIES = ["libgomp", "libstdcxx"]
MINORS = {"amd64": range(6, 15), "arm64": range(9, 15)}


def pinned_versions(platform: str) -> list[str]:
    return [f"3.{minor}" for minor in MINORS[platform]]


def python_lock(version: str, platform: str | None = None) -> Path:
    ending = ".txt" if (platform := platform or host_platform()) == "amd64" else f".{platform}.txt"
    return COMMAND_LOCK.parent / "python" / f"{version}{ending}"


def is_pinned(version: str) -> bool:
    return sys.platform == "linux" and python_lock(version).exists()


def advice(version: str) -> str:
    if is_pinned(version):
        return "Set CONDA_CHANNEL_ALIAS to a mirror of conda's channels: see docs/mirrors.md"
    return f"Install Python {version}, so that python{version} is on PATH"


def pinned_files(version: str) -> dict[str, str]:
    """Each package's checksum, by its path in the channel."""
    if not is_pinned(version):
        raise InputError("pinbook has none for this kind of machine")
    lines = python_lock(version).read_text().splitlines()
    return dict(line.split() for line in lines if not line.startswith("#"))


def python_folder(version: str) -> Path:
    """Beside the venvs, and by its real path, since they link to it."""
    return (
        cache_dir("venvs").resolve() / f"python-{version}-{sha256_file(python_lock(version))[:12]}"
    )


def is_installed(version: str) -> bool:
    return is_pinned(version) and (python_folder(version) / INSTALLED_LOCK).exists()


def fetch_packages(version: str) -> list[Path]:
    from pinbook_shared.data import fetch

    from .channel import channel_address

    pins = pinned_files(version)
    channel = channel_address()
    return [fetch(f"{channel}/{path}", sha256, quiet=True) for path, sha256 in pins.items()]


@cache
def find_python(version: str) -> str:
    """The pinned interpreter, installed if need be. Where it cannot be had, the machine's own."""
    try:
        if not is_installed(version):
            note(f"Getting Python {version}")
            _install(version, fetch_packages(version))
    except InputError as error:
        cause = str(error).partition(". Get the file")[0]
        if python := hosts_python(version):
            note(f"Taking {python}, since the pinned Python cannot be had: {cause}.")
            return python
        raise InstallError(f"Python {version} cannot be had: {cause}. {advice(version)}") from None
    return str(python_folder(version) / "bin" / "python")


def hosts_python(version: str) -> str | None:
    command = [find_uv(), "python", "find", "--no-project", "--system", version]
    found = subprocess.run(command, capture_output=True, text=True)
    return None if found.returncode else found.stdout.strip()


def _install(version: str, packages: Sequence[Path]) -> None:
    """The copy of the lock is written last, so a folder that has one is complete."""
    from filelock import FileLock

    from .channel import unpack_packages

    folder = python_folder(version)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not is_installed(version):
            discard(folder)
            with tempfile.TemporaryDirectory(PARTIAL_SUFFIX, ".", folder.parent) as scratch:
                unpack_packages(packages, folder, Path(scratch))
            (folder / INSTALLED_LOCK).write_bytes(python_lock(version).read_bytes())
