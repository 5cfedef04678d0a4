"""Find the raw files, and tell whether any of them has changed."""

import os
import stat
from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import xxhash

from pinbook_shared.errors import InputError
from pinbook_shared.files import naturally_sorted

from .limits import check_size


def is_mat(name: str) -> bool:
    # macOS leaves a hidden "._NAME.mat" beside each file that it copies to a foreign disk.
    return name[-4:].lower() == ".mat" and name[0] != "."


def list_names(source: Path) -> list[str]:
    """The names of the .mat files that `source` is or holds, in no particular order."""
    try:
        return [source.name] if source.is_file() else list(filter(is_mat, os.listdir(source)))  # noqa: PTH208
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}") from error


def read_bytes(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123  (a Path costs as much as the read)
            return file.readall()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def digest(content: bytes) -> bytes:
    return xxhash.xxh3_128_digest(content)


def combine(digests: Iterable[bytes]) -> str:
    return xxhash.xxh3_128_hexdigest(b"".join(digests))


def mark(status: os.stat_result) -> int:
    """Changes when a file is written to. Tools put mtime back, but cannot do that to ctime."""
    return hash((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@dataclass(frozen=True)
class RawFiles:
    """One look at every file."""

    folder: Path
    sizes: dict[str, int]
    outline: str
    """A digest of the names and sizes. If it differs, the content does."""
    stamp: str
    """A digest of those, the inodes and the times. If it is the same, the content is."""

    @classmethod
    def scan(cls, source: Path, chosen: Iterable[str] | None = None) -> "RawFiles":
        names = sorted(list_names(source) if chosen is None else set(chosen))
        if not names:
            raise InputError(f"{source} holds no .mat files")
        folder = source.parent if source.is_file() else source
        sizes, marks = array("q"), array("q")
        try:
            descriptor = os.open(folder, os.O_RDONLY)
        except OSError as error:
            raise InputError(f"{folder}: {error.strerror}") from error
        try:
            for name in names:
                status = os.stat(name, dir_fd=descriptor)
                if not stat.S_ISREG(status.st_mode):
                    raise InputError(f"{folder / name} is a folder, a pipe or a device, not a file")
                sizes.append(status.st_size)
                marks.append(mark(status))
        except OSError as error:
            raise InputError(f"{folder / name}: {error.strerror}") from error
        finally:
            os.close(descriptor)
        largest = max(sizes)
        check_size(folder / names[sizes.index(largest)], largest)
        outline = [os.fsencode("\0".join(names)), sizes.tobytes()]
        stamp = combine([*outline, marks.tobytes()])
        return cls(folder, dict(zip(names, sizes, strict=True)), combine(outline), stamp)

    @cached_property
    def names(self) -> list[str]:
        return naturally_sorted(self.sizes)

    def content(self) -> str:
        """A digest of every byte, for files that were touched or copied but may be the same."""
        return combine(digest(read_bytes(f"{self.folder}/{name}")) for name in self.names)
