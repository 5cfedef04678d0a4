"""The parts of docker-bake.hcl, tox.ini and docs/support.md that follow from the recipes."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pinbook_shared.bench import markdown_table
from pinbook_shared.errors import InputError
from pinbook_shared.manifest import DEFAULT_VARIANT, read_toml
from pinbook_shared.run.claims import describe_bound

from .project import ROOT, RecipeFolder, all_recipes

GENERATED = re.compile(r"(BEGIN GENERATED[^\n]*\n).*?([^\n]*END GENERATED)", re.DOTALL)


@dataclass(frozen=True)
class Suite:
    """A recipe's tox environment."""

    name: str
    description: str
    arguments: str
    runtimes: tuple[str, ...]
    """The runtimes under which a plain `pinbook test` includes it."""
    variant: str = DEFAULT_VARIANT


def suites(recipe: RecipeFolder) -> Iterator[Suite]:
    name = recipe.name
    for variant in recipe.manifest.variants:
        arguments = f"--runtime docker --variant {variant}"
        yield Suite(f"{name}-{variant}", "pytest inside the image", arguments, ("docker",), variant)
    yield Suite(f"{name}-venv", "pytest in the locked venv", "--runtime venv", ("venv",))
    for addon_name, addon in recipe.addons.items():
        if addon.tests:
            yield Suite(
                f"{name}-{addon.tests}",
                f"pytest on {addon.tests}/, with the {addon_name} add-on",
                f"--runtime venv --addon {addon_name}",
                () if addon.optional else ("docker", "venv"),
            )


def default_suites(recipes: list[RecipeFolder], runtime: str, variant: str) -> list[str]:
    return [
        suite.name
        for recipe in recipes
        for suite in suites(recipe)
        if runtime in suite.runtimes and suite.variant == variant
    ]


def base_images() -> dict[str, str]:
    return read_toml(ROOT / "images" / "bases.toml")


def generated_files() -> dict[Path, str]:
    """Each file, with the text that it should have."""
    recipes = all_recipes()
    parts = {
        ROOT / "docker-bake.hcl": _bake(recipes),
        ROOT / "tox.ini": _tox(recipes),
        ROOT / "docs" / "support.md": _support(recipes),
    }
    return {path: _with_part(path.read_text("utf-8"), part) for path, part in parts.items()}


def _with_part(text: str, part: str) -> str:
    return GENERATED.sub(lambda match: match[1] + part + match[2], text)


def _bake(recipes: list[RecipeFolder]) -> str:
    bases = base_images()
    images = ""
    groups: dict[str, list[str]] = {DEFAULT_VARIANT: []}
    for recipe in recipes:
        for image in recipe.environments():
            if image.python not in bases:
                raise InputError(f"images/bases.toml has no base for Python {image.python}")
            images += (
                f'  {{ recipe = "{recipe.name}", tag = "{image.tag}", variant = "{image.variant}", '
                f'addon = "{image.addon or ""}", python = "{image.python}" }},\n'
            )
            if not image.addon:
                groups.setdefault(image.variant, []).append(image.name)
                groups.setdefault(recipe.name, []).append(image.name)
    pins = "".join(f'  "{python}" = "{base}"\n' for python, base in bases.items())
    return f"BASES = {{\n{pins}}}\n\nIMAGES = [\n{images}]\n\n" + "".join(
        f'group "{name}" {{ targets = {json.dumps(targets)} }}\n'
        for name, targets in groups.items()
    )


def _tox(recipes: list[RecipeFolder]) -> str:
    default = ", ".join(default_suites(recipes, "docker", DEFAULT_VARIANT))
    return f"[recipes]\ndefault = {default}\n" + "".join(
        f"\n[testenv:{suite.name}]\ndescription = {suite.description}\n"
        f"commands = python pinbook suite {recipe.name} {suite.arguments} -- {{posargs}}\n"
        for recipe in recipes
        for suite in suites(recipe)
    )


def _support(recipes: list[RecipeFolder]) -> str:
    images = [
        (
            f"[{recipe.name}](../recipes/{recipe.name}/README.md)",
            recipe.manifest.framework,
            f"`{image.image}`",
            image.python,
            recipe.manifest.locked_as_of,
        )
        for recipe in recipes
        for image in recipe.environments()
        if not image.addon
    ]
    claims = [
        (recipe.name, f"`{name}`", f"`{claim.metric}` {describe_bound(claim)}", claim.source)
        for recipe in recipes
        for name, profile in recipe.manifest.profiles.items()
        for claim in profile.claims
    ]
    return (
        "\n"
        + markdown_table(["recipe", "framework", "image", "Python", "releases as of"], images)
        + "\n"
        + markdown_table(["recipe", "profile", "claim", "source of the bound"], claims)
        + "\n"
    )
