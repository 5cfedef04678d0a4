"""Write the hashed locks from the pyproject.toml files, and tell when one is stale."""

import hashlib
import json
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from pinbook_shared.errors import InputError
from pinbook_shared.files import atomic
from pinbook_shared.manifest import Packages, read_toml

from .install import HEADER_PREFIX, InstallError, read_header, uv_environment, wheel_options
from .project import BUILD_LOCK, COMMAND_LOCK, DEV_LOCK, ROOT, UV_LOCK, Environment
from .uv_tool import find_uv

LINUX = "--python-platform=x86_64-manylinux_2_28"
ANY_PLATFORM = "--universal"


@dataclass(frozen=True)
class LockInputs:
    """Everything that decides a lock's content."""

    requirements: list[str]
    python: str
    as_of: str
    platform: str
    exclude: list[str] = field(default_factory=list)
    override: list[str] = field(default_factory=list)
    inherited: list[str] = field(default_factory=list)
    """Pins that another venv supplies: they constrain this lock and are left out of it."""
    install: dict[str, Any] = field(default_factory=dict)

    @property
    def header(self) -> dict[str, Any]:
        digest = hashlib.sha256(json.dumps(asdict(self), sort_keys=True).encode()).hexdigest()
        return {"inputs": digest[:16], "python": self.python, **self.install}


def tool_locks() -> Iterator[tuple[Path, LockInputs]]:
    project = read_toml(ROOT / "pyproject.toml")
    as_of = project["tool"]["pinbook"]["locked_as_of"]
    command, groups = project["project"]["dependencies"], project["dependency-groups"]
    for lock, requirements, python in [
        (COMMAND_LOCK, command, "3.10"),
        (DEV_LOCK, [*command, *groups["dev"]], "3.11"),
        (UV_LOCK, ["uv"], "3.10"),
        (BUILD_LOCK, groups["build"], "3.10"),
    ]:
        yield lock, LockInputs(_expand_shared(requirements), python, as_of, ANY_PLATFORM)


def environment_inputs(environment: Environment) -> LockInputs:
    recipe = environment.recipe
    project = read_toml(recipe.path / "pyproject.toml")
    groups = project.get("dependency-groups", {})
    packages: Packages
    extends = False
    if environment.addon:
        packages = recipe.addons[environment.addon]
        extends = packages.extends
        common = read_toml(ROOT / "pyproject.toml")["dependency-groups"]
        requirements = [*common.get(environment.addon, []), *groups.get(environment.addon, [])]
    else:
        packages = recipe.manifest.variants[environment.variant]
        extra = project["project"].get("optional-dependencies", {}).get(environment.variant, [])
        requirements = [*project["project"]["dependencies"], *extra, *groups.get("test", [])]
    install = {
        "prune": packages.prune,
        "libraries": packages.libraries,
        "wheel_pages": packages.wheel_pages,
        "extends": extends,
    }
    return LockInputs(
        _expand_shared(requirements),
        environment.python,
        recipe.manifest.locked_as_of,
        LINUX,
        packages.exclude,
        packages.override,
        inherited=pins(environment.without_addon.lock) if extends else [],
        install={name: value for name, value in install.items() if value},
    )


def pins(lock: Path) -> list[str]:
    return re.findall(r"^[\w.-]+==\S+", lock.read_text(), re.MULTILINE) if lock.exists() else []


def is_fresh(lock: Path, inputs: LockInputs) -> bool:
    return lock.exists() and read_header(lock) == inputs.header


def require_fresh(environment: Environment) -> None:
    for part in dict.fromkeys([environment.without_addon, environment]):
        if not is_fresh(part.lock, environment_inputs(part)):
            raise InputError(
                f"{part.lock} is missing or stale. Run `./pinbook lock {part.recipe.name}`"
            )


def write_lock(lock: Path, inputs: LockInputs) -> None:
    command = [find_uv(), "pip", "compile", "requirements.in", "--quiet", "--generate-hashes"]
    command += ["--no-header", "--no-annotate", "--no-config", inputs.platform]
    command += [f"--python-version={inputs.python}", f"--exclude-newer={inputs.as_of}T23:59:59Z"]
    command += [f"--no-emit-package={pin.partition('==')[0]}" for pin in inputs.inherited]
    # Only a lock that names a maker's page may see the wheel folder, or it could differ by machine.
    if "wheel_pages" in inputs.install:
        command += wheel_options(inputs.install["wheel_pages"])
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "requirements.in").write_text("\n".join(inputs.requirements))
        for option, lines in [
            ("excludes", inputs.exclude),
            ("overrides", inputs.override),
            ("constraints", inputs.inherited),
        ]:
            if lines:
                Path(scratch, option).write_text("\n".join(lines))
                command.append(f"--{option}={option}")
        resolved = subprocess.run(
            command, cwd=scratch, env=uv_environment(), stdout=subprocess.PIPE, text=True
        )
    if resolved.returncode:
        raise InstallError(f"{lock} could not be resolved")
    lock.parent.mkdir(exist_ok=True)
    with atomic(lock) as scratch_lock:
        header = f"# Written by `pinbook lock`.\n{HEADER_PREFIX}{json.dumps(inputs.header)}\n"
        scratch_lock.write_text(header + resolved.stdout)


def _expand_shared(requirements: Iterable[str]) -> list[str]:
    """Put shared/'s dependencies in its place: its own code comes from the checkout."""
    shared = read_toml(ROOT / "shared" / "pyproject.toml")["project"]
    expanded = []
    for text in requirements:
        requirement = Requirement(text)
        if requirement.name == shared["name"]:
            expanded += shared["dependencies"]
            for extra in requirement.extras:
                expanded += shared["optional-dependencies"][extra]
        else:
            expanded.append(text)
    return sorted(set(expanded))
