"""The benchmark's data, all made from one set of photographs."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PIL import Image

from mindspore_augment import convert_to_mindrecord
from mindspore_augment.images.folder import find_images

PHOTOS, SMALL, LARGE = 2560, 10240, 48


def flowers(recipe: Any) -> Path:
    from pinbook_shared.data import unpack

    return unpack(recipe.manifest.sources["flowers"].fetch())


def _places(folder: Path, count: int) -> Iterator[Path]:
    for number in range(count):
        path = folder / f"class{number % 5}" / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        yield path


def _fill(folder: Path, count: int, originals: list[str], size: tuple[int, int] | None) -> None:
    made: list[Path] = []
    for number, path in enumerate(_places(folder, count)):
        if number >= len(originals):
            path.hardlink_to(made[number % len(originals)])
        elif size:
            with Image.open(originals[number]) as image:
                image.convert("RGB").resize(size).save(path, quality=92)
        else:
            shutil.copyfile(originals[number], path)
        made.append(path)


def prepare(photographs: Path, folder: Path, wanted: set[str]) -> None:
    originals = find_images(photographs)
    _fill(folder / "photos", PHOTOS, originals, None)
    if "small" in wanted:
        _fill(folder / "small", SMALL, originals[:400], (32, 32))
    if "large" in wanted:
        _fill(folder / "large", LARGE, originals[:6], (4000, 3000))
    if "mindrecord" in wanted:
        convert_to_mindrecord(folder / "photos", folder / "mindrecord", shards=2)


def repeat(source: Path, folder: Path, copies: int) -> None:
    originals = find_images(source)[:1280] * copies
    for original, path in zip(originals, _places(folder, len(originals)), strict=True):
        path.hardlink_to(original)


def empty_files(folder: Path, count: int) -> None:
    """Named as ImageNet's are, 1,300 to a class. Links are quicker to make than files."""
    for start in range(0, count, 1300):
        name = f"n{start:08}"
        (folder / name).mkdir(parents=True)
        first = folder / name / f"{name}_0.JPEG"
        first.touch()
        for number in range(1, min(1300, count - start)):
            os.link(first, f"{first.parent}/{name}_{number * 37}.JPEG")
