"""A text file, gzipped or not, read within limits."""

import io
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path
from typing import IO

from ..errors import InputError
from .archives import is_archive
from .decoding import find_encoding, reading

BLOCK_CHARACTERS = 1 << 16
MAX_LINE_CHARACTERS = 1 << 24
MAX_TEXT_CHARACTERS = 8_000_000_000


def check_is_file(path: Path) -> None:
    with reading(path):
        if path.is_dir():
            raise InputError(f"{path}: this is a folder, and a file is needed")
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        if not path.is_file():
            raise InputError(f"{path}: this is a pipe or a device. Save the data in a file.")
        if not path.stat().st_size:
            raise InputError(f"{path}: the file is empty")
        if is_archive(path):
            raise InputError(f"{path}: this is an archive. Unpack it and pass one file.")


class TextFile:
    """Checked and measured as it is opened, which is far quicker than parsing it."""

    def __init__(self, path: Path, encoding: str | None, longest_line: int | None = None) -> None:
        check_is_file(path)
        self.path = path
        self._longest_line = longest_line or MAX_LINE_CHARACTERS
        self._check_size(path.stat().st_size)
        # Latin-1 keeps every byte, and finds the lines before the encoding is known.
        blocks = (block.encode("latin-1") for block in self._measure("latin-1"))
        self.encoding = find_encoding(blocks, path, encoding)
        deque(self._measure(self.encoding), maxlen=0)

    def lines(self) -> Iterator[str]:
        """Lines that end in "\\n". Only LF, CR LF and CR end a line: not U+0085 or U+2028."""
        with self._open(self.encoding) as text:
            # Files that were joined end to end each bring their byte order mark.
            yield from map(str.removeprefix, text, repeat("\ufeff"))

    def read(self, characters: int = -1) -> str:
        with self._open(self.encoding) as text:
            return text.read(characters)

    def _measure(self, encoding: str) -> Iterator[str]:
        """Blocks of whole lines, counted as they go by."""
        self.characters = self.line_ends = 0
        with self._open(encoding, newline="") as text:
            while block := text.read(BLOCK_CHARACTERS):
                rest = text.readline(self._longest_line)
                if len(rest) == self._longest_line:
                    raise InputError(
                        f"{self.path}: a line is longer than {self._longest_line:,} characters"
                    )
                block += rest
                self.characters += len(block)
                self.line_ends += block.count("\n") or block.count("\r")
                self._check_size(self.characters)
                yield block

    def _check_size(self, size: int) -> None:
        if size > MAX_TEXT_CHARACTERS:
            raise InputError(f"{self.path}: past the limit of {MAX_TEXT_CHARACTERS / 1e9:g} GB")

    @contextmanager
    def _open(self, encoding: str, newline: str | None = None) -> Iterator[IO[str]]:
        from isal import igzip, igzip_lib

        with reading(self.path), self.path.open("rb") as file:
            try:
                content = igzip.open(file) if file.peek(2).startswith(b"\x1f\x8b") else file
                with io.TextIOWrapper(content, encoding, newline=newline) as text:
                    yield text
            except (EOFError, igzip_lib.IsalError, igzip.BadGzipFile) as error:  # type: ignore[misc]
                raise InputError(f"{self.path}: the gzip data is damaged ({error})") from None
