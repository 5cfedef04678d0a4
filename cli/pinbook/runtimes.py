"""Choose a runtime and enter a recipe's environment with it."""

from pinbook_shared.console import note
from pinbook_shared.errors import InputError

from .containers import DockerRuntime
from .engine import engine_problem
from .locks import require_fresh
from .project import Environment
from .venvs import VenvRuntime

Runtime = DockerRuntime | VenvRuntime


def choose_runtime(wanted: str) -> str:
    """`auto` takes Docker where an engine answers."""
    if wanted == "venv":
        return "venv"
    problem = engine_problem()
    if problem and wanted == "docker":
        raise InputError(f"no Docker engine answers ({problem}). See `./pinbook doctor`")
    return "venv" if problem else "docker"


def enter(environment: Environment, wanted: str) -> Runtime:
    """Build what is missing or stale, and say what is used."""
    require_fresh(environment)
    uses_docker = choose_runtime(wanted) == "docker"
    runtime = DockerRuntime(environment) if uses_docker else VenvRuntime(environment)
    note(f"Runtime: {runtime.description}")
    return runtime
