"""Questions to the Docker engine."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass

ANSWER_SECONDS = 20
REGISTRY_SECONDS = 45
# The first with named build contexts and zstd layers.
OLDEST_ENGINE = 23
BUILDX_REMEDY = (
    "Install buildx 0.19 or newer: the package docker-buildx-plugin (Ubuntu's docker-buildx)."
)


def ask(
    *arguments: str, seconds: int | None = ANSWER_SECONDS, stdin: str = ""
) -> subprocess.CompletedProcess[str]:
    """Run a short docker command. A missing client or a silent engine is a failure like others."""
    command = ["docker", *arguments]
    try:
        return subprocess.run(
            command,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=seconds,
        )
    except FileNotFoundError:
        return subprocess.CompletedProcess(command, 1, "", "docker is not installed")
    except OSError as error:  # With no docker, a closed folder on PATH is "Permission denied".
        return subprocess.CompletedProcess(command, 1, "", f"cannot run docker: {error.strerror}")
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, 1, "", f"no answer in {seconds} s")


def problem(*arguments: str) -> str | None:
    """Why a docker command fails, or None if it works."""
    answer = ask(*arguments)
    return _first_line(answer) if answer.returncode else None


def _first_line(answer: subprocess.CompletedProcess[str]) -> str:
    return next(iter(answer.stderr.strip().splitlines()), f"exit status {answer.returncode}")


@dataclass(frozen=True)
class EngineProblem:
    cause: str
    answers: bool
    """There is an engine, though not one that pinbook can use."""

    def __str__(self) -> str:
        return self.cause


def engine_problem() -> EngineProblem | None:
    answer = ask("version")
    if answer.returncode:
        return EngineProblem(f"no Docker engine answers ({_first_line(answer)})", answers=False)
    # Whether as the `docker` command or behind Docker's own client, it has no bake.
    if "podman" in (answer.stdout + answer.stderr).lower():
        return EngineProblem("the engine is Podman, which cannot build these images", answers=True)
    version = re.search(
        r"^Server.*?Version: +v?((\d+)\S*)", answer.stdout, re.DOTALL | re.MULTILINE
    )
    if version and 0 < int(version[2]) < OLDEST_ENGINE:
        cause = f"the engine is Docker {version[1]}, and {OLDEST_ENGINE} or newer is needed"
        return EngineProblem(cause, answers=True)
    return None


def pull_problem(image: str, platform: str) -> str | None:
    """Why a build could not get this base. No layer is fetched.

    Only the builder knows the engine's mirrors, proxy and stored images, so it is asked. It looks
    a base up before it reads the next line, and then stops at the signal that does not exist.
    """
    build = ["buildx", "build", "--progress=quiet", f"--platform=linux/{platform}", "-"]
    answer = ask(*build, stdin=f"FROM {image}\nSTOPSIGNAL FOUND\n", seconds=REGISTRY_SECONDS)
    if "invalid signal: FOUND" in answer.stderr:
        return None
    errors = re.findall(r"^ERROR: (.*)", answer.stderr, re.MULTILINE) or [_first_line(answer)]
    return errors[-1].rpartition(f"{image}: ")[2]


def buildx_problem() -> str | None:
    """Ubuntu's docker.io comes without buildx, and Debian 13's has one that is too old."""
    answer = ask("buildx", "version")
    if answer.returncode:
        return "it is not installed"
    if answer.stdout.startswith("buildah"):
        return "Podman's buildah stands in its place"
    version = re.search(r" v?(\d+)\.(\d+)", answer.stdout)
    # A build that does not know its version says 0.0.
    is_old = version and (0, 0) < (int(version[1]), int(version[2])) < (0, 19)
    return "it is too old" if is_old else None


def image_id(name: str) -> str | None:
    return ask("image", "inspect", "--format", "{{.Id}}", name).stdout.strip() or None


def is_rootless() -> bool:
    """Whether the caller's files are root's in a container, as with Docker Desktop for Linux."""
    fields = "{{.SecurityOptions}} {{.OperatingSystem}} {{.KernelVersion}}"
    info = ask("info", "--format", fields).stdout
    # Under WSL2, Docker Desktop runs on Microsoft's kernel, and files keep their owners.
    is_desktop = sys.platform == "linux" and "Docker Desktop" in info and "linuxkit" in info
    return "rootless" in info or is_desktop


def is_snap() -> bool:
    return "/snap/bin/" in (shutil.which("docker") or "")


def network() -> str:
    """The network for builds and for the containers that need one."""
    return os.environ.get("PINBOOK_NETWORK") or "default"
