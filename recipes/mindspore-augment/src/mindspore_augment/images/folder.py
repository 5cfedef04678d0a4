"""A folder with one subfolder of images for each class."""

import os
from pathlib import Path

import numpy as np

from pinbook_shared.data.parts import part_called, part_of
from pinbook_shared.errors import InputError
from pinbook_shared.files import natural_order, naturally_sorted

from .collection import ImageSet

IMAGE_ENDINGS = (
    *(".jpg", ".jpeg", ".png", ".jpe", ".jfif", ".webp", ".bmp", ".gif", ".tif", ".tiff"),
    *(".ppm", ".pgm", ".pbm", ".pnm", ".avif", ".apng", ".dib", ".mpo", ".pjpeg"),
    # These cannot be decoded. They are listed so that such photographs are not quietly left out.
    *(".heic", ".heif", ".jxl", ".jp2"),
)
_SYSTEM_FOLDERS = (
    *("__MACOSX", "@eaDir", "__pycache__", "lost+found"),
    *("$RECYCLE.BIN", "System Volume Information"),
)


def list_folder(folder: str | Path) -> tuple[list[str], list[str]]:
    """The names of its images and of its subfolders, without hidden ones."""
    images, folders = [], []
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                name = entry.name
                if name[0] == ".":
                    continue
                if entry.is_symlink() and not Path(entry).exists():
                    # It may have been a class, or a part of the data.
                    raise InputError(f"{entry.path} is a broken link: mend it or remove it")
                if entry.is_dir():
                    folders.append(name)
                elif name.lower().endswith(IMAGE_ENDINGS):
                    images.append(name)
    except OSError as error:
        raise InputError(f"cannot list {folder}: {error.strerror}") from error
    return images, [name for name in folders if name not in _SYSTEM_FOLDERS]


def find_images(folder: Path, above: tuple[Path, ...] = ()) -> list[str]:
    """Every image in or below `folder`, in timm's order."""
    names, subfolders = list_folder(folder)
    if (real := folder.resolve()) in above:
        raise InputError(f"{folder} is a link to a folder that holds it")
    prefix = f"{folder}{os.sep}"
    found = [prefix + name for name in naturally_sorted(names)]
    for name in subfolders:
        found += find_images(folder / name, (*above, real))
    return naturally_sorted(found) if subfolders else found


def find_part_folders(root: Path) -> dict[str, Path]:
    """By "train", "validation" and "test". A folder of bare images is a class, even of trains."""
    found: dict[str, Path] = {}
    for name in sorted(list_folder(root)[1]):
        if part := part_called(name):
            images, subfolders = list_folder(root / name)
            if subfolders or not images:
                if part in found:
                    raise InputError(
                        f"the {part} images could be {found[part]} or {root / name}: keep one"
                    )
                found[part] = root / name
    return found


def _refuse_parts_under_other_names(root: Path, names: list[str]) -> None:
    """Else "seg_train" and "seg_test" would be read as two classes."""
    parts = {part: name for name in sorted(names) if (part := part_of(name))}
    inside = [set(list_folder(root / name)[1]) for name in set(parts.values())]
    if "train" in parts and len(inside) > 1 and len(set.intersection(*inside)) > 1:
        raise InputError(
            f"{root} seems to hold parts of a data set, not classes: give "
            f"{root / parts['train']}, or call the folders train, val and test"
        )


def read_folder(root: Path) -> ImageSet:
    loose, classes = list_folder(root)
    if not classes:
        raise InputError(f"{root} has no class folders: expected {root / 'CLASS' / 'image.jpg'}")
    if loose:
        raise InputError(f"{root / min(loose)} has no class: move it into a class folder, or out")
    if "train" in (parts := find_part_folders(root)):
        raise InputError(f"{root} holds parts of a data set, not classes: give {parts['train']}")
    if len(classes) > 1 and all(map(part_called, classes)):
        raise InputError(f"{root / classes[0]} needs a subfolder of images for each class")
    _refuse_parts_under_other_names(root, classes)
    classes = naturally_sorted(classes)
    files: list[str] = []
    # Files are sorted by their whole path, in which "cat-2/" comes before "cat/".
    order, counts = natural_order([name + os.sep for name in classes]), []
    for label in order:
        folder = root / classes[label]
        if not (found := find_images(folder)):
            raise InputError(f"the class folder {folder} has no images")
        files += found
        counts.append(len(found))
    return ImageSet(files, np.repeat(np.array(order, np.int32), counts), classes, origin=str(root))
