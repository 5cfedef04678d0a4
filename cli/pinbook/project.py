"""The checkout, its recipes, and the environments that they declare."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pinbook_shared.errors import InputError, unknown
from pinbook_shared.manifest import MANIFEST_FILE, Addon, Manifest, read_manifest

ROOT = Path(__file__).resolve().parents[2]
SHARED_SOURCE = ROOT / "shared" / "src"
COMMAND_LOCK = ROOT / "cli" / "locks" / "command.txt"
DEV_LOCK = ROOT / "cli" / "locks" / "dev.txt"
UV_LOCK = ROOT / "images" / "locks" / "uv.txt"
BUILD_LOCK = ROOT / "images" / "locks" / "build.txt"

NOTEBOOK = "notebook"
PEERS = "peers"


@dataclass(frozen=True)
class RecipeFolder:
    path: Path

    @property
    def name(self) -> str:
        return self.path.name

    @cached_property
    def manifest(self) -> Manifest:
        manifest = read_manifest(self.path / MANIFEST_FILE)
        if manifest.name != self.name:
            raise InputError(f"{self.path}: its package must be {self.name.replace('-', '_')}")
        return manifest

    @property
    def addons(self) -> dict[str, Addon]:
        """The declared add-ons, and JupyterLab, which every recipe has."""
        declared = self.manifest.addons
        notebook_tests = declared[NOTEBOOK].tests if NOTEBOOK in declared else None
        return {**declared, NOTEBOOK: Addon(extends=True, tests=notebook_tests)}

    def environment(self, variant: str, addon: str | None = None) -> "Environment":
        if variant not in self.manifest.variants:
            variants = ", ".join(self.manifest.variants)
            raise InputError(f"{self.name} has no {variant} variant. It has: {variants}")
        if addon is not None and addon not in self.addons:
            raise unknown("add-on", addon, self.addons)
        return Environment(self, variant, addon)

    def environments(self) -> list["Environment"]:
        """Each variant, followed by its add-ons."""
        return [
            Environment(self, variant, addon)
            for variant in self.manifest.variants
            for addon in (None, *self.addons)
        ]


@dataclass(frozen=True)
class Environment:
    """One image, or the venvs that match it."""

    recipe: RecipeFolder
    variant: str
    addon: str | None = None

    @property
    def tag(self) -> str:
        return f"{self.variant}-{self.addon}" if self.addon else self.variant

    @property
    def name(self) -> str:
        return f"{self.recipe.name}-{self.tag}"

    @property
    def image(self) -> str:
        return f"pinbook/{self.recipe.name}:{self.tag}"

    @property
    def lock(self) -> Path:
        return self.recipe.path / "locks" / f"{self.tag}.txt"

    @property
    def python(self) -> str:
        return self.recipe.manifest.variants[self.variant].python

    @property
    def without_addon(self) -> "Environment":
        return Environment(self.recipe, self.variant)


def all_recipes() -> list[RecipeFolder]:
    return [RecipeFolder(path.parent) for path in sorted(ROOT.glob(f"recipes/*/{MANIFEST_FILE}"))]


def find_recipe(name: str) -> RecipeFolder:
    recipes = {recipe.name: recipe for recipe in all_recipes()}
    if name not in recipes:
        raise unknown("recipe", name, recipes)
    return recipes[name]


def select_recipes(name: str | None) -> list[RecipeFolder]:
    return all_recipes() if name is None else [find_recipe(name)]
