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
from urllib.parse import unquote, urlsplit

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
    offline = _is_offline()
    locations = [own] if own else []
    for package, page in wheel_pages.items():
        is_held = "://" in own or (own and any(Path(own).glob(f"{package.replace('-', '_')}-*")))
        if not (is_held or offline):
            locations.append(page)
    return [f"--find-links={location}" for location in locations] + ["--no-index"] * offline


def wheel_file(url: str) -> str:
    return unquote(urlsplit(url).path.rpartition("/")[2])


def wheel_name(url: str) -> str:
    return wheel_file(url).partition("-")[0].replace("_", "-").lower()


def install(
    uv: str,
    lock: Path,
    venv: Path,
    *,
    python: str,
    build_lock: Path,
    recipe_venv: Path | None,
    bytecode: bool = True,
) -> None:
    """The copy of the lock is written last, so a venv that has one is complete."""
    header = read_header(lock)
    shutil.rmtree(venv, ignore_errors=True)
    _call(
        [uv, "venv", "--quiet", "--no-project", "--python", python, str(venv)],
        f"no venv could be made with {python}",
    )
    site_packages = _site_packages(venv, header["python"])
    sync(uv, lock, build_lock, "--python", str(venv), *["--compile-bytecode"] * bytecode)
    prune(header, site_packages)
    link_libraries(header, site_packages, venv / "lib")
    if header.get("extends") and recipe_venv:
        inherited = str(_site_packages(recipe_venv, header["python"]))
        (site_packages / "recipe.pth").write_text(f"import site; site.addsitedir({inherited!a})\n")
    shutil.copyfile(lock, venv / INSTALLED_LOCK)


def sync(uv: str, lock: Path, build_lock: Path, *options: str) -> None:
    """Make the environment that `options` name hold exactly the lock's packages."""
    header = read_header(lock)
    failure = (
        "the packages could not be installed. If the index cannot be reached, see docs/mirrors.md"
    )
    common = ["--quiet", "--no-config", *options]
    command = [uv, "pip", "sync", *common, "--require-hashes", "--allow-empty-requirements"]
    # uv splits this path at spaces, so it gets it as an address.
    command += ["--require-build-hashes", "--build-constraints", build_lock.as_uri()]
    _call([*command, *wheel_options(header.get("wheel_pages", {})), str(lock)], failure)
    for wheel in header.get("wheels", []):
        _install_wheel([uv, "pip", "install", *common, "--no-deps"], wheel["url"], wheel["sha256"])


def _install_wheel(command: list[str], url: str, sha256: str | None) -> None:
    """From PIP_FIND_LINKS if that has it, else from its maker's address."""

    def attempt(requirement: str, *options: str) -> None:
        with tempfile.NamedTemporaryFile("w", suffix=".txt") as file:
            file.write(f"{requirement} --hash=sha256:{sha256}" if sha256 else requirement)
            file.flush()
            failure = f"{url} could not be installed. PIP_FIND_LINKS may name a place that has it"
            _call([*command, *options, "-r", file.name], failure)

    if sha256:
        command = [*command, "--require-hashes"]
    if os.environ.get("PIP_FIND_LINKS") or _is_offline():
        release = f"{wheel_name(url)}==={wheel_file(url).split('-')[1]}"
        try:
            attempt(release, *sorted({"--no-index", *wheel_options({})}))
            return
        except InstallError:
            if _is_offline():
                raise
    attempt(f"{wheel_name(url)} @ {url}")


def _is_offline() -> bool:
    return os.environ.get("PIP_NO_INDEX", "").lower() in ("1", "true", "yes", "on")


def prune(header: Mapping[str, Any], site_packages: Path) -> None:
    for pattern in header.get("prune", []):
        for path in _matches(site_packages, pattern):
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def link_libraries(header: Mapping[str, Any], site_packages: Path, library_path: Path) -> None:
    """Put the libraries that wheels carry where the loader looks."""
    links = {
        library.name: library
        for pattern in header.get("library_folders", [])
        for library in _matches(site_packages, f"{pattern}/*.so*")
    }
    for name, pattern in header.get("libraries", {}).items():
        links[name] = _matches(site_packages, pattern)[0]
    for name, library in links.items():
        (library_path / name).unlink(missing_ok=True)
        (library_path / name).symlink_to(library)


def _call(command: list[str], failure: str) -> None:
    ran = subprocess.run(
        command, env=uv_environment(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if ran.returncode:
        raise InstallError(f"{failure}\n{ran.stdout.strip()}")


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
            [*pip, "--require-hashes", "--target", tools, "-r", str(build / "uv.txt")],
            "uv could not be installed. If the index cannot be reached, see docs/mirrors.md",
        )
        install(
            str(Path(tools, "bin", "uv")),
            build / "lock.txt",
            venv,
            python=os.environ.get("PINBOOK_INSTALL_FOR", sys.executable),
            build_lock=build / "build.txt",
            recipe_venv=recipe_venv,
            bytecode=False,  # uv's would differ from build to build.
        )


if __name__ == "__main__":
    try:
        install_in_image(*map(Path, sys.argv[1:]))
    except InstallError as error:
        sys.exit(f"Error: {error}")
