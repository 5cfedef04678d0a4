"""Install a lock into a new venv, for both runtimes.

The Dockerfile runs this file alone, so it uses only the standard library.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

HEADER_PREFIX = "# pinbook: "
INSTALLED_LOCK = "pinbook.lock"
UV_NAMES = {
    "PIP_INDEX_URL": "UV_DEFAULT_INDEX",
    "PIP_EXTRA_INDEX_URL": "UV_INDEX",
    "PIP_TRUSTED_HOST": "UV_INSECURE_HOST",
    "PIP_CERT": "SSL_CERT_FILE",
}


class InstallError(RuntimeError):
    pass


def read_header(lock: Path) -> dict[str, Any]:
    """A lock's own instructions: its Python, what to prune, which libraries to link."""
    for line in lock.read_text().splitlines():
        if line.startswith(HEADER_PREFIX):
            return json.loads(line.removeprefix(HEADER_PREFIX))
    return {}


def uv_environment() -> dict[str, str]:
    """The environment, with pip's settings repeated under the names that uv reads."""
    translated = {uv: os.environ[pip] for pip, uv in UV_NAMES.items() if os.environ.get(pip)}
    defaults = {"UV_HTTP_TIMEOUT": "180", "UV_NO_INSTALLER_METADATA": "1"}
    if "PIP_EXTRA_INDEX_URL" in os.environ:
        # As pip does. Hashes, not the order of indexes, decide what is installed.
        defaults["UV_INDEX_STRATEGY"] = "unsafe-first-match"
    return {**defaults, **translated, **os.environ}


def wheel_options(wheel_pages: Mapping[str, str]) -> list[str]:
    """Where to look beside the index. A wheel in PIP_FIND_LINKS stands in for its maker's page."""
    own = os.environ.get("PIP_FIND_LINKS", "").removeprefix("file://")
    offline = os.environ.get("PIP_NO_INDEX", "").lower() in ("1", "true", "yes", "on")
    locations = [own] if own else []
    for package, page in wheel_pages.items():
        is_held = "://" in own or (own and any(Path(own).glob(f"{package.replace('-', '_')}-*")))
        if not (is_held or offline):
            locations.append(page)
    return [f"--find-links={location}" for location in locations] + ["--no-index"] * offline


def install(
    uv: str, lock: Path, venv: Path, *, python: str, build_lock: Path, recipe_venv: Path | None
) -> None:
    """The copy of the lock is written last, so a venv that has one is complete."""
    header = read_header(lock)
    shutil.rmtree(venv, ignore_errors=True)
    _call(
        [uv, "venv", "--quiet", "--no-project", "--python", python, str(venv)],
        f"Python {header['python']} is needed and could not be had. Install it and put it on PATH",
    )
    site_packages = _site_packages(venv, header["python"])
    sync = [uv, "pip", "sync", "--quiet", "--no-config", "--python", str(venv)]
    sync += ["--require-hashes", "--compile-bytecode", "--allow-empty-requirements"]
    # uv splits this path at spaces, so it gets it as an address.
    sync += ["--require-build-hashes", "--build-constraints", build_lock.as_uri()]
    _call(
        [*sync, *wheel_options(header.get("wheel_pages", {})), str(lock)],
        "the packages could not be installed. If the index cannot be reached, see docs/mirrors.md",
    )
    for pattern in header.get("prune", []):
        for path in _matches(site_packages, pattern):
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    for name, pattern in header.get("libraries", {}).items():
        (venv / "lib" / name).symlink_to(_matches(site_packages, pattern)[0])
    if header.get("extends") and recipe_venv:
        inherited = str(_site_packages(recipe_venv, header["python"]))
        (site_packages / "recipe.pth").write_text(f"import site; site.addsitedir({inherited!a})\n")
    shutil.copyfile(lock, venv / INSTALLED_LOCK)


def _call(command: list[str], failure: str) -> None:
    if subprocess.call(command, env=uv_environment(), stdout=sys.stderr):
        raise InstallError(failure)


def _site_packages(venv: Path, version: str) -> Path:
    folder = venv / "lib" / f"python{version}" / "site-packages"
    if not folder.is_dir():
        raise InstallError(f"the lock is for Python {version}, and this Python is another")
    return folder


def _matches(site_packages: Path, pattern: str) -> list[Path]:
    found = sorted(site_packages.glob(pattern))
    if not found:
        raise InstallError(f"recipe.toml names {pattern}, which no installed file matches")
    return found


def install_in_image(venv: Path, recipe_venv: Path | None = None) -> None:
    """Take the settings from the Dockerfile's mounts, and leave neither them nor uv behind."""
    build = Path("/build")
    if any((build / "wheels").iterdir()):
        os.environ["PIP_FIND_LINKS"] = str(build / "wheels")
    for secret in Path("/run/secrets").glob("*"):
        if secret.name == "SSL_CERT_FILE":
            os.environ.update(SSL_CERT_FILE=str(secret), PIP_CERT=str(secret))
        else:
            os.environ[secret.name] = secret.read_text().strip()
    os.environ.update(UV_CACHE_DIR=str(build / "cache" / "uv"), UV_LINK_MODE="copy")
    with tempfile.TemporaryDirectory() as tools:
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        pip += ["--root-user-action=ignore", f"--cache-dir={build / 'cache' / 'pip'}"]
        _call(
            [*pip, "--require-hashes", "--target", tools, "-r", str(build / "locks" / "uv.txt")],
            "uv could not be installed. If the index cannot be reached, see docs/mirrors.md",
        )
        install(
            str(Path(tools, "bin", "uv")),
            build / "lock.txt",
            venv,
            python=sys.executable,
            build_lock=build / "locks" / "build.txt",
            recipe_venv=recipe_venv,
        )


if __name__ == "__main__":
    try:
        install_in_image(*map(Path, sys.argv[1:]))
    except InstallError as error:
        sys.exit(f"Error: {error}")
