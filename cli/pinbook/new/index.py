"""What the package index holds of a package: its releases, their days and their Pythons."""

import gzip
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from install import InstallError, uv_environment

from ..locks import COMPILED
from ..project import MACHINES, wanted_platform
from ..uv_tool import adopt_pip_config
from .dating import PYTHONS

AS_JSON = "application/vnd.pypi.simple.v1+json"
TIMEOUT_SECONDS = 60
WHEEL = re.compile(r"[^-]+-([^-]+)(?:-\d[^-]*)?-([^-]+)-([^-]+)-([^-]+)\.whl")
SOURCE = re.compile(r".+?-(\d[^-]*)\.(?:tar\.gz|zip)")
# A zip file lists its members at its end.
LISTING_BYTES = 4_000_000


@dataclass(frozen=True)
class Release:
    """One file of a release."""

    version: Version
    day: date
    pythons: frozenset[str]
    size: int = 0
    is_yanked: bool = False
    is_wheel: bool = True
    address: str = ""
    """Empty for a build of conda-forge's."""

    @property
    def series(self) -> tuple[int, ...]:
        return self.version.release[:2]


@cache
def releases_of(package: str, *, previews: bool = False) -> list[Release]:
    """The files that this platform can use, by version and then by day."""
    if not previews:
        return [x for x in releases_of(package, previews=True) if not x.version.is_prerelease]

    from pip._internal.models.index import PyPI

    adopt_pip_config()
    index = uv_environment().get("UV_DEFAULT_INDEX") or PyPI.simple_url
    if not index.startswith("http"):
        return []
    answer = _get(f"{index.rstrip('/')}/{package}/", {"Accept": AS_JSON})
    if not answer.ok or "json" not in answer.headers.get("Content-Type", ""):
        return []  # uv will say why.
    files = (_release(package, file, answer.url) for file in answer.json()["files"])
    return sorted(filter(None, files), key=lambda release: (release.version, release.day))


def day_of(package: str, version: Version, default: date) -> date:
    """When its first file came out."""
    return min((x.day for x in releases_of(package) if x.version == version), default=default)


def holds_module(release: Release, module: str) -> bool:
    """By the names of its files. None of its code runs."""
    if release.address.partition("#")[0].endswith(".tar.gz"):
        if release.size > 5 * LISTING_BYTES:
            return False
        names = gzip.decompress(_get(release.address, {}).content)
    else:
        start = max(0, release.size - LISTING_BYTES)
        names = _get(release.address, {"Range": f"bytes={start}-"}).content
    place = r"(?<![a-z_]/)" if release.is_wheel else r"\d/(?:src/|python/)?"
    ending = r"(?:/__init__\.py|\.py|\.[\w.-]*so)"
    return bool(re.search(f"{place}{re.escape(module)}{ending}".encode(), names))


def _get(address: str, headers: dict[str, str]) -> requests.Response:
    host = urlsplit(address).hostname
    trusted = [name.partition(":")[0] for name in os.environ.get("PIP_TRUSTED_HOST", "").split()]
    verify = host not in trusted and (uv_environment().get("SSL_CERT_FILE") or True)
    try:
        return requests.get(address, headers=headers, timeout=TIMEOUT_SECONDS, verify=verify)
    except requests.RequestException as error:  # Its text may hold a password.
        raise InstallError(
            f"the package index at {host} does not answer ({type(error).__name__}). "
            "See docs/mirrors.md"
        ) from None


def _release(package: str, file: dict[str, Any], page: str) -> Release | None:
    wheel = WHEEL.fullmatch(file["filename"])
    found = wheel or (package not in COMPILED and SOURCE.fullmatch(file["filename"]))
    if not found or not file.get("upload-time"):
        return None
    if wheel and wheel[4] != "any" and not re.search(_platform_tag(), wheel[4]):
        return None
    tags = (wheel[2], wheel[3]) if wheel else ("py3", "none")
    try:
        version = Version(found[1])
    except InvalidVersion:
        return None
    pythons = _pythons(*tags, file.get("requires-python") or "")
    if not pythons:
        return None
    day = date.fromisoformat(file["upload-time"][:10])
    size, is_yanked = file.get("size") or 0, bool(file.get("yanked"))
    return Release(version, day, pythons, size, is_yanked, bool(wheel), urljoin(page, file["url"]))


@cache
def _platform_tag() -> str:
    return rf"manylinux\w*_{MACHINES[wanted_platform()]}"


@cache
def _pythons(tag: str, abi: str, requires: str) -> frozenset[str]:
    minors = [int(minor) for minor in re.findall(r"[cp][py]3(\d+)", tag)]
    pythons = list(PYTHONS) if "py3" in tag.split(".") else []
    if minors and (abi == "abi3" or tag.startswith("py")):
        pythons = [name for name in PYTHONS if Version(name).minor >= min(minors)]
    elif minors and not abi.endswith("t"):
        pythons = [name for name in PYTHONS if Version(name).minor in minors]
    with suppress(InvalidSpecifier):
        pythons = [name for name in pythons if f"{name}.99" in SpecifierSet(requires)]
    return frozenset(pythons)
