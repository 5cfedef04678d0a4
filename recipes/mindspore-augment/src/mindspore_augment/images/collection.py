"""Labelled images, each a file or a stretch of bytes inside one."""

import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pinbook_shared.errors import InputError, RunFailed

from ..fast import Rgb
from .decode import Picture, decode, open_picture

MAX_FILE_BYTES = 1 << 30

Stamp = tuple[int, int, int, int]


@dataclass(frozen=True)
class ImageSet:
    files: Sequence[str]
    labels: NDArray[np.int32]
    classes: Sequence[str]
    spans: NDArray[np.int64] | None = None
    """For records inside files: each one's offset and length."""
    record_names: Sequence[str] | None = None
    origin: str | None = None
    """Where it came from, such as its folder. Each origin has one cache."""
    upright: bool = False
    """Whether to obey orientation tags."""
    checksums: NDArray[np.uint32] | None = None
    """The CRC of each image's bytes, where a run depends on their staying the same."""

    def __len__(self) -> int:
        return len(self.files)

    def name(self, index: int) -> str:
        file = self.files[index]
        return f"{self.record_names[index]} in {file}" if self.record_names else file

    def read(self, index: int) -> bytes:
        data = read_bytes(self.files[index], None if self.spans is None else self.spans[index])
        if self.checksums is not None and zlib.crc32(data) != self.checksums[index]:
            raise RunFailed(
                f"{self.name(index)} changed during the run. "
                "Put back what was there and --resume, or start a new run"
            )
        return data

    def load(self, index: int) -> Rgb:
        return decode(self.read(index), self.name(index), self.upright)

    def open(self, index: int) -> Picture:
        """As `load`, but a JPEG waits to be told which part is wanted."""
        return open_picture(self.read(index), self.name(index), self.upright)

    def stamp(self, index: int) -> Stamp:
        """Changes when the file does, even if a tool then puts its modification time back."""
        if self.checksums is not None:
            return 0, 0, 0, int(self.checksums[index])
        try:
            status = os.stat(self.files[index])  # noqa: PTH116 (a Path takes longer than the call)
        except OSError as error:
            raise InputError(f"cannot read {self.files[index]}: {error.strerror}") from error
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino & 0xFFFFFFFF

    def select(self, indices: Sequence[int] | NDArray[np.intp]) -> "ImageSet":
        chosen = np.asarray(indices, np.intp)
        return ImageSet(
            [self.files[index] for index in chosen],
            self.labels[chosen],
            self.classes,
            None if self.spans is None else self.spans[chosen],
            self.record_names and [self.record_names[index] for index in chosen],
            upright=self.upright,
            checksums=None if self.checksums is None else self.checksums[chosen],
        )

    def relabel(self, classes: Sequence[str]) -> "ImageSet":
        """Number the labels by their place in `classes`, such as the training set's."""
        places = {name: place for place, name in enumerate(classes)}
        new_labels = np.array([places.get(name, -1) for name in self.classes], np.int32)
        labels = new_labels[self.labels]
        if (labels < 0).any():
            index = int(labels.argmin())
            raise InputError(
                f"{self.name(index)} is of class {self.classes[self.labels[index]]!r}, "
                f"which is not among the {len(classes)} known: {', '.join(classes[:20])}"
            )
        return replace(self, labels=labels, classes=list(classes))


def read_bytes(file: str, span: Sequence[int] | None = None) -> bytes:
    # Few system calls: for a tiny picture, each costs as much as a transform.
    try:
        descriptor = os.open(file, os.O_RDONLY | os.O_NONBLOCK)
        try:
            offset, length = (0, os.fstat(descriptor).st_size) if span is None else span
            if length > MAX_FILE_BYTES:
                raise InputError(f"{file} is over the limit of {MAX_FILE_BYTES >> 30} GiB an image")
            return os.pread(descriptor, length, offset)
        finally:
            os.close(descriptor)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from error
