"""Build an image twice, with nothing in common but its source, and say what differs."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from install import InstallError
from pinbook_shared.console import note, stdout
from pinbook_shared.files import files_under

from . import engine, image_inputs, releases
from .images import bake
from .project import ROOT, Environment

CLONES = {"first": 0o022, "another place/second": 0o077}
# The engine adds these to every container.
NOT_IN_IMAGE = {
    *(".dockerenv", "dev", "dev/console", "dev/pts", "dev/shm", "proc", "sys"),
    *("etc", "etc/hostname", "etc/hosts", "etc/mtab", "etc/resolv.conf"),
}
MAX_LISTED = 30


def reproduce(environment: Environment) -> bool:
    """Print the two digests, and return whether they are equal."""
    with _leaving_no_build_cache(), ExitStack() as images:
        first, second = (
            images.enter_context(_uncached_build(environment, place, umask))
            for place, umask in CLONES.items()
        )
        digests = [engine.image_id(first), engine.image_id(second)]
        is_same = digests[0] == digests[1]
        # Docker's older store keeps no manifest. Its ID still covers every layer's content.
        has_manifests = "containerd" in engine.ask("info", "--format={{.DriverStatus}}").stdout
        kind = "manifest digests" if has_manifests else "configuration digests"
        verdict = "the same" if is_same else "DIFFERENT"
        lines = [f"{environment.image} for linux/{environment.platform}: {kind} are {verdict}"]
        lines += [f"  {digest}" for digest in digests]
        if not is_same:
            lines += [f"  {line}" for line in _differences(first, second)]
    release = releases.find(environment, image_inputs.checksum(environment))
    if release and has_manifests:
        lines.append(f"  {release.digest} was released")
    stdout.print("\n".join(lines), soft_wrap=True)
    return is_same


@contextmanager
def _uncached_build(environment: Environment, place: str, umask: int) -> Iterator[str]:
    """The plain bake, under another name, and with a download cache that starts empty."""
    mark = f"check-{uuid.uuid4().hex[:12]}"
    name = f"pinbook/{environment.recipe.name}:{mark}"
    options = ["--no-cache", f"--set=*.tags={name}", f"--set=*.args.BUILDKIT_CACHE_MOUNT_NS={mark}"]
    try:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, place)
            usual = os.umask(umask)
            try:
                origin = _clone(environment, folder) or _copy(environment, folder)
            finally:
                os.umask(usual)
            note(f"Building {environment.image} from {origin}, with umask {umask:03o} and no cache")
            bake(environment, folder, options)
        if engine.image_id(name) is None:
            raise InstallError(f"{name} did not reach the engine. See `pinbook doctor`")
        yield name
    finally:
        engine.ask("rmi", name)


@contextmanager
def _leaving_no_build_cache() -> Iterator[None]:
    """Two uncached builds leave gigabytes that nothing will use. Earlier entries stay."""

    def entries() -> set[str]:
        listing = engine.ask("buildx", "du", "--verbose", seconds=None)
        if listing.returncode:  # Or all that is there would count as new, and be removed.
            raise InstallError(f"the build cache cannot be listed: {listing.stderr.strip()}")
        return set(re.findall(r"^ID:\s+(\w+)", listing.stdout, re.MULTILINE))

    before = entries()
    try:
        yield
    finally:
        if added := entries() - before:
            prune = ["docker", "buildx", "prune", "--force", "--all"]
            subprocess.call([*prune, f"--filter=id={'|'.join(added)}"], stdout=subprocess.DEVNULL)


def _clone(environment: Environment, folder: Path) -> str | None:
    """Only a commit can be cloned, so this needs the image's files to be as committed."""
    if not image_inputs.are_in_git(environment):
        return None
    paths = [*image_inputs.files(environment), ROOT / "docker-bake.hcl", ROOT / ".dockerignore"]
    git = ["git", "-C", str(ROOT)]
    changes = subprocess.run([*git, "status", "--porcelain", "--", *paths], capture_output=True)
    if changes.returncode or changes.stdout:
        return None
    subprocess.run(
        [*git, "-c", "advice.detachedHead=false", "clone", "-q", ".", folder], check=True
    )
    commit = subprocess.check_output([*git, "rev-parse", "--short", "HEAD"], text=True)
    return f"a clone of {commit.strip()}"


def _copy(environment: Environment, folder: Path) -> str:
    top = environment.recipe.path if environment.recipe.is_own else ROOT
    for part in [*image_inputs.files(environment), top / ".dockerignore"]:
        for file in files_under(part) if part.is_relative_to(top) else ():
            copy = folder / file.relative_to(top)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
    (folder / "extras").mkdir(exist_ok=True)  # The Dockerfile mounts it, even if none is used.
    return "a copy of the files as they are now"


def _differences(first: str, second: str) -> list[str]:
    one, other = _describe(first), _describe(second)
    lines = []
    for name in sorted(one.keys() | other.keys()):
        if name not in one or name not in other:
            lines.append(f"{name}: only in the {'first' if name in one else 'second'}")
        elif differing := [key for key, value in one[name].items() if other[name][key] != value]:
            lines.append(f"{name}: {', '.join(differing)}")
    if len(lines) > MAX_LISTED:
        lines[MAX_LISTED:] = [f"and {len(lines) - MAX_LISTED} more"]
    return lines or ["The files are the same. The layers' packing or history differs."]


def _describe(image: str) -> dict[str, dict[str, object]]:
    """The image's settings, and each file as a container would see it."""
    settings = json.loads(engine.ask("image", "inspect", "--format={{json .Config}}", image).stdout)
    found: dict[str, dict[str, object]] = {key: {"value": x} for key, x in settings.items()}
    container = engine.ask("create", "--network=none", image, "true").stdout.strip()
    try:
        with (
            subprocess.Popen(["docker", "export", container], stdout=subprocess.PIPE) as export,
            tarfile.open(fileobj=export.stdout, mode="r|") as files,
        ):
            for member in files:
                content = hashlib.sha256(member.linkname.encode(errors="surrogateescape"))
                if member.isfile() and (file := files.extractfile(member)):
                    while block := file.read(1 << 20):
                        content.update(block)
                if member.name not in NOT_IN_IMAGE:
                    found[f"/{member.name}"] = {
                        "content": content.digest(),
                        "mode": member.mode,
                        "owner": (member.uid, member.gid),
                        "date": member.mtime,
                    }
    finally:
        engine.ask("rm", container)
    return found
