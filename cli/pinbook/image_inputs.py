"""What decides an image's content, in terms that are the same on every machine."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

from pinbook_shared.errors import InputError, printable
from pinbook_shared.files import sha256_tree

from .generate import bake_file
from .project import ROOT, SHARED_SOURCES, Environment

IMAGES = ROOT / "images"
DEFAULT_CHIP = "910b"


def files(environment: Environment) -> list[Path]:
    """What the Dockerfile reads."""
    build = [IMAGES / "Dockerfile", IMAGES / "locks", *sorted(IMAGES.glob("*.py"))]
    recipe = sorted(environment.recipe.path.iterdir())
    recipe = [part for part in recipe if part.name != "runs" and part.name[0] != "."]
    return [*build, *SHARED_SOURCES, *recipe]


def are_in_git(environment: Environment) -> bool:
    return not environment.recipe.is_own and (ROOT / ".git").exists() and bool(shutil.which("git"))


def refuse_stray_files(environment: Environment) -> None:
    """An image takes all of a recipe's folder. One that leaves must not take the user's data."""
    if not are_in_git(environment):
        return
    like_docker = [f"--exclude={pattern}" for pattern in (".*", "__pycache__", "runs")]
    command = ["git", "ls-files", "-z", "--others", *like_docker, "--"]
    listing = subprocess.check_output([*command, *files(environment)], cwd=ROOT)
    if strays := os.fsdecode(listing).split("\0")[:-1]:
        more = f" and {len(strays) - 1} more" * (len(strays) > 1)
        raise InputError(
            printable(f"{environment.image} would carry {strays[0]}{more}, which git does not ")
            + "track. Move away what is private, and `git add` the rest"
        )


def checksum(environment: Environment) -> str:
    """Equal in every clone and in an installed pinbook, and unchanged by other recipes."""
    # The bake file of a user's own recipe says where pinbook lies.
    plan = [line for line in bake_file([environment.recipe]).splitlines() if line[:8] != "PROJECT "]
    parts = [environment.image, environment.platform, sha256_tree(files(environment)), *plan]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


def base_settings(environment: Environment) -> dict[str, str]:
    """Those that give this image another base. A registry's mirror serves the same one."""
    names = ["PINBOOK_BASE"]
    if environment.variant == "ascend":
        names = ["PINBOOK_ASCEND_BASE", "PINBOOK_CHIP"]
    if environment.recipe.manifest.script:
        names.append("PINBOOK_SCRIPT_BASE")
    settings = {name: os.environ.get(name, "") for name in names}
    return {name: value for name, value in settings.items() if value not in ("", DEFAULT_CHIP)}
