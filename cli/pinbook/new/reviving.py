"""`new --from`: show what was inferred, let the user correct it, then prove it and wrap it."""

import os
import shlex
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any

import click
import msgspec
import tomli_w
from packaging.version import Version
from rich.console import Console
from stdlibs import stdlib_module_names

from pinbook_shared.console import note, stderr, stdout
from pinbook_shared.errors import InputError, RunFailed, printable, unknown
from pinbook_shared.files import sha256_file
from pinbook_shared.manifest import SCRIPT_FOLDER, Script
from pinbook_shared.script.source import is_notebook, read_as_notebook
from pinbook_shared.script.workplace import data_fingerprint

from ..project import RecipeFolder, host_platform, wanted_platform
from .builds import download_size, has_cuda
from .companions import companions_of
from .dating import PYTHONS, pythons_for, pythons_of
from .evidence import last_change
from .folder import make_recipe
from .hints import hints_for
from .import_map import import_map
from .mending import Search
from .needs import family
from .offers import offer_claims, offer_network
from .packages import (
    STOOD_IN,
    YOUR_CHOICE,
    Packages,
    infer_packages,
    names_used,
    offer_guesses,
    top_module,
)
from .pages import is_page, write_notebook
from .pages.faults import first_fault
from .proving import INSTALLED, KERNEL, Outcome, Problem, prove
from .reading import NeedsOldestPython, Tutorial, is_plain, read_tutorial
from .settling import YEAR, Plan, Wish
from .uses import Use

MAX_FILES_SHOWN = 10
LARGE_DOWNLOAD = 1_000_000_000
NOT_MENDED = "\nNo package or release that was tried mends that."
CUDA_VARIANT = '\n[variants.cuda]\npython = "3.11"\n'
ON_A_CARD = """
## On a card

`pinbook run {name} --variant cuda` takes the framework's CUDA build of that day.
It needs a card that the build knows.
"""


def revive(place: Path, file: Path, as_of: date | None, **options: Any) -> None:
    try:
        day, tutorial = _read(file, as_of, options["python"])
    except NeedsOldestPython:
        if options["python"]:
            raise
        options["python"] = min(PYTHONS, key=Version)
        day, tutorial = _read(file, as_of, options["python"])
    if not is_page(file):
        _wrap(place, file, tutorial, day, **options)
        return
    advice = ""
    with tempfile.TemporaryDirectory() as scratch:
        notebook = write_notebook(file, Path(scratch))
        if fault := first_fault(read_as_notebook(notebook)):
            note(printable(f"The page has a fault in {fault}"))
        try:
            _wrap(place, notebook, tutorial, day, is_faulty=bool(fault), **options)
        except RunFailed as error:
            if not fault:
                raise
            note(str(error).partition(NOT_MENDED)[0])
            advice = f", then run `pinbook repair {place.name}`"
    if fault:
        script = RecipeFolder(place).manifest.script
        assert script
        copy = place / script.file
        raise RunFailed(printable(f"{os.path.relpath(copy)}, {fault}\nCorrect it there{advice}"))


def _wrap(
    place: Path,
    file: Path,
    tutorial: Tutorial,
    day: date,
    *,
    python: str | None,
    added: Sequence[str],
    removed: Sequence[str],
    online: bool,
    yes: bool,
    is_faulty: bool = False,
) -> None:
    pythons = [python] if python else _pythons(tutorial, day)
    companions = companions_of(tutorial, file)
    packages = infer_packages(tutorial, pythons[0], day)
    for requirement in added:
        packages.add(requirement)
    offer_guesses(packages, day)
    for name in removed:
        packages.remove(name)

    asks = _asks(yes)
    console = stderr if asks else stdout
    _say(console, f"{file.name} as of {day}, on Python {pythons[0]}")
    _show_files(console, [name for name in companions.files if name != companions.script])
    _show_packages(console, packages)
    if asks:
        _correct_at_prompt(packages)
    elif packages.guesses and not yes:
        raise InputError(
            f"{', '.join(sorted(packages.guesses))}: a guess may be a stranger's package. "
            "Accept it with --yes or --with, or drop it with --without"
        )
    online = offer_network(companions.files.values(), console, asks, is_given=online)
    values = offer_claims(file, data_fingerprint(companions.files), console, asks)

    script = Script(
        file=f"{SCRIPT_FOLDER}/{companions.script}",
        python=pythons[0],
        as_of=str(day),
        requirements=packages.requirements,
        system=sorted(packages.system),
        ipython=tutorial.needs_ipython and not is_notebook(file),
        online=online,
    )
    wish = _wish(script, pythons, tutorial, packages)
    plan, problems = _search(place.name, wish, tutorial, yes, is_faulty)
    is_for_cards = has_cuda(plan.script, plan.versions)
    values |= {
        "script": script_table(plan.script),
        "as_of": str(day),
        "python": plan.script.python,
        "checksum": sha256_file(file),
        "cuda": CUDA_VARIANT if is_for_cards else "",
        "on_a_card": ON_A_CARD.format(name=place.name) if is_for_cards else "",
    }
    make_recipe(place, "script", values, companions.files, companions.empty_folders)
    if plan.script.python != pythons[0]:
        _say(
            stdout, f"These releases are for Python {plan.script.python}, so the recipe takes that."
        )
    show_changes(plan)
    _report(place, problems)


def _read(file: Path, as_of: date | None, python: str | None) -> tuple[date, Tutorial]:
    if as_of and as_of > date.today():
        raise InputError(f"--as-of {as_of} is in the future. Give the day the tutorial was written")
    if python and python not in PYTHONS:
        raise unknown("Python", python, PYTHONS)
    if not is_plain(file.name) or file.name.startswith("."):
        raise InputError(f"{file.name!r}: give the file a plain name that does not start with '.'")
    day = as_of or last_change(file)
    tutorial = read_tutorial(file, python or pythons_of(day or date.today())[0])
    # A commit long after the notebook's last run has moved the file, or mended its text.
    if not as_of and tutorial.saved_day and (not day or tutorial.saved_day < day - YEAR / 2):
        day = tutorial.saved_day
        note(f"The notebook says that it was last run on {day}.")
    elif not day:
        raise InputError(
            f"git knows no date for {file}, so --from needs --as-of, the day that it was written"
        )
    elif not as_of:
        note(f"git says that {file.name} was last changed on {day}.")
    if not (python or pythons_of(day, tutorial.oldest_minor)):
        raise InputError(
            f"{file} has syntax of Python 3.{tutorial.oldest_minor}, which came out after {day}. "
            "Give a later --as-of"
        )
    return day, tutorial


def _pythons(tutorial: Tutorial, day: date) -> list[str]:
    """The one that last ran the notebook comes first."""
    of_the_day = pythons_of(day, tutorial.oldest_minor)
    saved = [python for python in of_the_day if python == tutorial.saved_python]
    return list(dict.fromkeys([*saved, *pythons_for(day, tutorial.oldest_minor)]))


def _wish(script: Script, pythons: list[str], tutorial: Tutorial, packages: Packages) -> Wish:
    chosen = packages.chosen.items()
    return Wish(
        script,
        tuple(pythons),
        authors_python=tutorial.saved_python if tutorial.saved_python == pythons[0] else None,
        names=frozenset(names_used(tutorial)),
        hints=hints_for(tutorial, packages, date.fromisoformat(script.as_of)),
        kept=frozenset(name for name, (x, why) in chosen if why == YOUR_CHOICE and x.specifier),
        refused=frozenset(packages.refused),
        uncertain=frozenset(packages.uncertain),
    )


def _search(
    name: str, wish: Wish, tutorial: Tutorial, yes: bool, is_faulty: bool
) -> tuple[Plan, Sequence[Problem]]:
    """No release makes a faulty page run, so its search waits until it is corrected."""
    largest = 0

    def check(plan: Plan) -> Outcome:
        nonlocal largest
        if (sys.platform, host_platform()) != ("linux", wanted_platform()):
            note("Its packages cannot be installed on this machine, so its imports were not tried.")
            return Outcome(INSTALLED)
        if (size := download_size(plan.script)) > 1.5 * largest:
            largest = size
            _state_size(size, plan, _asks(yes))
        return prove(name, plan.script, _uses(tutorial, wish, plan.script.python))

    note(f"Resolving the releases of {wish.day}")
    best = Search(check, confirmer(yes), tries_other_releases=not is_faulty).best_for(wish)
    if best.plan is None and is_page(tutorial.file):  # Its notebook is kept, to be corrected.
        bare = msgspec.structs.replace(wish.script, requirements=["ipykernel"], system=[])
        return Plan(bare, {}, ("no package but the kernel is locked",)), best.outcome.problems
    if best.plan is None:
        raise InputError(
            f"{best.outcome.problems[0]}\nEither the index lacks a release, or these do not go "
            "together. Correct the packages with --with and --without, or try another index"
        )
    return best.plan, best.outcome.problems


def _state_size(size: int, plan: Plan, asks: bool) -> None:
    is_for_cards = "torch" in plan.versions and "torch" not in plan.script.cpu_builds
    why = ", since no build of that torch for the CPU alone can be had" if is_for_cards else ""
    note(f"Up to {max(1, round(size / 1e6)):,} MB to download{why}.")
    if asks and size > LARGE_DOWNLOAD:
        click.confirm("Go on?", default=True, abort=True, err=True)


def _uses(tutorial: Tutorial, wish: Wish, python: str) -> list[Use]:
    """What is not a package's to supply is left out, or may be missing."""
    fetches_code = any("clone" in x or ".py" in x or "unzip" in x for x in tutorial.commands)
    uses = [KERNEL] if tutorial.needs_ipython and "ipykernel" not in wish.refused else []
    for use in tutorial.uses:
        module = top_module(str(use))
        package = import_map().get(module)
        if module in stdlib_module_names(python) or module in STOOD_IN:
            continue
        if family(package or module) in wish.refused or (fetches_code and not package):
            use = replace(use, is_certain=False)
        uses.append(use)
    return uses


def _report(place: Path, problems: Sequence[Problem]) -> None:
    for problem in {x.cause: x for x in reversed(problems) if not x.is_certain}.values():
        note(f"A run fails if it comes to {problem}")
    if problems and problems[0].is_certain:
        raise RunFailed(
            f"{problems[0]}{NOT_MENDED} "
            f"{os.path.relpath(place)} is written, for you to edit: put a missing module beside "
            f"the script, or change recipe.toml and run `pinbook lock {place.name}`"
        )


def script_table(script: Script) -> str:
    """As recipe.toml has it, without what is empty and without the user's patterns and cells."""
    keys = msgspec.to_builtins(script)
    kept = {key: x for key, x in keys.items() if x and key not in ("patterns", "cells")}
    return tomli_w.dumps({"script": {**kept, "requirements": script.requirements}}).strip()


def show_changes(plan: Plan) -> None:
    if plan.changes:
        _say(stdout, "Changed:")
    for change in plan.changes:
        _say(stdout, f"  {change}")


def confirmer(yes: bool) -> Callable[[str], bool]:
    def accepts(package: str) -> bool:
        guess = f"{package} holds the missing module, but that it is the right package is a guess."
        if _asks(yes):
            return click.confirm(f"{guess} Install it?", default=True, err=True)
        if not yes:
            note(f"{guess} --yes accepts it.")
        return yes

    return cache(accepts)


def _asks(yes: bool) -> bool:
    return sys.stdin.isatty() and not yes


def _say(console: Console, text: str) -> None:
    """A file's own text must not reach the terminal as an escape sequence."""
    console.print(printable(text), soft_wrap=True)


def _show_files(console: Console, names: list[str]) -> None:
    if names:
        more = len(names) - MAX_FILES_SHOWN
        shown = ", ".join(names[:MAX_FILES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
        _say(console, f"Copied with it: {shown}")


def _show_packages(console: Console, packages: Packages) -> None:
    _say(console, "Packages:" if packages.chosen else "Packages: none")
    width = max(map(len, packages.requirements), default=0)
    for _, (requirement, reason) in sorted(packages.chosen.items()):
        _say(console, f"  {requirement!s:<{width}}  ({reason})")
    for program, reason in sorted(packages.system.items()):
        _say(console, f"  {program:<{width}}  (from conda-forge: {reason})")
    if packages.not_followed:
        _say(console, f"Not taken from its pip lines: {', '.join(packages.not_followed)}")
    if packages.unknown_imports:
        names = ", ".join(packages.unknown_imports)
        _say(console, f"Unknown imports, for which nothing is installed: {names}")
        _say(console, "  Name a package with --with, or put the missing module beside the file.")


def _correct_at_prompt(packages: Packages) -> None:
    """Before resolving, since that may already build a source package, which runs its code."""
    question = "Enter to go on, or corrections (numpy==1.18.4 adds or pins, -numpy drops)"
    while answer := click.prompt(question, "", show_default=False, err=True).strip():
        if answer.lower() in ("y", "yes"):
            return
        if answer.lower() in ("n", "no", "q", "quit"):
            raise click.Abort
        try:
            for word in shlex.split(answer):
                if word.startswith("-"):
                    packages.remove(word[1:])
                else:
                    packages.add(word.removeprefix("+"))
        except ValueError as error:
            note(str(error))
        _show_packages(stderr, packages)
