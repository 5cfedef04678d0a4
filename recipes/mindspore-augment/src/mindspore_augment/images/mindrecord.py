"""MindRecord files: write them with MindSpore, and read any record of them directly.

A file is a JSON header and then pages; the SQLite index beside it says where each record lies.
Through the index, records are shuffled, sharded and cached exactly as a folder's files are.
`MindDataset[i]` could read them too, but it costs the training loader a sixth more CPU time.
"""

import json
import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np

from pinbook_shared.errors import InputError
from pinbook_shared.files import atomic, natural_order, naturally_sorted

from .collection import ImageSet
from .folder import read_folder

SCHEMA = {"label": {"type": "int32"}, "image": {"type": "bytes"}, "file_name": {"type": "string"}}
MAX_CLASSES = 1_000_000
_LENGTH_BYTES = 8
_WRITE_BYTES = 32 << 20
_ROWS = """
    SELECT PAGE_ID_RAW, PAGE_OFFSET_RAW, PAGE_OFFSET_RAW_END,
           PAGE_ID_BLOB, PAGE_OFFSET_BLOB, PAGE_OFFSET_BLOB_END
    FROM INDEXES ORDER BY ROW_ID
"""


class _Fields(msgspec.Struct):
    label: int
    file_name: str = ""


class _Description(msgspec.Struct):
    """What our own files carry in their schema's free text."""

    classes: list[str]
    images: int


def convert_to_mindrecord(root: str | Path, destination: str | Path, shards: int = 1) -> list[Path]:
    """Write a folder of class folders into the new folder `destination`, whole or not at all."""
    root, destination = Path(root).expanduser(), Path(destination).expanduser().absolute()
    images = read_folder(root)
    if destination.exists() and (destination.is_file() or any(destination.iterdir())):
        raise InputError(f"{destination} already exists; give a new or empty folder")
    if not 1 <= shards <= len(images):
        raise InputError(f"shards must be from 1 to {len(images)}, the number of images")
    description = msgspec.json.encode(_Description(list(images.classes), len(images))).decode()
    names = [f"images.mindrecord{shard}" for shard in range(shards)]
    page_size = 1 << (max(images.stamp(index)[0] for index in range(len(images))) + 64).bit_length()

    from mindspore.mindrecord import FileWriter

    destination.parent.mkdir(parents=True, exist_ok=True)
    with atomic(destination) as scratch:
        scratch.mkdir()
        for name, part in zip(names, np.array_split(range(len(images)), shards), strict=True):
            writer = FileWriter(str(scratch / name))
            writer.set_page_size(min(max(page_size, _WRITE_BYTES), 256 << 20))
            writer.add_schema(SCHEMA, description)
            writer.add_index(["label"])
            for records in _records(images, part.tolist(), root):
                writer.write_raw_data(records)
            writer.commit()
        # MindSpore's writer drops a record that it dislikes, with only a warning.
        read_mindrecord(scratch)
    return [destination / name for name in names]


def _records(images: ImageSet, indices: list[int], root: Path) -> Iterator[list[dict[str, Any]]]:
    records, size = [], 0
    for index in indices:
        name = os.fsencode(Path(images.files[index]).relative_to(root)).decode(errors="replace")
        data = images.read(index)
        records.append({"label": int(images.labels[index]), "image": data, "file_name": name})
        size += len(data)
        if size > _WRITE_BYTES or index == indices[-1]:
            yield records
            records, size = [], 0


def find_shards(root: Path) -> list[Path]:
    """All files of the set in the folder `root`, or of the set that the file `root` is one of."""
    if not root.exists():
        raise InputError(f"{root} does not exist")
    folder = root if root.is_dir() else root.parent
    sets: dict[str, set[str]] = {}
    try:
        paths = list(folder.iterdir())
    except OSError as error:
        raise InputError(f"cannot list {folder}: {error.strerror}") from error
    for path in paths:
        name = path.name.removesuffix(".db")
        is_record = ".mindrecord" in name or (name != path.name and (folder / name).is_file())
        if is_record and not path.is_dir() and name[0] != ".":
            sets.setdefault(_set_name(name), set()).add(name)
    if root.is_file():
        sets = {
            key: x for key, x in sets.items() if key == _set_name(root.name.removesuffix(".db"))
        }
    if len(sets) > 1:
        raise InputError(
            f"{root} holds several sets of MindRecord files ({', '.join(sorted(sets))}): "
            "give a file of the one you want"
        )
    shards = [name for names in sets.values() for name in naturally_sorted(names)]
    # MindSpore numbers a set's files at the end. Other numbers may be shards, or separate folds.
    if root.is_file() and len({name.rstrip("0123456789") for name in shards}) > 1:
        raise InputError(
            f"cannot tell whether {shards[0]} and {shards[-1]} in {folder} are one set: "
            "give the folder if they are, or put each set in a folder of its own"
        )
    return [folder / name for name in shards]


def _set_name(file_name: str) -> str:
    return re.sub(r"\d+", "*", file_name)


def read_mindrecord(root: Path) -> ImageSet:
    if not (shards := find_shards(root)):
        raise InputError(f"found no MindRecord files, each with its .db index, at {root}")
    _require_no_gaps(shards)
    files, names, labels, spans, descriptions = [], [], [], [], set()
    for shard in shards:
        try:
            with shard.open("rb") as file:
                header = _read_header(file)
                if (count := len(header["shard_addresses"])) > len(shards):
                    raise ValueError(f"it is one of {count} files, and only {len(shards)} are here")
                descriptions.add(header["schema"][0]["desc"])
                path = str(shard)
                for row, (fields, span) in enumerate(_read_rows(shard, file, header)):
                    files.append(path)
                    names.append(fields.file_name or f"record {row}")
                    labels.append(fields.label)
                    spans.append(span)
        except (OSError, ValueError, LookupError, TypeError, sqlite3.Error) as error:
            raise InputError(f"cannot read the MindRecord file {shard}: {error}") from error
    if not labels:
        raise InputError(f"the MindRecord files at {root} hold no images")
    if not 0 <= min(labels) <= max(labels) < MAX_CLASSES:
        raise InputError(f"the labels at {root} must be from 0 to {MAX_CLASSES - 1:,}")
    classes = _classes(root, descriptions, labels)
    images = ImageSet(files, np.array(labels, np.int32), classes, np.array(spans, np.int64), names)
    # ImageNetToMR stores images in whatever order the file system listed them.
    ordered = images.select(natural_order(names)) if fields.file_name else images
    return replace(ordered, origin=str(shards[0]))


def _require_no_gaps(shards: Sequence[Path]) -> None:
    numbers = [int(end[0]) for shard in shards if (end := re.search(r"\d+$", shard.name))]
    numbered_by_mindspore = len(numbers) > 1 or re.search(r"\.mindrecord\d+$", shards[0].name)
    if numbered_by_mindspore and (missing := set(range(len(numbers))) - set(numbers)):
        raise InputError(f"the MindRecord file number {min(missing)} beside {shards[0]} is missing")


def _read_header(file: BinaryIO) -> dict[str, Any]:
    length = int.from_bytes(file.read(_LENGTH_BYTES), "little")
    if not 0 < length < os.fstat(file.fileno()).st_size:
        raise ValueError("its header is damaged or encrypted")
    header = json.loads(file.read(length))
    schema = header["schema"][0]
    if schema["blob_fields"] != ["image"] or "label" not in schema["schema"]:
        raise ValueError("it needs an integer `label`, and `image` as its only binary field")
    return header


def _read_rows(
    shard: Path, file: BinaryIO, header: dict[str, Any]
) -> Iterator[tuple[_Fields, tuple[int, int]]]:
    index = shard.with_name(f"{shard.name}.db")
    if not index.is_file():
        raise ValueError(f"its index {index.name} is missing")
    with closing(sqlite3.connect(f"{index.absolute().as_uri()}?immutable=1", uri=True)) as database:
        rows = database.execute(_ROWS).fetchall()
    pages = [page for page in header["page"] or [] if page["page_type"] == "BLOB_DATA"]
    if len(rows) != sum(page["end_row_id"] - page["start_row_id"] for page in pages):
        raise ValueError(f"{index.name} is not its index: they differ in the number of records")
    file_size = os.fstat(file.fileno()).st_size

    def locate(page: int, start: int, end: int) -> tuple[int, int]:
        base = header["header_size"] + page * header["page_size"]
        if not start + _LENGTH_BYTES <= end <= file_size - base:
            raise ValueError("it is truncated")
        return base + start + _LENGTH_BYTES, end - start - _LENGTH_BYTES

    decoder = msgspec.msgpack.Decoder(_Fields)
    for row in rows:
        offset, length = locate(*row[:3])
        file.seek(offset)
        yield decoder.decode(file.read(length)), locate(*row[3:])


def _classes(root: Path, descriptions: set[str], labels: list[int]) -> list[str]:
    try:
        found = [msgspec.json.decode(text, type=_Description) for text in descriptions]
    except msgspec.DecodeError:
        return [str(label) for label in range(max(labels) + 1)]
    if len(found) > 1:
        raise InputError(f"the MindRecord files at {root} come from different conversions")
    if found[0].images != len(labels):
        raise InputError(
            f"the MindRecord files at {root} hold {len(labels)} of the set's "
            f"{found[0].images} images: a file is missing"
        )
    if max(labels) >= len(found[0].classes):
        raise InputError(f"the MindRecord files at {root} are damaged: no class {max(labels)}")
    return found[0].classes
