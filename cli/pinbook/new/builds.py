"""Which build of a framework each variant takes, and how much there is to download."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import cache

import requests
from msgspec import structs
from packaging.version import InvalidVersion, Version

from install import InstallError, wheel_options
from pinbook_shared.manifest import DEFAULT_VARIANT, Script, Variant, tomllib

from .. import locks
from ..channel import builds_of, solved
from ..project import wanted_platform
from .index import Release, releases_of

CUDA = "cuda"
CONDA_NAMES = {"torch": "pytorch"}
# Compiled against torch, so that all must come from one maker.
WITH_TORCH = ("torch", "torchvision", "torchaudio", "torchtext", "torchdata", "dgl", "xformers")
ON_TORCHS_PAGE = WITH_TORCH[:3]
# The same release without its CUDA code.
CPU_PACKAGES = {"tensorflow": "tensorflow-cpu", "xgboost": "xgboost-cpu"}
# From these releases on, an extra brings CUDA's libraries. torch always has them.
CUDA_EXTRAS = {"tensorflow": ("2.16.1", "and-cuda"), "jax": ("0.4.26", "cuda12")}
PAGE_TIMEOUT_SECONDS = 5


def resolved(script: Script, variant: str = DEFAULT_VARIANT) -> dict[str, str]:
    text = locks.resolve(locks.script_inputs(script, _platform(), variant))
    return dict(pin.split("==") for pin in locks.PIN.findall(text))


def with_builds(script: Script, versions: dict[str, str]) -> Script:
    """With the smaller builds that there are for the CPU, and with what a card needs."""
    if wanted_platform() != "amd64":
        return script  # Its wheels are for the CPU as they are.
    builds = dict(script.cpu_builds)
    for name, package in CPU_PACKAGES.items():
        same = (
            [x for x in releases_of(package) if str(x.version) == versions[name]]
            if name in versions
            else []
        )
        day = script.dates.get(name, script.as_of)
        if any(script.python in x.pythons and str(x.day) <= min(day, script.as_of) for x in same):
            builds[name] = f"{package}=={versions[name]}"
    if torches := {name: versions[name] for name in WITH_TORCH if name in versions}:
        builds |= _from_torchs_page(script, torches) or _from_conda(script, torches)
    extras = [
        f"{name}[{extra}]"
        for name, (first, extra) in CUDA_EXTRAS.items()
        if Version(versions.get(name, "0")) >= Version(first)
    ]
    return structs.replace(script, cpu_builds=builds, cuda_requirements=extras)


def has_cuda(script: Script, versions: dict[str, str]) -> bool:
    """Whether the index has builds that bring their own CUDA. Others need it on the machine."""
    if wanted_platform() == "amd64" and (script.cuda_requirements or "torch" in versions):
        with suppress(locks.ResolveError):
            return bool(resolved(script, CUDA))
    return False


def download_size(script: Script) -> int:
    """In bytes, of the cpu variant, where the index says. What is in a cache is counted too."""
    inputs = locks.script_inputs(script, _platform())
    inputs = replace(inputs, requirements=locks.PIN.findall(locks.resolve(inputs)))
    listing = locks.resolve(inputs, "--format=pylock.toml", "--no-deps")
    files = (
        x.get("wheels") or [x.get("sdist", {})] for x in tomllib.loads(listing).get("packages", [])
    )
    size = sum(max(file.get("size", 0) for file in choices) for choices in files)
    if system := locks.system_packages(script, DEFAULT_VARIANT):
        size += _conda_size(script.python, system)
    return size


def conda_releases(name: str) -> list[Release]:
    found = []
    for record in builds_of(CONDA_NAMES.get(name, name), wanted_platform()):
        python = re.match(r"(?:cpu.*)?py3(\d+)", str(record.build))
        with suppress(InvalidVersion):
            if python and record.timestamp:
                version, day = Version(str(record.version)), record.timestamp.date()
                found.append(Release(version, day, frozenset([f"3.{python[1]}"])))
    return found


def conda_build(name: str, release: Release) -> str:
    package = CONDA_NAMES.get(name, name)
    records = builds_of(package, wanted_platform())
    builds = [str(x.build) for x in records if str(x.version) == str(release.version)]
    # Releases from before there was a build for cards have no mark.
    mark = "cpu" if any(build.startswith("cpu") for build in builds) else "py"
    return f"{locks.CONDA}{package} =={release.version} {mark}*"


def _from_torchs_page(script: Script, torches: dict[str, str]) -> dict[str, str]:
    builds = {name: f"{name}=={version}+cpu" for name, version in torches.items()}
    builds = {name: build for name, build in builds.items() if name in ON_TORCHS_PAGE}
    pages = {name: f"{locks.CPU_TORCH_PAGES}/{name}/" for name in builds}
    asked = [page for page in pages.values() if f"--find-links={page}" in wheel_options(pages)]
    # A wheel folder that has torch stands in for the page, so it must have the others too.
    if asked and (pages.get("torch") not in asked or not _answers(pages["torch"])):
        return {}
    try:
        resolved(structs.replace(script, cpu_builds=script.cpu_builds | builds))
    except locks.ResolveError:
        return {}
    return builds


@cache
def _answers(page: str) -> bool:
    """uv would wait for minutes behind a firewall."""
    try:
        return requests.head(page, timeout=PAGE_TIMEOUT_SECONDS).status_code < 400
    except requests.RequestException:
        return False


def _from_conda(script: Script, torches: dict[str, str]) -> dict[str, str]:
    """The same release or, where conda-forge skipped it, the nearest of its series."""
    builds = {}
    for name, text in torches.items():
        version = Version(text)
        same = [x for x in conda_releases(name) if x.series == version.release[:2]]
        if not (same := [release for release in same if script.python in release.pythons]):
            return {}
        builds[name] = conda_build(
            name, min(same, key=lambda x: abs(x.version.micro - version.micro))
        )
    tried = structs.replace(script, cpu_builds=script.cpu_builds | builds)
    try:
        _conda_size(script.python, locks.system_packages(tried, DEFAULT_VARIANT))
    except InstallError:
        return {}
    return builds


def _conda_size(python: str, system: list[str]) -> int:
    inputs = locks.python_inputs(python, wanted_platform(), system)
    records = solved(tuple(inputs.requirements), inputs.platform, inputs.as_of, Variant().glibc)
    return sum(record.size or 0 for record in records)


def _platform() -> str:
    return locks.python_platform(wanted_platform(), Variant().glibc)
