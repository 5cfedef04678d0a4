"""The Docker runtime: `docker run` as the caller, with only the access that a job asks for."""

import csv
import io
import os
import signal
import subprocess
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from pinbook_shared.errors import InputError
from pinbook_shared.files import cache_dir

from . import engine
from .images import ensure_image
from .job import Job
from .project import Environment

# A host folder at or below these would hide part of the image.
IMAGE_TREES = [
    *("/bin", "/etc", "/lib", "/lib64", "/proc", "/sbin", "/sys", "/usr"),
    *("/cache", "/opt/pinbook", "/out"),
]
IMAGE_FOLDERS = ["/", "/dev", "/opt", "/tmp"]
PASSED_ON = ("DISABLE_PLOT", "TERM", "COLORTERM", "NO_COLOR", "OMP_", "OPENBLAS_", "MKL_")
PASSED_ON_ONLINE = ("HF_ENDPOINT", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
STOP_SECONDS = 5


def inside(path: Path) -> str:
    """A host path keeps its name in the container, so messages name the files that users know."""
    name = PurePosixPath(path)
    clashes = str(name) in IMAGE_FOLDERS or any(name.is_relative_to(tree) for tree in IMAGE_TREES)
    return f"/host{name}" if clashes else str(name)


def mount(source: Path, target: str, writable: bool) -> str:
    """--mount reads its value as a CSV row, which lets a path hold commas, colons and quotes."""
    if not (source.is_file() or source.is_dir()):
        raise InputError(f"{source}: a container can be given only files and folders")
    row = io.StringIO()
    fields = ["type=bind", f"source={source.resolve()}", f"target={target}"]
    csv.writer(row).writerow(fields if writable else [*fields, "readonly"])
    return "--mount=" + row.getvalue().removesuffix("\r\n")


class DockerRuntime:
    addon_python = "/opt/pinbook/addon/bin/python"

    def __init__(self, environment: Environment) -> None:
        self.image = ensure_image(environment)
        self.recipe_folder = f"/opt/pinbook/recipes/{environment.recipe.name}"
        self.description = f"docker ({environment.image})"
        # Behind a published port, a server must listen on the container's own address.
        self.listen_address = "127.0.0.1" if engine.network() == "host" else "0.0.0.0"

    def run(self, job: Job) -> int:
        name = f"pinbook-{uuid.uuid4().hex[:12]}"
        reads, variables = _settings(job)
        command = [
            *("docker", "run", "--rm", "--init", "--pull=never", "--sig-proxy=false"),
            *("--name", name, "--log-driver=none", "--platform=linux/amd64"),
            *("--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges"),
            *("--tmpfs=/tmp:exec,mode=1777", "--shm-size=2g"),
            *self._user(),
            *_mounts(job, reads),
            *_network(job),
            *_terminal(job),
            f"--workdir={inside(job.folder) if job.folder else '/tmp'}",
            f"--env=PINBOOK_IMAGE_ID={self.image.id}",
            # By name only: values on a command line would be visible to other users.
            *(f"--env={variable}" for variable in variables),
            self.image.id,
            *(inside(part) if isinstance(part, Path) else part for part in job.command),
        ]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            signal.signal(signal.SIGHUP, signal.default_int_handler)
        client = subprocess.Popen(command, env={**os.environ, **variables})
        status = None
        try:
            status = client.wait()
        finally:
            # The client may end first: it too gets Ctrl-C, and it quits on a closed pipe.
            if status != 0:
                _stop(name)
                client.kill()
                client.wait()
        return status if status >= 0 else 128 - status

    def _user(self) -> list[str]:
        if self.image.rootless:
            return ["--user=0:0"]  # A rootless engine maps this to the caller.
        groups = [f"--group-add={group}" for group in os.getgroups()]
        return [f"--user={os.getuid()}:{os.getgid()}", *groups]


def _stop(name: str) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    engine.ask("stop", "-t", str(STOP_SECONDS), name)
    engine.ask("rm", "--force", name)


def _settings(job: Job) -> tuple[list[Path], dict[str, str]]:
    """The files to read and the variables to set: the job's, and those that downloads need."""
    prefixes = PASSED_ON + PASSED_ON_ONLINE * job.online
    variables = {name: x for name, x in os.environ.items() if name.upper().startswith(prefixes)}
    reads = list(job.reads)
    for name in ("PINBOOK_DATA_MIRROR", "SSL_CERT_FILE") if job.online else ():
        value = os.environ.get(name, "")
        if value and Path(value).exists():
            reads.append(Path(value).resolve())
            value = inside(reads[-1])
        if value:
            variables[name] = value
    return reads, {**variables, **job.variables}


def _mounts(job: Job, reads: list[Path]) -> Iterator[str]:
    for cache, writable in [("downloads", job.online), ("derived", True)]:
        cache_dir(cache).mkdir(parents=True, exist_ok=True)
        yield mount(cache_dir(cache), f"/cache/{cache}", writable)
    writes = [*job.writes, job.folder] if job.folder else job.writes
    for path in dict.fromkeys([*reads, *writes]):
        yield mount(path, inside(path), path in writes)


def _network(job: Job) -> list[str]:
    if not job.online:
        return ["--network=none"]
    options = [f"--network={engine.network()}"]
    if job.port and engine.network() != "host":
        options.append(f"--publish=127.0.0.1:{job.port}:{job.port}")
    return options


def _terminal(job: Job) -> list[str]:
    """A terminal merges stdout and stderr, so the container gets one only if both go to ours."""
    streams = [sys.stdout, sys.stderr, *[sys.stdin] * job.interactive]
    return ["--interactive"] * job.interactive + ["--tty"] * all(s.isatty() for s in streams)
