"""The parts of `pinbook_shared` that lie in extras/, and which of them a recipe runs."""

from .errors import unknown
from .manifest import Manifest

# What each folder of extras/ adds to the package.
EXTRAS = {
    "mindspore": ("feeding.py", "on_mindspore"),
    "numba": ("compiling.py", "simd.py"),
    "ranks": ("launch", "team.py"),
    "script": ("script",),
    "testing": ("bench.py", "faults.py", "lessons.py", "testing.py"),
}


def extras_of(manifest: Manifest) -> list[str]:
    names = set(manifest.extras)
    for name in names - EXTRAS.keys():
        raise unknown("extra", name, EXTRAS)
    if manifest.launcher:
        names.add("ranks")
    if manifest.script:
        names.add("script")
    return sorted(names)
