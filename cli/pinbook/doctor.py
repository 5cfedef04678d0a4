"""What each runtime needs, whether this machine has it, and how to get it."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from install import uv_environment, wheel_options
from pinbook_shared.console import stdout
from pinbook_shared.devices import find_cards
from pinbook_shared.errors import InputError
from pinbook_shared.files import cache_dir
from pinbook_shared.locations import local_path
from pinbook_shared.manifest import DEFAULT_VARIANT, VARIANTS

from . import engine
from .devices import container_problem, driver_problem
from .project import ROOT, Environment, all_recipes, wanted_platform
from .uv_tool import find_uv, install_command, installed_python

NEEDED_GIB = 10


@dataclass(frozen=True)
class Finding:
    subject: str
    problem: str | None
    remedy: str


def examine(variant: str) -> bool:
    """Print the findings. True if the runtime that `auto` would take is ready for the variant."""
    runtime = "venv" if engine.engine_problem() else "docker"
    common = _report("Both runtimes", _common())
    docker = _report("Docker runtime", _docker(variant))
    venv = _report("venv runtime", _venv(variant))
    for kind in VARIANTS:
        if kind != DEFAULT_VARIANT and (kind == variant or not _card_problem(kind)):
            cards_ready = _report(f"{kind} cards", _cards(kind, runtime))
            common = common and (cards_ready or kind != variant)
    ready = venv if runtime == "venv" else docker
    verdict = f"is {'ready' if common and ready else 'not ready'} for {variant}"
    hint = " `--runtime venv` is." if common and venv and not ready else ""
    stdout.print(f"The default runtime here is {runtime}, and it {verdict}.{hint}", soft_wrap=True)
    if not (common and ready):
        stdout.print(f"The pages named above are in {ROOT}.", soft_wrap=True)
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


def _docker(variant: str) -> Iterator[Finding]:
    problem = engine.engine_problem()
    yield Finding(
        "engine",
        problem,
        "Install and start Docker (https://docs.docker.com/engine/install/), "
        "and add your user to the group `docker`.",
    )
    if problem:
        return
    yield Finding("buildx", engine.buildx_problem(), engine.BUILDX_REMEDY)
    if "selinux" in engine.ask("info", "--format", "{{.SecurityOptions}}").stdout:
        is_lifted = "label=disable" in os.environ.get("PINBOOK_DOCKER_FLAGS", "")
        yield Finding(
            "mounts",
            None if is_lifted else "SELinux keeps containers from your files",
            "Set PINBOOK_DOCKER_FLAGS=--security-opt=label=disable, or use `--runtime venv`.",
        )
    setting = "PINBOOK_ASCEND_REGISTRY" if variant == "ascend" else "PINBOOK_REGISTRY"
    for base in _bases(variant):
        is_here = engine.image_id(base)
        yield Finding(
            f"base image {base.partition('@')[0]}",
            None if is_here else engine.problem("buildx", "imagetools", "inspect", base),
            f"The registry does not serve it. Set {setting} to a mirror, "
            "or make a stand-in base: see docs/mirrors.md.",
        )
    storage = Path(engine.ask("info", "--format", "{{.DockerRootDir}}").stdout.strip())
    if os.path.isdir(storage):  # noqa: PTH112 (Path.is_dir raises if a parent is private)
        yield _disk(storage, "Free some with `docker image prune` and `docker buildx prune`.")


def _bases(variant: str) -> list[str]:
    plan = engine.ask("buildx", "bake", "--file", str(ROOT / "docker-bake.hcl"), "--print", variant)
    targets = {} if plan.returncode else json.loads(plan.stdout)["target"]
    return sorted({target["args"]["BASE"] for target in targets.values()})


def _images(variant: str) -> list[Environment]:
    return [
        image
        for recipe in all_recipes()
        for image in recipe.environments()
        if (image.variant, image.addon, image.platform) == (variant, None, wanted_platform())
    ]


def _venv(variant: str) -> Iterator[Finding]:
    for version in sorted({image.python for image in _images(variant)}):
        yield Finding(
            f"Python {version}",
            None if installed_python(version) else "it is not installed",
            f"Install it, for example with `{install_command(version)}`.",
        )


def _card_problem(kind: str) -> str | None:
    try:
        find_cards(kind)
    except InputError as error:
        return str(error).partition(". `")[0]
    return None


def _cards(kind: str, runtime: str) -> Iterator[Finding]:
    remedy = "Install the maker's driver: see docs/devices.md."
    if problem := _card_problem(kind):
        yield Finding("card", problem, remedy)
        return
    found = find_cards(kind)
    yield Finding(f"cards {', '.join(map(str, found.numbers))}", None, remedy)
    yield Finding("driver's version", None if found.driver else "it cannot be read", remedy)
    for image in _images(kind) if found.driver else []:
        least = image.declared.driver or "no known minimum"
        subject = f"driver {found.driver} for {image.name} ({least})"
        yield Finding(subject, driver_problem(image, found), "Upgrade the driver.")
    if runtime == "docker":
        yield Finding(
            "container toolkit" if kind == "cuda" else "driver's files, for containers",
            container_problem(kind),
            "Install it, or use `--runtime venv`: see docs/devices.md.",
        )


def _disk(folder: Path, remedy: str) -> Finding:
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    free = shutil.disk_usage(existing).free / 2**30
    problem = None if free >= NEEDED_GIB else f"a CPU recipe needs up to {NEEDED_GIB} GiB"
    return Finding(f"disk space at {folder} ({free:.0f} GiB free)", problem, remedy)


def _uv_succeeds(*arguments: str, stdin: str = "") -> bool:
    command = [find_uv(), *arguments]
    variables = {**uv_environment(), "UV_HTTP_TIMEOUT": "10", "UV_HTTP_RETRIES": "0"}
    answer = subprocess.run(command, input=stdin, text=True, capture_output=True, env=variables)
    return answer.returncode == 0
