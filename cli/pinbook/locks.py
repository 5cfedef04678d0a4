"""Write the hashed locks from the pyproject.toml files, and tell when one is stale."""

import hashlib
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from install import (
    HEADER_PREFIX,
    InstallError,
    read_header,
    uv_environment,
    wheel_name,
    wheel_options,
)
from pinbook_shared.errors import InputError
from pinbook_shared.files import atomic
from pinbook_shared.manifest import DEFAULT_VARIANT, Packages, Script, Variant, read_toml

from . import pythons
from .kernels import kernel_days
from .project import (
    BUILD_LOCK,
    COMMAND_LOCK,
    DEV_LOCK,
    MACHINES,
    RATTLER_LOCK,
    ROOT,
    UV_LOCK,
    Environment,
)
from .uv_tool import find_uv

ANY_PLATFORM = "--universal"
UNSATISFIABLE = "No solution found"
PIN = re.compile(r"^[\w.-]+==\S+", re.MULTILINE)
IMPORT_MAP_LOCK = COMMAND_LOCK.with_name("import-map.txt")
OLD_METADATA = Path(__file__).with_name("old-metadata.toml")
CONDA = "conda-forge::"
CPU_TORCH_PAGES = "https://download.pytorch.org/whl/cpu"
PATCHES = 40
# uv needs setuptools 40.8 to build a package, and Python 3.12 needs a much newer one.
OLDEST_BUILD_TOOLS = "2019-03-01"
BUILD_TOOLS_FOR_HOST = "2023-12-01"
# These take a compiler, which an image lacks. So a script gets only releases that have wheels.
COMPILED = [
    *("grpcio", "h5py", "kiwisolver", "llvmlite", "lxml", "matplotlib", "numba", "numpy"),
    *("pandas", "pillow", "pyzmq", "scikit-image", "scikit-learn", "scipy", "statsmodels", "torch"),
    *("opencv-python", "opencv-python-headless", "pyarrow", "sentencepiece", "tokenizers"),
    *("blis", "contourpy", "safetensors", "spacy", "tables", "thinc", "wordcloud"),
]


class ResolveError(InstallError):
    """No set of releases meets the inputs, or the index did not answer. It has uv's words."""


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
        inputs = {name: x for name, x in asdict(self).items() if x or name != "dates"}
        digest = hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()
        return {"inputs": digest[:16], "python": self.python, **self.install}


@dataclass(frozen=True)
class ScriptInputs(LockInputs):
    """A wrapped script's. Its old source packages need build tools that suit them."""

    dates: dict[str, str] = field(default_factory=dict)


class PythonInputs(LockInputs):
    """An interpreter's, with its libraries. They come from conda-forge, not the package index."""


def tool_locks() -> Iterator[tuple[Path, LockInputs]]:
    project = read_toml(ROOT / "pyproject.toml")
    as_of = project["tool"]["pinbook"]["locked_as_of"]
    groups = project["dependency-groups"]
    command = groups["command"]
    for lock, requirements, python in [
        (COMMAND_LOCK, command, "3.10"),
        (DEV_LOCK, [*command, *groups["dev"]], "3.11"),
        (UV_LOCK, ["uv"], "3.10"),
        (RATTLER_LOCK, ["py-rattler"], "3.11"),
        (BUILD_LOCK, groups["build"], "3.10"),
    ]:
        yield lock, LockInputs(_expand_shared(requirements), python, as_of, ANY_PLATFORM)
    # `new` reads pipreqs' table and runs none of its code, so it needs none of its dependencies.
    unused = ["docopt", "ipython", "nbconvert", "packaging", "yarg"]
    yield IMPORT_MAP_LOCK, LockInputs(["pipreqs"], "3.10", as_of, ANY_PLATFORM, unused)
    for platform in MACHINES:
        for python in pythons.pinned_versions(platform):
            yield pythons.python_lock(python, platform), python_inputs(python, platform)


def python_inputs(python: str, platform: str, system: Sequence[str] = ()) -> PythonInputs:
    as_of = read_toml(ROOT / "pyproject.toml")["tool"]["pinbook"]["locked_as_of"]
    wanted = [f"python {python}.*", *pythons.LIBRARIES, *sorted(system)]
    if not system:
        return PythonInputs(wanted, python, as_of, platform)
    return PythonInputs(wanted, python, as_of, platform, install={"glibc": Variant().glibc})


def locks_of(environment: Environment) -> Iterator[tuple[Path, LockInputs]]:
    """Every lock that the environment installs, each after those that it depends on."""
    for part in dict.fromkeys([environment.without_addon, environment]):
        yield part.lock, environment_inputs(part)
    if script := environment.recipe.manifest.script:
        yield from script_locks(script, environment)


def script_locks(script: Script, environment: Environment) -> Iterator[tuple[Path, LockInputs]]:
    platform = python_platform(environment.platform, Variant().glibc)
    system = system_packages(script, environment.variant)
    yield environment.script_python_lock, python_inputs(script.python, environment.platform, system)
    yield environment.script_lock, script_inputs(script, platform, environment.variant)
    tools = read_toml(ROOT / "pyproject.toml")["dependency-groups"]["build"]
    tools, as_of = [*tools, *script.build_requirements], max(script.as_of, OLDEST_BUILD_TOOLS)
    yield environment.script_build_lock, LockInputs(tools, script.python, as_of, platform)


def system_packages(script: Script, variant: str) -> list[str]:
    builds = script.cpu_builds.values() if variant == DEFAULT_VARIANT else []
    return [*script.system, *(x.removeprefix(CONDA) for x in builds if x.startswith(CONDA))]


def script_inputs(script: Script, platform: str, variant: str = DEFAULT_VARIANT) -> ScriptInputs:
    requirements, exclude = [*script.requirements], []
    install: dict[str, Any] = {}
    if variant != DEFAULT_VARIANT:
        requirements += script.cuda_requirements
    for name, build in script.cpu_builds.items() if variant == DEFAULT_VARIANT else ():
        _require_same_series(name, build, script.requirements)
        if build.endswith("+cpu"):
            install.setdefault("wheel_pages", {})[name] = f"{CPU_TORCH_PAGES}/{name}/"
        else:
            exclude.append(name)
        if build.startswith(CONDA):
            install["extends"] = True  # The venv sees the packages that came with its Python.
        else:
            requirements.append(build)
    wanted = sorted(requirements), script.python, script.as_of, platform
    return ScriptInputs(*wanted, exclude, install=install, dates=script.dates)


def _require_same_series(name: str, build: str, requirements: Iterable[str]) -> None:
    """Else an edit of `requirements` would change nothing, in silence."""
    series = re.findall(r"=(\d+\.\d+)", build)
    for requirement in map(Requirement, requirements):
        patches = (f"{each}.{patch}" for each in series for patch in range(PATCHES))
        is_met = any(requirement.specifier.filter(patches))
        if canonicalize_name(requirement.name) == name and not is_met:
            raise InputError(
                f"recipe.toml asks for {requirement}, and its cpu_builds for {build}. "
                "Change or delete that line of cpu_builds"
            )


def platform_option(environment: Environment) -> str:
    return python_platform(environment.platform, environment.declared.glibc)


def python_platform(platform: str, glibc: str) -> str:
    return f"--python-platform={MACHINES[platform]}-manylinux_{glibc.replace('.', '_')}"


def environment_inputs(environment: Environment) -> LockInputs:
    recipe = environment.recipe
    project = read_toml(recipe.path / "pyproject.toml")
    groups = project.get("dependency-groups", {})
    common = read_toml(ROOT / "pyproject.toml")["dependency-groups"]
    packages: Packages
    extends = False
    if environment.addon:
        packages = recipe.addons[environment.addon]
        extends = packages.extends
        requirements = [*common.get(environment.addon, []), *groups.get(environment.addon, [])]
    else:
        packages = environment.declared
        extra = project["project"].get("optional-dependencies", {}).get(environment.variant, [])
        requirements = [*project["project"]["dependencies"], *extra, *groups.get("test", [])]
        requirements += common.get(environment.variant, [])
    install = {
        "prune": packages.prune,
        "libraries": packages.libraries,
        "library_folders": packages.library_folders,
        "wheel_pages": packages.wheel_pages,
        "wheels": msgspec.to_builtins(packages.wheels),
        "extends": extends,
    }
    return LockInputs(
        _expand_shared(requirements),
        environment.python,
        recipe.manifest.locked_as_of,
        platform_option(environment),
        [*packages.exclude, *(wheel_name(wheel.url) for wheel in packages.wheels)],
        packages.override,
        inherited=pins(environment.without_addon.lock) if extends else [],
        install={name: value for name, value in install.items() if value},
    )


def pins(lock: Path) -> list[str]:
    return PIN.findall(lock.read_text()) if lock.exists() else []


def is_fresh(lock: Path, inputs: LockInputs) -> bool:
    return lock.exists() and read_header(lock) == inputs.header


def require_fresh(environment: Environment) -> None:
    for lock, inputs in locks_of(environment):
        if isinstance(inputs, PythonInputs) and not (inputs.install or lock.exists()):
            write_lock(lock, inputs)  # A copy of pinbook's own.
        if not is_fresh(lock, inputs):
            name = environment.recipe.name
            raise InputError(f"{lock} is missing or stale. Run `pinbook lock {name}`")


def write_lock(lock: Path, inputs: LockInputs) -> None:
    try:
        text = resolve(inputs)
    except ResolveError as error:
        raise ResolveError(f"{lock} could not be resolved:\n{error}") from None
    lock.parent.mkdir(exist_ok=True)
    with atomic(lock) as scratch:
        scratch.write_text(text)


def resolve(inputs: LockInputs, *uv_options: str) -> str:
    """The text of a lock: its header, then each pin with its hashes."""
    if isinstance(inputs, PythonInputs):
        from .channel import solve

        if is_fresh(own := pythons.python_lock(inputs.python, inputs.platform), inputs):
            return own.read_text()
        text = solve(inputs.requirements, inputs.platform, inputs.as_of, **inputs.install)
    elif isinstance(inputs, ScriptInputs):
        text = _compile(inputs, _builder(inputs, uv_options), uv_options)
    else:
        text = _compile(inputs, sys.executable, uv_options)
    return f"# Written by `pinbook lock`.\n{HEADER_PREFIX}{json.dumps(inputs.header)}\n{text}"


def _builder(inputs: ScriptInputs, uv_options: Sequence[str]) -> str:
    """The Python that builds a script's source packages, to learn what they need."""
    if not pythons.is_installed(inputs.python):
        try:  # `new` tries one version after another. One that cannot serve is not downloaded.
            _compile(inputs, sys.executable, uv_options)
        except ResolveError as error:
            if UNSATISFIABLE in str(error):
                raise
    return _python_if_any(inputs.python)


@cache
def _python_if_any(version: str) -> str:
    try:
        return pythons.find_python(version)
    except InstallError:
        return sys.executable


def _compile(inputs: LockInputs, python: str, uv_options: Sequence[str]) -> str:
    command = [find_uv(), "pip", "compile", "requirements.in", "--quiet", "--generate-hashes"]
    command += ["--no-header", "--no-annotate", f"--config-file={OLD_METADATA}", inputs.platform]
    constraints = inputs.inherited
    days = kernel_days(inputs.requirements, inputs.python, inputs.as_of)
    if isinstance(inputs, ScriptInputs):
        command += [f"--only-binary={package}" for package in COMPILED]
        days |= inputs.dates
        tools_date = BUILD_TOOLS_FOR_HOST if python == sys.executable else OLDEST_BUILD_TOOLS
        if inputs.as_of and inputs.as_of < tools_date:
            # Newer tools may build. The script itself, if it needs them, gets those of its day.
            tools = [tool for tool in ("setuptools", "wheel") if tool not in inputs.dates]
            days |= dict.fromkeys(tools, tools_date)
            of_the_day = resolve(LockInputs(tools, inputs.python, inputs.as_of, inputs.platform))
            constraints = [pin.replace("==", "<=") for pin in PIN.findall(of_the_day)]
    command += [f"--exclude-newer-package={name}={day}T23:59:59Z" for name, day in days.items()]
    command += [f"--python-version={inputs.python}", f"--python={python}"]
    command += [f"--exclude-newer={inputs.as_of}T23:59:59Z"] if inputs.as_of else []
    command += [f"--no-emit-package={pin.partition('==')[0]}" for pin in inputs.inherited]
    # Only a lock that names a maker's page may see the wheel folder, or it could differ by machine.
    if "wheel_pages" in inputs.install:
        command += wheel_options(inputs.install["wheel_pages"])
    lists = {"excludes": inputs.exclude, "overrides": inputs.override, "constraints": constraints}
    files = {name: "\n".join(lines) for name, lines in lists.items() if lines}
    command += [f"--{name}={name}" for name in files]
    files["requirements.in"] = "\n".join(inputs.requirements)
    return ask_uv((*command, *uv_options), tuple(files.items()))


@cache
def ask_uv(command: tuple[str, ...], files: tuple[tuple[str, str], ...]) -> str:
    """Remembered, since `new` needs one answer to choose releases, to try them and to lock them."""
    with tempfile.TemporaryDirectory() as scratch:
        for name, text in files:
            Path(scratch, name).write_text(text)
        resolved = subprocess.run(
            command, cwd=scratch, env=uv_environment(), capture_output=True, text=True
        )
    if not resolved.returncode:
        return resolved.stdout
    # uv leaves out each file that has no date, and then says that there are no versions.
    if "filtered by `exclude-newer`" in resolved.stderr and "published at" not in resolved.stderr:
        raise InputError(
            "the package index does not say when its files were uploaded, so it cannot give "
            "the releases of a day. For this command, name another in PIP_INDEX_URL"
        )
    raise ResolveError(resolved.stderr.strip())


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
