"""Find the parts of a data set in a folder, an archive or MindRecord files."""

from pathlib import Path

from pinbook_shared.console import note
from pinbook_shared.data import unpack
from pinbook_shared.data.archives import is_archive
from pinbook_shared.errors import InputError

from .collection import ImageSet
from .folder import find_part_folders, list_folder, read_folder
from .mindrecord import find_shards, read_mindrecord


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
