"""Find the training, validation and test images in a folder, an archive or MindRecord files."""

import hashlib
import math
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pinbook_shared.console import note
from pinbook_shared.data import split_groups, unpack
from pinbook_shared.data.archives import is_archive
from pinbook_shared.errors import InputError
from pinbook_shared.run import Run
from pinbook_shared.run.identity import usable_cores

from .images.collection import ImageSet
from .images.decode import decode
from .images.folder import find_part_folders, list_folder, read_folder
from .images.mindrecord import find_shards, read_mindrecord
from .samples import choose_flowers, digits_folder
from .settings import Settings

TEST_SHARE = 0.2
# Fixed, so that runs with different seeds are tested on the same images.
SPLIT_SEED = 0


@dataclass(frozen=True)
class Data:
    train: ImageSet
    validation: ImageSet
    test: ImageSet
    epochs: int
    image_size: int
    """These two are the settings, with a number in the place of auto."""


@dataclass(frozen=True)
class Known:
    """Images that have all been decoded once."""

    images: ImageSet
    digests: np.ndarray
    """A checksum of each one's pixels, so that copies show whatever their name and format."""
    short_sides: np.ndarray

    def select(self, indices: np.ndarray) -> "Known":
        return Known(self.images.select(indices), self.digests[indices], self.short_sides[indices])

    def split(self, share: float) -> tuple["Known", "Known"]:
        """Hold out a share of each class. Copies of one image stay together."""
        rest, held = split_groups(self.images.labels, self.digests, [1 - share, share], SPLIT_SEED)
        return self.select(rest), self.select(held)

    def without(self, other: "Known") -> "Known":
        is_copy = np.isin(self.digests, other.digests)
        if is_copy.any():
            example = self.images.name(int(is_copy.argmax()))
            note(f"Leaving out {is_copy.sum()} copies of held-out images, such as {example}")
        return self.select(np.flatnonzero(~is_copy))


def load(settings: Settings, run: Run) -> Data:
    pretrained = settings.weights != "random"
    if pretrained and settings.width != 64:
        raise InputError(f"weights={settings.weights} needs width=64, or take --profile quick")
    if settings.frozen_stages and not pretrained:
        raise InputError("frozen_stages needs pretrained weights: set it to 0")

    path = run.data() or digits_folder()
    found = find_parts(path)
    if run.record.profile == "tutorial" and is_archive(path) and len(found) == 1:
        found = choose_flowers(next(iter(found.values()))) or found
    train, validation, test, fingerprint = split_parts(found, settings.validation_share, path)

    epochs, size = settings.epochs, settings.image_size
    # With an origin, a part's cache is replaced when the data changes, not joined by another.
    data = Data(
        replace(train.images, origin=f"the training part of {path.absolute()}"),
        replace(validation.images, origin=f"the validation part of {path.absolute()}"),
        test.images,
        epochs_for(len(train.images)) if epochs == "auto" else epochs,
        size_for(np.median(train.short_sides)) if size == "auto" else size,
    )
    sizes = {"train": len(data.train), "validation": len(data.validation), "test": len(data.test)}
    chosen = {"epochs": data.epochs, "image_size": data.image_size}
    run.identify_data(fingerprint, classes=len(data.train.classes), **sizes, **chosen)
    run.mark_seen([*train.digests, *validation.digests])
    return data


def epochs_for(images: int) -> int:
    """6 for 240 images. Four times the images get half the epochs, and so twice the time."""
    return min(max(round(6 * math.sqrt(240 / images)), 1), 30)


def size_for(short_side: float) -> int:
    """The network shrinks its input 32 times, so small images gain from being enlarged."""
    return min(max(32 * round(2 * short_side / 32), 128), 224)


def split_parts(
    found: dict[str, ImageSet], validation_share: float, path: Path
) -> tuple[Known, Known, Known, str]:
    """Training, validation and test images, no two of them sharing one, and a fingerprint."""
    if "train" not in found:
        raise InputError(f"{path} has no training images: expected a folder named train in it")
    classes = found["train"].classes
    if len(classes) < 2:
        raise InputError(f"{path} has only the class {classes[0]!r}; a classifier needs two")
    known = {part: identify(images.relabel(classes)) for part, images in found.items()}
    if "test" not in known and "validation" in known:
        known["test"] = known.pop("validation")

    train, validation, test = known["train"], known.get("validation"), known.get("test")
    train, test = (train.without(test), test) if test else train.split(TEST_SHARE)
    if validation:
        train, validation = train.without(validation), validation.without(test)
    elif len(train.images):
        train, validation = train.split(validation_share)
    if not validation or len(train.images) < 2 or not (len(validation.images) and len(test.images)):
        raise InputError(f"{path} has too few different images to train, validate and test on")
    return train, validation, test, _fingerprint(known, classes)


def read_test_images(path: Path, classes: Sequence[str]) -> Known:
    """The test part of `path`, or all of it if it has no parts."""
    found = find_parts(path)
    images = found.get("test") or found.get("validation") or found["train"]
    return identify(images.relabel(classes))


def find_parts(path: Path) -> dict[str, ImageSet]:
    """By "train", "validation" and "test". Data that has no parts is all "train"."""
    root = unpacked(path)
    if root.is_file() or not (parts := find_part_folders(root)):
        return {"train": _read(root)}
    if ignored := sorted(set(list_folder(root)[1]) - {part.name for part in parts.values()}):
        note(f"Not using these in {path}, which are no labelled parts: {', '.join(ignored)}")
    return {part: _read(folder) for part, folder in parts.items()}


def unpacked(path: Path) -> Path:
    """An archive's content, without the single folder that archives often wrap it in."""
    try:
        if not path.exists():
            raise InputError(f"{path} does not exist")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if not is_archive(path):
        return path
    root = unpack(path)
    images, folders = list_folder(root)
    if len(folders) == 1 and not images:
        return root / folders[0]
    return root


def _read(root: Path) -> ImageSet:
    if find_shards(root):
        return read_mindrecord(root)
    if root.is_file():
        raise InputError(f"{root} is not a folder of classes, an archive or a MindRecord file")
    return read_folder(root)


def identify(images: ImageSet) -> Known:
    """Decode every image, so that a damaged one stops a run before it trains.

    They come sorted by content, so that names and file formats do not change a run.
    """

    def look_at(index: int) -> tuple[bytes, int, int]:
        data = images.read(index)
        pixels = decode(data, images.name(index), upright=True)
        digest = hashlib.sha256(repr(pixels.shape).encode())
        digest.update(pixels.data)
        return digest.digest(), zlib.crc32(data), min(pixels.shape[:2])

    facts: list[tuple[bytes, int, int]] = []
    with ThreadPoolExecutor(usable_cores()) as pool:
        for start in range(0, len(images), 256):
            facts += pool.map(look_at, range(start, min(start + 256, len(images))))
    digests, checksums, short_sides = zip(*facts, strict=True)
    # Every later read is held to these checksums, so a changed image never reaches the network.
    pinned = replace(images, upright=True, checksums=np.array(checksums, np.uint32))
    known = Known(pinned, np.array(digests, "S32"), np.array(short_sides))
    return known.select(np.lexsort((images.labels, known.digests)))


def _fingerprint(parts: dict[str, Known], classes: Sequence[str]) -> str:
    checksum = hashlib.sha256(str(len(classes)).encode())
    for name, part in sorted(parts.items()):
        checksum.update(name.encode() + part.digests.tobytes() + part.images.labels.tobytes())
    return checksum.hexdigest()
