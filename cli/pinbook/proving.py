"""Find how far an image can be proven here: install its lock, build it, test it."""

import os
import sys
import tempfile
from pathlib import Path

import install
from pinbook_shared.devices import find_cards
from pinbook_shared.errors import InputError
from pinbook_shared.files import cache_dir
from pinbook_shared.manifest import DEFAULT_VARIANT

from . import support
from .children import call
from .images import ensure_image
from .locks import platform_option, require_fresh
from .project import BUILD_LOCK, ROOT, Environment, host_platform
from .pythons import find_python
from .uv_tool import find_uv

ELF_MACHINES = {"amd64": 62, "arm64": 183}


def prove_image(image: Environment, install_only: bool, index_only: bool) -> tuple[str, str | None]:
    """The level reached, and what stopped it short of the next."""
    if image.recipe.is_own:
        raise InputError("the support table lists only the project's own recipes")
    require_fresh(image)
    is_partial = index_only and bool(image.declared.wheels)
    builds = not (install_only or is_partial) and image.platform == host_platform()
    level, problem = support.LOCKED, None
    try:
        if builds:
            ensure_image(image)
            level = support.BUILT
            level = _test(image)
        else:
            check_install(image, is_partial)
            level = support.PARTLY_INSTALLS if is_partial else support.INSTALLS
    except install.InstallError as error:
        problem = str(error)
    # A lesser check that passes does not undo a greater one.
    earlier = support.proof_of(image)
    is_lesser = earlier and support.LEVELS.index(earlier.level) > support.LEVELS.index(level)
    if problem or not is_lesser:
        setting = "PINBOOK_ASCEND_BASE" if image.variant == "ascend" else "PINBOOK_BASE"
        stand_in = builds and level != support.LOCKED and "stand-in" in os.environ.get(setting, "")
        support.record_proof(image, level, stand_in)
    return level, problem


def _test(image: Environment) -> str:
    on_card = image.variant != DEFAULT_VARIANT and _has_cards(image.variant)
    variables = {**os.environ, "PINBOOK_REQUIRE_DEVICE": str(int(on_card))}
    if call([sys.executable, "-I", "-m", "tox", "run", "-e", image.name], ROOT, variables):
        raise install.InstallError(f"the tests of {image.name} failed")
    return support.RUN_ON_CARD if on_card else support.TESTED_ON_CPU


def _has_cards(kind: str) -> bool:
    try:
        return bool(find_cards(kind))
    except InputError:
        return False


def check_install(image: Environment, without_wheels: bool) -> None:
    """Install a lock for any platform, hashes checked, and see that its binaries are for it."""
    header = install.read_header(image.lock)
    # In the cache, so that uv can link its files instead of copying them.
    cache_dir().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache_dir()) as scratch:
        lock, target = image.lock, Path(scratch, "site-packages")
        if without_wheels:
            lock = Path(scratch, "pins.txt")
            lock.write_text(image.lock.read_text().replace(install.HEADER_PREFIX, "# "))
        options = [f"--target={target}", f"--python={find_python(image.python)}"]
        install.sync(find_uv(), lock, BUILD_LOCK, *options, platform_option(image))
        if not without_wheels:
            install.prune(header, target)
            install.link_libraries(header, target, Path(scratch))
            for pattern in image.declared.plugins:
                if not any(target.glob(pattern)):
                    raise install.InstallError(f"{image.lock} installs no plug-in {pattern}")
        for module in target.rglob("*.cpython-*.so"):
            with module.open("rb") as file:
                machine = int.from_bytes(file.read(20)[18:], "little")
            if machine != ELF_MACHINES[image.platform]:
                name = module.relative_to(target)
                raise install.InstallError(f"{image.lock}: {name} is not for {image.platform}")
