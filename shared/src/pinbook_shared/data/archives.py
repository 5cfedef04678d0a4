"""Read zip and tar archives without trusting the names, kinds or sizes of their members."""

import os
import shutil
import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from ..errors import InputError
from ..files import cache_dir, made_once, sha256_file
from .decoding import decode_names

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MAX_MEMBERS = 2_000_000
MAX_UNPACKED_BYTES = 64 << 30
ZIP_ENCRYPTED = 0x1
ZIP_UTF8_NAME = 0x800


class Member(NamedTuple):
    """A regular file in an archive. Open it before asking for the next one."""

    name: str
    size: int
    open: Callable[[], IO[bytes]]


def is_archive(path: Path) -> bool:
    # Path.is_file would raise for a path that the user may not look at.
    return path.name.lower().endswith(ARCHIVE_SUFFIXES) and os.path.isfile(path)  # noqa: PTH113


def unpack(archive: str | Path) -> Path:
    """The folder in the cache that holds the archive's files, unpacked whole or not at all."""
    archive = Path(archive)
    try:
        if not archive.is_file():
            raise InputError(f"{archive}: no such file")
        folder = cache_dir("derived", "unpacked", sha256_file(archive))
    except OSError as error:
        raise InputError(f"{archive}: {error.strerror}") from None
    return made_once(folder, partial(_extract, archive), f"unpack {archive}")


def _extract(archive: Path, folder: Path) -> None:
    folder.mkdir()
    with open_archive(archive) as members:
        for member in members:
            target = folder / member.name
            target.parent.mkdir(parents=True, exist_ok=True)
            with member.open() as source, target.open("wb") as copy:
                shutil.copyfileobj(source, copy)


@contextmanager
def open_archive(path: Path) -> Iterator[Iterator[Member]]:
    """The archive's files in stored order. Links, devices and escaping names are refused."""
    try:
        with path.open("rb") as file:
            is_zip = file.read(2) == b"PK" or path.suffix.lower() == ".zip"
        yield _checked(path, _zip_members(path) if is_zip else _tar_members(path))
    except (InputError, ImportError, MemoryError):
        raise
    except NotImplementedError as error:
        raise InputError(f"{path}: {error}. Unpack it yourself and pass the folder.") from None
    except Exception as error:
        # Each decompressor has its own error type, but only the system's errors carry a number.
        if isinstance(error, OSError) and error.errno:
            raise
        raise InputError(f"{path}: not a zip or tar archive, or a damaged one ({error})") from None


def _checked(path: Path, members: Iterator[Member]) -> Iterator[Member]:
    names: set[str] = set()
    total = 0
    for member in members:
        name = PurePosixPath(member.name.replace("\\", "/"))
        if name.is_absolute() or ".." in name.parts or not name.parts:
            raise InputError(f"{path}: the member {member.name!r} points outside the archive")
        if str(name) in names:
            raise InputError(f"{path}: the member {member.name!r} is there twice")
        names.add(str(name))
        total += member.size
        _check_limits(path, len(names), total)
        yield member._replace(name=str(name))
    if not names:
        raise InputError(f"{path}: the archive is empty")


def _check_limits(path: Path, count: int, size: int) -> None:
    if count > MAX_MEMBERS or size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{path}: past the limit of {MAX_MEMBERS:,} files or {MAX_UNPACKED_BYTES >> 30} GiB "
            "unpacked. Unpack it yourself and pass the folder."
        )


def _not_a_file(path: Path, name: str) -> InputError:
    return InputError(f"{path}: the member {name!r} is a link or a device, which is not unpacked")


def _tar_members(path: Path) -> Iterator[Member]:
    with tarfile.open(path, encoding="utf-8") as archive:
        for count, entry in enumerate(archive, 1):
            _check_limits(path, count, entry.size)  # tarfile keeps every entry, folders too.
            if entry.isfile():
                yield Member(entry.name, entry.size, partial(archive.extractfile, entry))  # type: ignore[arg-type]
            elif not entry.isdir():
                raise _not_a_file(path, entry.name)
        # tarfile takes a cut or damaged header for the end, and stops short of gzip's checksum.
        archive.fileobj.seek(archive.offset)
        ending = archive.fileobj.read(1 << 24)
        if len(ending) < tarfile.BLOCKSIZE or any(ending[: tarfile.BLOCKSIZE]):
            raise tarfile.ReadError("it ends early")


def _zip_members(path: Path) -> Iterator[Member]:
    with zipfile.ZipFile(path) as archive:
        entries = [entry for entry in archive.infolist() if entry.filename[-1] not in "/\\"]
        _check_limits(path, len(entries), sum(entry.file_size for entry in entries))
        for entry, name in zip(entries, _zip_names(path, entries), strict=True):
            if stat.S_ISLNK(entry.external_attr >> 16):
                raise _not_a_file(path, name)
            if entry.flag_bits & ZIP_ENCRYPTED:
                raise InputError(f"{path}: it has a password. Unpack it and pass the folder.")
            yield Member(name, entry.file_size, partial(archive.open, entry))


def _zip_names(path: Path, entries: list[zipfile.ZipInfo]) -> list[str]:
    """zipfile takes a name of no stated encoding for cp437."""
    names = [entry.filename for entry in entries]
    unmarked = {
        index: entry.orig_filename.encode("cp437")
        for index, entry in enumerate(entries)
        if not entry.flag_bits & ZIP_UTF8_NAME and not entry.orig_filename.isascii()
    }
    if unmarked:
        decoded = decode_names(list(unmarked.values()), f"the file names in {path}")
        for index, name in zip(unmarked, decoded, strict=True):
            names[index] = name
    return names
