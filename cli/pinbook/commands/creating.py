"""new and repair: start a recipe from a template, another recipe or an old tutorial."""

import os
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from pinbook_shared.console import note

from ..project import find_recipe


@click.command()
@click.argument("name")
@click.option("--like", metavar="RECIPE", help="Copy this recipe, to edit it.")
@click.option(
    "--from",
    "file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Wrap this .py script, .ipynb notebook, or page (.md, .html, .txt).",
)
@click.option(
    "--as-of",
    type=click.DateTime(["%Y-%m-%d", "%Y/%m/%d"]),
    metavar="YYYY-MM-DD",
    help="The day whose releases it gets.  [default: its date in git, or a notebook's last run]",
)
@click.option("--python", metavar="3.N", help="The script's Python.  [default: one of that date]")
@click.option(
    "--with",
    "added",
    multiple=True,
    metavar="REQUIREMENT",
    help="Add or pin a package. May be repeated.",
)
@click.option(
    "--without",
    "removed",
    multiple=True,
    metavar="PACKAGE",
    help="Drop an inferred package. May be repeated.",
)
@click.option("--online", is_flag=True, help="The script downloads, so give it a network.")
@click.option("--yes", "-y", is_flag=True, help="Accept the packages, guesses too, without asking.")
def new(
    name: str,
    like: str | None,
    file: Path | None,
    as_of: datetime | None,
    yes: bool,
    **options: Any,
) -> None:
    """Make a recipe: a small working one, a copy of another, or a revived tutorial."""
    from ..new.copying import copy_recipe
    from ..new.folder import destination, drafting, make_recipe
    from ..new.reviving import revive

    if like and file:
        raise click.UsageError("give --like or --from, not both")
    if not file and (as_of or any(options.values())):
        raise click.UsageError("--as-of, --python, --with, --without and --online need --from")
    place = destination(name)
    if file:
        revive(place, file, as_of.date() if as_of else None, yes=yes, **options)
    elif like is not None:
        original = find_recipe(like)
        with drafting(place) as draft:
            copy_recipe(original, place, draft)
    else:
        make_recipe(place, "model", {}, {})
    click.echo(f"Made {os.path.relpath(place)}")
    note(f"Run it with `pinbook run {name}`.")


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("recipe")
@click.argument("run_options", nargs=-1, type=click.UNPROCESSED)
@click.option("--yes", "-y", is_flag=True, help="Accept a guessed package without asking.")
def repair(recipe: str, run_options: Sequence[str], yes: bool) -> None:
    """Mend the lock of a wrapped script whose run fails. It takes the options of `run`."""
    from ..new import repairing

    repairing.repair(find_recipe(recipe), run_options, yes=yes)
