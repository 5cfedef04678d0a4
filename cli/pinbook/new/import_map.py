"""Which package supplies an import: pipreqs' table, and our list of well-known packages."""

import re
import sys
from functools import cache
from pathlib import Path

from packaging.utils import canonicalize_name

import install
from pinbook_shared.files import atomic, cache_dir, sha256_file

from ..locks import IMPORT_MAP_LOCK
from ..project import BUILD_LOCK
from ..uv_tool import find_uv

UNLIKE_THEIR_MODULES = {
    *("scikit-learn", "scikit-image", "scikit-bio", "scikit-plot", "opencv-python", "pillow"),
    *("beautifulsoup4", "pycryptodome", "pyshp", "pyyaml", "google-api-python-client"),
}
# In a tutorial these name the author's own file more often than the package that pipreqs gives.
PLAIN_WORDS = {
    *("analytics", "baidu", "bart", "constraint", "contracts", "editor", "forge", "functional"),
    *("fuzzy", "google", "path", "scratch", "singleton", "solution"),
    *("chef", "daemon", "dare", "em", "fuse", "harpy", "imdb", "pyasdf", "saga", "twitter"),
}


@cache
def listed_packages() -> dict[str, str]:
    """Import name to package, from packages.txt."""
    lines = Path(__file__).with_name("packages.txt").read_text("utf-8").splitlines()
    entries = [word.partition("=") for line in lines for word in line.partition("#")[0].split()]
    return {module: canonicalize_name(package or module) for module, _, package in entries}


@cache
def import_map() -> dict[str, str]:
    """pipreqs' table, which has only the imports that differ from their package's name, and ours.

    Some of its rows credit a plain word, such as `models`, to whichever package once shipped
    such a module. So a row counts only if its two names are alike, or the package is well known.
    """
    trusted = _well_known_packages()
    rows = dict(line.split(":") for line in _pipreqs_table().read_text("utf-8").split())
    rows = {module: package for module, package in rows.items() if module not in PLAIN_WORDS}
    alike = {
        module: canonicalize_name(package)
        for module, package in rows.items()
        if canonicalize_name(package) in trusted or _core(module) == _core(package)
    }
    return {**alike, **listed_packages()}


def is_well_known(module: str) -> bool:
    return import_map().get(module) in _well_known_packages()


def _well_known_packages() -> set[str]:
    return {*listed_packages().values(), *UNLIKE_THEIR_MODULES}


def _core(name: str) -> str:
    return re.sub(r"^(python|py)|(python|py)$", "", re.sub(r"[-_.]", "", name.lower()))


def _pipreqs_table() -> Path:
    folder = cache_dir("tools", f"import-map-{sha256_file(IMPORT_MAP_LOCK)[:12]}")
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with atomic(folder) as scratch:
            options = ["--target", str(scratch), "--python", sys.executable]
            install.sync(find_uv(), IMPORT_MAP_LOCK, BUILD_LOCK, *options, "--python-version=3.10")
    return folder / "pipreqs" / "mapping"
