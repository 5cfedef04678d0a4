"""Whether a script reads the user's data. Times of access would not tell: many disks keep none."""

import ctypes
import os
import struct
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

# From inotify(7). A file that is mapped into memory shows only as it is closed.
READ = 0x1 | 0x8 | 0x10
REPLACED = 0x2 | 0x80 | 0x200
OVERFLOW = 0x4000
EVENT = struct.Struct("iIII")


class ReadWatch:
    """Hears what any process does to these files, until it is closed."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._files = set(files)
        self._folders: dict[int, Path] = {}
        self._events = -1
        libc = ctypes.CDLL(None)
        if self._files and hasattr(libc, "inotify_init1"):
            self._events = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        for folder in {file.parent for file in self._files} if self._events >= 0 else ():
            watch = libc.inotify_add_watch(self._events, os.fsencode(folder), READ | REPLACED)
            self._folders[watch] = folder

    def none_was_read(self) -> bool:
        """One that was overwritten first does not count. False if the system could not tell."""
        if self._events < 0 or -1 in self._folders:
            return False
        intact = set(self._files)
        with suppress(BlockingIOError):
            while block := os.read(self._events, 1 << 16):
                start = 0
                while start < len(block):
                    watch, kind, _, length = EVENT.unpack_from(block, start)
                    start += EVENT.size + length
                    if kind & OVERFLOW:
                        return False
                    name = os.fsdecode(block[start - length : start].rstrip(b"\0"))
                    file = self._folders[watch] / name
                    if kind & READ and file in intact:
                        return False
                    intact.discard(file)
        return True

    def close(self) -> None:
        if self._events >= 0:
            os.close(self._events)
