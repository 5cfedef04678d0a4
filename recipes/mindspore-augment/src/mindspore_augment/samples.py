"""The profiles' own images: scikit-learn's digits, and 400 of TensorFlow's flowers."""

from importlib.resources import files
from pathlib import Path

import numpy as np
from PIL import Image

from pinbook_shared.console import note
from pinbook_shared.files import cache_dir, made_once

from .images.collection import ImageSet


def digits_folder() -> Path:
    """1,797 handwritten digits of 8 x 8 pixels (Alpaydin and Kaynak, 1998), as PNG files."""
    folder = cache_dir("derived", "mindspore-augment", "digits-png")
    return made_once(folder, _write_digits, "write the sample")


def _write_digits(folder: Path) -> None:
    from sklearn.datasets import load_digits

    digits = load_digits()
    for number, (ink, label) in enumerate(zip(digits.images, digits.target, strict=True)):
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        pixels = (ink * 255 // 16).astype(np.uint8)
        Image.fromarray(pixels).save(folder / str(label) / f"{number}.png")


def listed_flowers() -> dict[str, list[str]]:
    """The names in flowers.txt, as "CLASS/FILE", for "train" and "test"."""
    parts: dict[str, list[str]] = {"train": [], "test": []}
    for line in (files(__package__) / "flowers.txt").read_text().splitlines()[1:]:
        part, name = line.split()
        parts[part].append(name)
    return parts


def choose_flowers(images: ImageSet) -> dict[str, ImageSet] | None:
    """The listed photographs, if `images` has them all."""
    places = {"/".join(Path(file).parts[-2:]): index for index, file in enumerate(images.files)}
    listed = listed_flowers()
    if not all(name in places for names in listed.values() for name in names):
        return None
    note("The tutorial profile uses the 400 photographs that flowers.txt names.")
    return {part: images.select([places[name] for name in names]) for part, names in listed.items()}
