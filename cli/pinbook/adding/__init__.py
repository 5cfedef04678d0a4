"""Packages on top of a lock: `--with`, and what `pip` does under `exec` and in a notebook.

They go into layers: folders that Python searches after the locked venv, which never changes.
That of `--with` is kept in the cache. That of `pip` ends with the session.
"""

import hashlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from pinbook_shared.console import note
from pinbook_shared.errors import InputError
from pinbook_shared.files import cache_dir, discard, sha256_tree
from pinbook_shared.locations import local_path
from pinbook_shared.options import INTERRUPTED

from ..job import Job
from ..locks import pins
from ..project import Environment
from ..runtimes import Runtime
from ..uv_tool import adopt_pip_config

INSIDE = Path(__file__).with_name("inside")
INDEX_SETTINGS = ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST", "PIP_NO_INDEX")
PLACE_SETTINGS = ("PIP_FIND_LINKS", "PIP_CERT")


def require_addable(environment: Environment, packages: Sequence[str]) -> None:
    """Refuse what can be refused before an environment is built."""
    name = environment.recipe.name
    if packages and _is_a_scripts(environment):
        raise InputError(
            f"{name} wraps a script, whose packages are those of its day. Add {packages[0]} to "
            f"`requirements` in its recipe.toml, and run `pinbook lock {name}`"
        )
    locked = dict(pin.split("==") for lock in _locks(environment) for pin in pins(lock))
    for text in packages:
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            requirement = None
        if requirement is None or requirement.url or text.endswith((".whl", ".zip", ".gz")):
            raise InputError(f"--with takes a package's name, as in jieba or 'jieba<1', not {text}")
        version = locked.get(canonicalize_name(requirement.name))
        if version and not requirement.specifier.contains(version, prereleases=True):
            raise InputError(
                f"--with {text}: the lock of {name} has {requirement.name} {version}, and --with "
                f"changes no locked version. {_advice(name)}"
            )


@contextmanager
def with_packages(
    runtime: Runtime, environment: Environment, packages: Sequence[str], job: Job
) -> Iterator[Job]:
    """The job with these packages, and with a `pip` that installs for the session."""
    python = runtime.addon_python if environment.addon else "python"
    if packages:
        layer = _cached_layer(runtime, environment, python, packages)
        variables = {**job.variables, "PINBOOK_WITH_LAYER": layer}
        job = replace(job, reads=[*job.reads, layer], variables=variables)
    with tempfile.TemporaryDirectory(prefix="pinbook-", ignore_cleanup_errors=True) as session:
        # A stranger's script has no use for the index's address, which may hold a password.
        if job.online and not _is_a_scripts(environment):
            job = _with_index(job)
        yield _in_layer(job, python, Path(session))


def _cached_layer(
    runtime: Runtime, environment: Environment, python: str, packages: Sequence[str]
) -> Path:
    from filelock import FileLock

    parts = [runtime.description, sha256_tree([*_locks(environment), INSIDE]), *sorted(packages)]
    key = hashlib.sha256(os.fsencode("\n".join(parts))).hexdigest()[:12]
    layer = cache_dir("venvs", f"{environment.name}-with-{key}")
    layer.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{layer}.lock"):
        if not (layer / "ready").exists():
            note(f"Adding {', '.join(packages)} on top of the lock, in {layer}")
            discard(layer)
            layer.mkdir()
            # stdout is for the command's results.
            command = ["sh", "-c", 'exec pip install "$@" >&2', "pip", *packages]
            job = _with_index(Job(command, layer, online=True))
            status = runtime.run(_in_layer(job, python, layer))
            if status:
                discard(layer)
                if status == INTERRUPTED:
                    raise KeyboardInterrupt
                name = environment.recipe.name
                raise InputError(
                    f"{', '.join(packages)} could not be added to {name}; pip says why above. "
                    f"--with changes no locked version. {_advice(name)}"
                )
            (layer / "ready").touch()
    return layer


def _in_layer(job: Job, python: str, layer: Path) -> Job:
    """pip is the command's own, since no lock of a recipe has it."""
    pip = Path(str(files("pip")))
    return replace(
        job,
        command=[python, "-I", "-S", INSIDE / "enter.py", *job.command],
        reads=[*job.reads, INSIDE, pip],
        writes=[*job.writes, layer],
        variables={**job.variables, "PINBOOK_LAYER": layer, "PINBOOK_PIP": pip},
    )


def _with_index(job: Job) -> Job:
    adopt_pip_config()
    given = {"PIP_CERT": os.environ.get("SSL_CERT_FILE", ""), **os.environ}
    settings: dict[str, str | Path] = {}
    for name in filter(given.get, INDEX_SETTINGS + PLACE_SETTINGS):
        path = local_path(given[name]) if name in PLACE_SETTINGS else None
        settings[name] = path.resolve() if path and path.exists() else given[name]
    places = [value for value in settings.values() if isinstance(value, Path)]
    return replace(job, reads=[*job.reads, *places], variables={**job.variables, **settings})


def _is_a_scripts(environment: Environment) -> bool:
    """Commands then run under the wrapped script's Python, which may be too old for our pip."""
    return bool(environment.recipe.manifest.script) and not environment.addon


def _locks(environment: Environment) -> list[Path]:
    return [environment.without_addon.lock, environment.lock]


def _advice(name: str) -> str:
    return f"For other versions, make a copy with `pinbook new NAME --like {name}`, and lock that"
