"""test, lock and doctor, and the two commands that tox calls."""

import os
import sys
from collections.abc import Sequence

import click

from pinbook_shared.console import note
from pinbook_shared.errors import InputError
from pinbook_shared.files import atomic

from ..job import Job
from ..project import DEV_LOCK, ROOT, SHARED_SOURCE, find_recipe, select_recipes
from . import environment_options

COMMON_SUITES = ["lint", "types", "shared", "command"]
CONTRACT_TESTS = ROOT / "tests" / "contract"


@click.command()
@click.argument("recipe", required=False)
@environment_options
def test(recipe: str | None, variant: str, runtime: str) -> None:
    """Run tox: in images where an engine answers, else in the locked venvs."""
    from ..generate import default_suites
    from ..runtimes import choose_runtime
    from ..venvs import call

    recipes = select_recipes(recipe)
    runtime = choose_runtime(runtime)
    suites = default_suites(recipes, runtime, variant)
    if not suites:
        raise InputError(f"there are no tests for the {variant} variant in the {runtime} runtime")
    note(f"Runtime: {runtime}")
    suites = suites if recipe else COMMON_SUITES + suites
    tox = [sys.executable, "-I", "-m", "tox", "run", "-e", ",".join(suites)]
    sys.exit(1 if call(tox, ROOT, {**os.environ, "PINBOOK_TEST_RUNTIME": runtime}) else 0)


@click.command(hidden=True)
@click.argument("recipe")
@click.argument("pytest_arguments", nargs=-1)
@click.option("--addon", help="Run this add-on's tests instead.")
@environment_options
def suite(
    recipe: str, pytest_arguments: Sequence[str], addon: str | None, variant: str, runtime: str
) -> None:
    """Run a recipe's tests and the contract's, in its environment."""
    import tempfile
    from pathlib import Path

    from ..runtimes import choose_runtime, enter

    folder = find_recipe(recipe)
    runtime = choose_runtime(runtime)
    entered = enter(folder.environment(variant, addon), runtime)
    there = entered.recipe_folder
    command: list[str | Path] = [entered.addon_python if addon else "python", "-m", "pytest", "-ra"]
    command += ["-p", "no:cacheprovider", "-c", f"{there}/pyproject.toml", *pytest_arguments]
    if addon:
        command += [f"{there}/{folder.addons[addon].tests}"]
    else:
        command += [f"{there}/tests", CONTRACT_TESTS]
    variables = {"PINBOOK_TEST_RUNTIME": runtime, "PINBOOK_RECIPE_FOLDER": there}
    with tempfile.TemporaryDirectory() as scratch:
        job = Job(command, Path(scratch), reads=[CONTRACT_TESTS], variables=variables)
        sys.exit(entered.run(job))


@click.command(hidden=True)
@click.argument("command", nargs=-1, required=True)
def dev(command: Sequence[str]) -> None:
    """Run a command in the locked environment of ruff, mypy and pytest."""
    from ..venvs import activated, call, ensure_venv

    variables = activated([ensure_venv("dev", DEV_LOCK)], [ROOT / "cli", SHARED_SOURCE])
    sys.exit(call(command, None, variables))


@click.command()
@click.argument("recipe", required=False)
@click.option("--check", is_flag=True, help="Change nothing, and fail if anything is stale.")
@click.option("--tools", is_flag=True, help="Only the locks of pinbook's own tools.")
def lock(recipe: str | None, check: bool, tools: bool) -> None:
    """Rewrite the stale locks, bake targets, tox environments and support table."""
    import itertools

    from ..generate import generated_files
    from ..locks import environment_inputs, is_fresh, tool_locks, write_lock

    # Lazily, since an add-on's inputs include the lock that was written just before it.
    recipe_locks = (
        (environment.lock, environment_inputs(environment))
        for folder in ([] if tools else select_recipes(recipe))
        for environment in folder.environments()
    )
    stale = []
    for path, inputs in itertools.chain([] if recipe else tool_locks(), recipe_locks):
        if not is_fresh(path, inputs):
            stale.append(path)
            if not check:
                write_lock(path, inputs)
    for path, text in generated_files().items():
        if path.read_text("utf-8") != text:
            stale.append(path)
            if not check:
                with atomic(path) as scratch:
                    scratch.write_text(text, "utf-8")
    for path in stale:
        click.echo(f"{'Stale' if check else 'Wrote'}: {path.relative_to(ROOT)}")
    if check and stale:
        raise click.ClickException("run `./pinbook lock` to bring these up to date")
    note("Locks and generated files are fresh.")


@click.command()
def doctor() -> None:
    """Say what is missing on this machine, and how to get it."""
    from ..doctor import examine

    sys.exit(0 if examine() else 1)
