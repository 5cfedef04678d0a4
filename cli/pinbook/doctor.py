"""What each runtime needs, whether this machine has it, and how to get it."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pinbook_shared.console import stdout
from pinbook_shared.files import cache_dir

from . import engine
from .generate import base_images
from .install import uv_environment, wheel_options
from .mounts import local_path
from .project import all_recipes
from .uv_tool import find_uv

NEEDED_GIB = 10


@dataclass(frozen=True)
class Finding:
    subject: str
    problem: str | None
    remedy: str


def examine() -> bool:
    """Print the findings. True if the runtime that `auto` would take is ready."""
    common = _report("Both runtimes", _common())
    docker = _report("Docker runtime", _docker())
    venv = _report("venv runtime", _venv())
    runtime, ready = ("venv", venv) if engine.engine_problem() else ("docker", docker)
    verdict = "is ready" if common and ready else "is not ready"
    hint = " `--runtime venv` is." if common and venv and not ready else ""
    stdout.print(f"The default runtime here is {runtime}, and it {verdict}.{hint}", soft_wrap=True)
    return common and ready


def _report(title: str, findings: Iterator[Finding]) -> bool:
    stdout.print(title, style="bold")
    ready = True
    for finding in findings:
        if finding.problem is None:
            stdout.print(f"  ok       {finding.subject}", soft_wrap=True)
        else:
            ready = False
            text = f"  missing  {finding.subject}: {finding.problem}\n           {finding.remedy}"
            stdout.print(text, style="yellow", soft_wrap=True)
    return ready


def _common() -> Iterator[Finding]:
    yield _disk(cache_dir(), "Free some, or point PINBOOK_CACHE at a larger disk.")
    for name in ("PINBOOK_DATA_MIRROR", "PIP_FIND_LINKS", "SSL_CERT_FILE"):
        value = os.environ.get(name)
        if value and (path := local_path(value)):
            problem = None if path.exists() else f"{value} does not exist"
            yield Finding(name, problem, "Correct or unset it.")
    resolve = ["pip", "compile", "--no-cache", "--no-deps", *wheel_options({}), "-"]
    yield Finding(
        "package index",
        None if _uv_succeeds(*resolve, stdin="uv") else "it cannot be reached",
        "Set PIP_INDEX_URL to a mirror, or use a wheel folder: see docs/mirrors.md.",
    )


def _docker() -> Iterator[Finding]:
    problem = engine.engine_problem()
    yield Finding(
        "engine",
        problem,
        "Install and start Docker (https://docs.docker.com/engine/install/), "
        "and add your user to the group `docker`.",
    )
    if problem:
        return
    yield Finding(
        "buildx",
        engine.problem("buildx", "bake", "--allow=fs.read=.", "--help"),
        "Install buildx 0.19 or newer: the package docker-buildx-plugin (Ubuntu's docker-buildx).",
    )
    registry = os.environ.get("PINBOOK_REGISTRY") or "docker.io"
    pinned = [f"{registry}/{base}" for base in base_images().values()]
    for base in [os.environ["PINBOOK_BASE"]] if os.environ.get("PINBOOK_BASE") else pinned:
        is_here = engine.image_id(base)
        yield Finding(
            f"base image {base.partition('@')[0]}",
            None if is_here else engine.problem("buildx", "imagetools", "inspect", base),
            "The registry does not serve it. Set PINBOOK_REGISTRY to a mirror, "
            "or make a stand-in base: see docs/mirrors.md.",
        )
    storage = Path(engine.ask("info", "--format", "{{.DockerRootDir}}").stdout.strip())
    if os.path.isdir(storage):  # noqa: PTH112 (Path.is_dir raises if a parent is private)
        yield _disk(storage, "Free some with `docker image prune` and `docker buildx prune`.")


def _venv() -> Iterator[Finding]:
    versions = {image.python for recipe in all_recipes() for image in recipe.environments()}
    for version in sorted(versions):
        yield Finding(
            f"Python {version}",
            None
            if _uv_succeeds("python", "find", "--no-project", version)
            else "it is not on PATH",
            f"Install Python {version}, or the first run will try to download it through uv.",
        )


def _disk(folder: Path, remedy: str) -> Finding:
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    free = shutil.disk_usage(existing).free / 2**30
    problem = None if free >= NEEDED_GIB else f"the recipes need about {NEEDED_GIB} GiB"
    return Finding(f"disk space at {folder} ({free:.0f} GiB free)", problem, remedy)


def _uv_succeeds(*arguments: str, stdin: str = "") -> bool:
    command = [find_uv(), *arguments]
    variables = {**uv_environment(), "UV_HTTP_TIMEOUT": "10", "UV_HTTP_RETRIES": "0"}
    answer = subprocess.run(command, input=stdin, text=True, capture_output=True, env=variables)
    return answer.returncode == 0
