"""The source files that an image takes. The Dockerfile runs this to copy them.

    python gather.py PROJECT RECIPE_FOLDER TARGET

Tests, pages, lessons and the extras that the recipe does not use stay out.
"""

import shutil
import sys
from pathlib import Path

from pinbook_shared.extras import extras_of
from pinbook_shared.files import files_under
from pinbook_shared.manifest import MANIFEST_FILE, SCRIPT_FOLDER, read_manifest


def source_files(project: Path, recipe: Path) -> dict[Path, Path]:
    """Each file, by its place under /opt/pinbook."""
    manifest = read_manifest(recipe / MANIFEST_FILE)
    shared = [project / "shared", *(project / "extras" / name for name in extras_of(manifest))]
    parts = [(folder, "src", Path("shared")) for folder in shared]
    for part in (MANIFEST_FILE, "src", SCRIPT_FOLDER):
        parts.append((recipe, part, Path("recipes", manifest.name)))
    return {
        place / file.relative_to(folder): file
        for folder, part, place in parts
        for file in files_under(folder / part)
        if not is_ignored(file.relative_to(folder))
    } | {Path("entrypoint.py"): project / "images" / "entrypoint.py"}


def is_ignored(name: Path) -> bool:
    """As .dockerignore has it. A .gitkeep holds an empty folder that a script writes in."""
    if name.match(".gitkeep") and name.parts[0] == SCRIPT_FOLDER:
        return False
    return any(part == "runs" or part.startswith(".") for part in name.parts)


def gather(project: Path, recipe: Path, target: Path) -> None:
    """Modes differ from one checkout to the next, so a file is executable if it starts with #!."""
    for name, file in source_files(project, recipe).items():
        copy = target / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
        with copy.open("rb") as content:
            if content.read(2) == b"#!":
                copy.chmod(0o755)


if __name__ == "__main__":
    gather(*map(Path, sys.argv[1:]))
