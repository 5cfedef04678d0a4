"""list."""

import click

from pinbook_shared.console import note, stdout
from pinbook_shared.errors import InputError
from pinbook_shared.manifest import DEFAULT_PROFILE

from ..project import RecipeFolder, all_recipes, own_recipes


@click.command("list")
def list_recipes() -> None:
    """Show the recipes, with their variants, platforms and profiles."""
    for recipe in all_recipes():
        _show(recipe)
    for recipe in own_recipes():
        try:
            _show(recipe)
        except InputError as error:  # Another program may have a recipe.toml too.
            note(f"Left out: {error}")


def _show(recipe: RecipeFolder) -> None:
    manifest = recipe.manifest
    variants = [f"{name} ({', '.join(x.platforms)})" for name, x in manifest.variants.items()]
    facts = [manifest.framework, ", ".join(variants)]
    if recipe.is_own:
        facts.append(f"in {recipe.path}")
    stdout.print(recipe.name, style="bold", end="  ")
    stdout.print("; ".join(facts), style="dim", soft_wrap=True)
    stdout.print(f"  {manifest.summary}", soft_wrap=True)
    for name, profile in manifest.profiles.items():
        stdout.print(f"    {name:<9} {profile.description}", soft_wrap=True)
    if manifest.profile_for_data != DEFAULT_PROFILE:
        stdout.print(f"    With --data, the default is {manifest.profile_for_data}.")
