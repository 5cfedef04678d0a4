"""Decoded images in one memory-mapped file: the pixels, a table of them, a checksum of names."""

import hashlib
import mmap
import os
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from pinbook_shared.console import note
from pinbook_shared.errors import InputError
from pinbook_shared.files import PARTIAL_SUFFIX, atomic

from ..fast import Rgb
from .collection import ImageSet

_FORMAT = b"decoded RGB 3"
_OFFSET, _HEIGHT, _WIDTH, _CHECKSUM, _COLUMNS = range(4, 9)
"""Places in a row of the table, which begins with the file's stamp."""


class CachedImages:
    """Loads what `images` would. What has changed or is damaged is decoded afresh."""

    def __init__(self, images: ImageSet, folder: Path, workers: int) -> None:
        self._images = images
        self._memory: NDArray[np.uint8] = np.empty(0, np.uint8)
        self._table: NDArray[np.int64] = np.full((len(images), _COLUMNS), -1)
        self._listing = _listing(images)
        self.path = folder / _home(images) / "pixels"
        try:
            if not self._open():
                self.path.parent.mkdir(parents=True, exist_ok=True)
                # Of several ranks, one builds and the others then find it done.
                with FileLock(self.path.with_name("lock")):
                    if not self._open():
                        self._build(workers)
                        self._open()
        except OSError as error:
            raise InputError(f"cannot keep the image cache in {folder}: {error}") from error

    def load(self, index: int) -> Rgb:
        if tuple(self._table[index, :_OFFSET].tolist()) == self._images.stamp(index):
            return self._stored(index)
        return self._images.load(index)

    def _open(self) -> bool:
        """Map the file if it is whole, and say whether all of it is current."""
        table_bytes = self._table.nbytes + len(self._listing)
        if not self.path.is_file() or self.path.stat().st_size <= table_bytes:
            return False
        with self.path.open("rb") as file:
            memory = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
        if memory[-len(self._listing) :].tobytes() != self._listing:
            return False
        table = (
            memory[-table_bytes : -len(self._listing)].copy().view(np.int64).reshape(-1, _COLUMNS)
        )
        ends = (table[:, _HEIGHT] * table[:, _WIDTH] * 3).cumsum()
        offsets = [*table[:, _OFFSET].tolist(), len(memory) - table_bytes]
        if table[:, [_HEIGHT, _WIDTH]].min() < 1 or offsets != [0, *ends.tolist()]:
            return False
        self._memory, self._table = memory, table
        stale = [index for index in range(len(table)) if not self._is_current(index)]
        table[stale, :_OFFSET] = -1
        return not stale

    def _is_current(self, index: int) -> bool:
        *stamp, _, _, _, checksum = self._table[index].tolist()
        return (
            tuple(stamp) == self._images.stamp(index) and _checksum(self._stored(index)) == checksum
        )

    def _stored(self, index: int) -> Rgb:
        offset, height, width = self._table[index, _OFFSET:_CHECKSUM].tolist()
        return self._memory[offset : offset + height * width * 3].reshape(height, width, 3)

    def _build(self, workers: int) -> None:
        """Unchanged images are copied from the old cache, if there is one."""
        note(f"Caching {len(self._images):,} decoded images in {self.path.parent}")
        for abandoned in self.path.parent.glob(f".*{PARTIAL_SUFFIX}"):
            abandoned.unlink()
        table = np.empty_like(self._table)
        with (
            atomic(self.path) as scratch,
            scratch.open("wb") as file,
            ThreadPoolExecutor(workers) as pool,
        ):
            for start in range(0, len(table), 8 * workers):
                indices = range(start, min(start + 8 * workers, len(table)))
                # Stamped before reading, so that a change in between shows later.
                table[indices, :_OFFSET] = [self._images.stamp(index) for index in indices]
                for index, image in zip(indices, pool.map(self.load, indices), strict=True):
                    table[index, _OFFSET:] = file.tell(), *image.shape[:2], _checksum(image)
                    file.write(image.data)
            file.write(table.data)
            file.write(self._listing)


def _checksum(image: Rgb) -> int:
    """It starts from the width, so that it covers the shape too."""
    return zlib.crc32(image.data, image.shape[1])


def _home(images: ImageSet) -> str:
    """One for each folder, so that adding a file replaces its cache instead of making another."""
    origin = os.fsencode(images.origin or _listing(images).hex())
    return hashlib.sha256(origin).hexdigest()[:16]


def _listing(images: ImageSet) -> bytes:
    digest = hashlib.sha256(_FORMAT + b", upright" if images.upright else _FORMAT)
    for file in images.files:
        digest.update(os.fsencode(file) + b"\0")
    if images.spans is not None:
        digest.update(images.spans.tobytes())
    return digest.digest()
