"""Verify all of a bundle, and only then install its image and downloads."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO

from install import InstallError
from pinbook_shared.console import note
from pinbook_shared.data.download import cache_path, mismatch
from pinbook_shared.files import PARTIAL_SUFFIX, cache_dir

from .. import engine
from ..images import BuiltImage, remember
from .archive import BLOCK, Reader, Refusal, open_bundle
from .contents import DESCRIPTION, IMAGE, SCRIPT, Description, Download
from .image_names import require_only_name


def load(path: Path) -> Description:
    cache_dir().mkdir(parents=True, exist_ok=True)
    # In the cache's own file system, so that a download is written once and then only renamed.
    with tempfile.TemporaryDirectory(PARTIAL_SUFFIX, ".", cache_dir()) as scratch:
        with open_bundle(path, "Nothing was installed") as bundle:
            description = bundle.description
            note(f"Verifying {path}")
            bundle.verify(DESCRIPTION)
            bundle.verify(SCRIPT)
            staged = [_stage(bundle, each, Path(scratch)) for each in description.downloads]
            bundle.verify(IMAGE)
            require_only_name(bundle.open(IMAGE), description.image)
            image_id = _docker_load(bundle.open(IMAGE), description.image)
        for download, file in zip(description.downloads, staged, strict=True):
            target = cache_path(download.name, download.sha256)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(file, target)
    image = BuiltImage(description.inputs, image_id, description.base, bundled=True)
    remember(f"{description.recipe}-{description.variant}", image)
    return description


def _stage(bundle: Reader, download: Download, scratch: Path) -> Path:
    file = scratch / download.member
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("wb") as copy:
        checksum = bundle.verify(download.member, copy)
        copy.flush()
        os.fsync(copy.fileno())
    if checksum != download.sha256 and (difference := mismatch(file, download.sha256)):
        raise Refusal(f"{download.name} is not the pinned file: {difference}")
    return file


def _docker_load(archive: IO[bytes], image: str) -> str:
    note(f"Loading {image}")
    command = ["docker", "load", "--quiet"]
    # An engine that refuses the image closes the pipe, and its own message says why.
    with (
        suppress(BrokenPipeError),
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=sys.stderr) as loader,
    ):
        assert loader.stdin
        shutil.copyfileobj(archive, loader.stdin, BLOCK)
    image_id = None if loader.wait() else engine.image_id(image)
    if image_id is None:
        raise InstallError(f"the engine could not load {image}")
    return image_id
