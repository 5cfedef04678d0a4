"""Check a new recipe's name, and make its folder whole or not at all."""

import keyword
import os
import re
import shutil
import string
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pinbook_shared.console import note
from pinbook_shared.errors import InputError
from pinbook_shared.files import PARTIAL_SUFFIX, atomic
from pinbook_shared.manifest import SCRIPT_FOLDER, VARIANTS, read_toml

from ..generate import generated_files
from ..locks import is_fresh, locks_of, pins, write_lock
from ..project import (
    COMMAND_LOCK,
    RECIPES,
    ROOT,
    RecipeFolder,
    all_recipes,
    own_recipes,
    wanted_platform,
)
from .import_map import listed_packages

TEMPLATES = Path(__file__).parent / "templates"
NAME = re.compile(r"[a-z][a-z0-9]*(-[a-z0-9]+)*")
MAX_NAME_LENGTH = 50
BAKE_NAMES = {*VARIANTS, "default", "image"}
# Modules of the runner's environment that no lock names, and the folders of a run and a recipe.
RESERVED = {"pinbook", "pinbook_shared", "attr", "bench", "conftest", "example", "py", "test"}
RESERVED |= {"pip", "recipes", "runs", "sitecustomize", "tests"}


def destination(name: str) -> Path:
    """In the checkout a recipe joins the project's. Anywhere else it is ./NAME."""
    if not NAME.fullmatch(name) or len(name) > MAX_NAME_LENGTH:
        words = "-".join(re.findall("[a-z0-9]+", name.lower()))[:MAX_NAME_LENGTH]
        example = words if NAME.fullmatch(words) else "my-recipe"
        raise InputError(
            f"{name!r} cannot name an image and a Python package. Use up to {MAX_NAME_LENGTH} "
            f"lower-case letters, digits and hyphens, starting with a letter, as in {example}"
        )
    _refuse_to_shadow(name, pins(COMMAND_LOCK))
    for recipe in (*all_recipes(), *own_recipes()):
        if name == recipe.name:
            raise InputError(f"there is already a recipe {name}, in {recipe.path}")
    if name in BAKE_NAMES or name.removesuffix("-notebook").rpartition("-")[2] in VARIANTS:
        raise InputError(f"bake gives the name {name} a meaning of its own. Choose another")
    place = (RECIPES if Path.cwd().is_relative_to(ROOT) else Path.cwd()) / name
    if os.path.lexists(place):
        raise InputError(f"{place} already exists. Choose another name")
    return place


def _refuse_to_shadow(name: str, locked: list[str]) -> None:
    package = name.replace("-", "_")
    modules = {*RESERVED, *sys.stdlib_module_names, *listed_packages(), "sklearn", "cv2", "yaml"}
    for pin in locked:
        module = pin.partition("==")[0].replace("-", "_")
        modules |= {module, re.sub("^(python_|py)|_py$", "", module)}
    if package in modules or keyword.iskeyword(package):
        raise InputError(
            f"a package called {package} would clash with the Python module or keyword of that "
            f"name. Try my-{name}"
        )


def make_recipe(
    place: Path,
    template: str,
    values: Mapping[str, str],
    script_files: Mapping[str, Path],
    script_folders: Iterable[str] = (),
) -> None:
    """`values` go into the template as they are, so a user's text must come already quoted."""
    values = {
        "name": place.name,
        "package": place.name.replace("-", "_"),
        "platform": wanted_platform(),
        "locked_as_of": read_toml(ROOT / "pyproject.toml")["tool"]["pinbook"]["locked_as_of"],
        "shared": read_toml(ROOT / "shared" / "pyproject.toml")["project"]["version"],
        **values,
    }
    with drafting(place) as draft:
        for source in (TEMPLATES / "common", TEMPLATES / template):
            _fill(source, draft, values)
        for inner_name, file in script_files.items():
            copy = draft / SCRIPT_FOLDER / inner_name
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        for inner_name in script_folders:
            (draft / SCRIPT_FOLDER / inner_name).mkdir(parents=True, exist_ok=True)
            (draft / SCRIPT_FOLDER / inner_name / ".gitkeep").touch()


@contextmanager
def drafting(place: Path) -> Iterator[Path]:
    """Yield a folder to fill. It is then locked, and moved to its place."""
    name = place.name
    try:
        scratch = tempfile.TemporaryDirectory(PARTIAL_SUFFIX, ".", place.parent)
    except OSError as error:
        raise InputError(f"cannot write to {place.parent}: {error.strerror}") from error
    with scratch:
        draft = RecipeFolder(Path(scratch.name, name))
        yield draft.path
        note("Writing the locks")
        for environment in draft.environments():
            for lock, inputs in locks_of(environment):
                if not is_fresh(lock, inputs):
                    write_lock(lock, inputs)
            _refuse_to_shadow(name, pins(environment.lock))
        if place.parent != RECIPES:
            _write(generated_files(draft))
        draft.path.rename(place)  # It fails if a folder with content has appeared there since.
    if place.parent == RECIPES:
        try:
            _write(generated_files())
        except BaseException:
            shutil.rmtree(place)
            raise


def _fill(template: Path, folder: Path, values: Mapping[str, str]) -> None:
    for source in template.rglob("*.in"):
        name = str(source.relative_to(template).with_suffix(""))
        file = folder / name.replace("PACKAGE", values["package"])
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(string.Template(source.read_text("utf-8")).substitute(values), "utf-8")


def _write(files: Mapping[Path, str]) -> None:
    for path, text in files.items():
        with atomic(path) as scratch:
            scratch.write_text(text, "utf-8")
