"""`new --like`: a recipe's files under another name."""

import os
import re
import shutil
import symtable
from pathlib import Path
from urllib.parse import quote

from gather import is_ignored
from pinbook_shared.errors import InputError
from pinbook_shared.files import files_under
from pinbook_shared.manifest import SCRIPT_FOLDER

from ..project import RECIPES, ROOT, RecipeFolder

# Named, so that runs and data which were left beside them stay behind.
PARTS = (
    *("*.md", "*.toml", "bench.py", "lesson.ipynb", "benchmarks", "examples", "locks"),
    *("notebook", "parity", SCRIPT_FOLDER, "src", "tests"),
)
TEXTS = (".ipynb", ".md", ".py", ".toml")


def copy_recipe(original: RecipeFolder, place: Path, draft: Path) -> None:
    """Fill `draft`, which will be moved to `place`."""
    old, new = original.manifest.package, place.name.replace("-", "_")
    if old == original.name:
        raise InputError(
            f"the name {old} is one word, which its files may also use for other things. "
            f"Copy {original.path} yourself, and rename its package"
        )
    for file in (x for part in PARTS for top in original.path.glob(part) for x in files_under(top)):
        name = file.relative_to(original.path)
        if is_ignored(name):
            continue
        copy = draft.joinpath(*(new if part == old else part for part in name.parts))
        copy.parent.mkdir(parents=True, exist_ok=True)
        if file.suffix not in TEXTS or name.parts[0] == SCRIPT_FOLDER:
            shutil.copyfile(file, copy)
            continue
        text = file.read_text("utf-8")
        if file.suffix == ".py" and _would_clash(name, text, old, new):
            raise InputError(
                f"a package called {new} would clash with that name in {file}. Try my-{place.name}"
            )
        copy.write_text(_renamed(text, original, place), "utf-8")
    _say_whose_copy(draft / "README.md", original)


def _renamed(text: str, original: RecipeFolder, place: Path) -> str:
    """Addresses stay, and links to pinbook's own pages still lead there."""
    names = {original.name: place.name, original.manifest.package: place.name.replace("-", "_")}
    if place.parent != RECIPES:
        names[f"recipes/{original.name}"] = place.name
        text = text.replace("./pinbook ", "pinbook ")
    root = quote(os.path.relpath(ROOT, place))

    def replacement(found: re.Match[str]) -> str:
        return f"]({root}/{found['page']}" if found["page"] else names.get(found[0], found[0])

    pattern = rf"\]\(\.\./\.\./(?P<page>[^)]+)|https?://\S+|\b({'|'.join(names)})\b"
    return re.sub(pattern, replacement, text, flags=re.ASCII)


def _would_clash(file: Path, code: str, old: str, new: str) -> bool:
    """With a module of the tests, or with a variable in a scope that uses the package."""

    def uses_package(scope: symtable.SymbolTable) -> bool:
        return old in scope.get_identifiers() or any(map(uses_package, scope.get_children()))

    def hides_package(scope: symtable.SymbolTable) -> bool:
        is_hidden = new in scope.get_identifiers() and uses_package(scope)
        return is_hidden or any(map(hides_package, scope.get_children()))

    if file.parts[0] != "src" and new in file.with_suffix("").parts[:2]:
        return True
    return hides_package(symtable.symtable(code, str(file), "exec"))


def _say_whose_copy(readme: Path, original: RecipeFolder) -> None:
    if readme.exists():
        title, _, rest = readme.read_text("utf-8").partition("\n")
        origin = f"This began as a copy of {original.name}. Its results and claims are that one's."
        readme.write_text(f"{title}\n\n{origin}\n{rest}", "utf-8")
