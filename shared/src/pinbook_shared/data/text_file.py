"""A text file, gzipped or not, read within limits."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ..errors import InputError
from .decoding import detect_encoding, reading

BLOCK_BYTES = 1 << 16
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


class TextFile:
    """It can be read more than once."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        check_is_file(path)
        self.path = path
        self._check_size(path.stat().st_size)
        self.encoding = encoding or detect_encoding(self._blocks(), path)

    def lines(self) -> Iterator[str]:
        """Lines that end in "\\n". Only LF, CR LF and CR end a line: not U+0085 or U+2028."""
        size = 0
        with self.open() as text:
            while line := text.readline(MAX_LINE_CHARACTERS):
                if len(line) == MAX_LINE_CHARACTERS:
                    raise InputError(
                        f"{self.path}: a line is longer than {MAX_LINE_CHARACTERS:,} characters"
                    )
                size += len(line)
                self._check_size(size)
                # Files that were joined end to end each bring their byte order mark.
                yield line.removeprefix("\ufeff")

    def fits(self, characters: int, lines: int) -> bool:
        """To refuse a file before it fills the memory. Counting is far quicker than parsing."""
        with self.open() as text:
            while block := text.read(BLOCK_BYTES):
                characters, lines = characters - len(block), lines - block.count("\n")
                if characters < 0 or lines < 0:
                    return False
        return True

    @contextmanager
    def open(self) -> Iterator[IO[str]]:
        with self._open_bytes() as file, io.TextIOWrapper(file, self.encoding) as text:
            yield text

    def _check_size(self, size: int) -> None:
        if size > MAX_TEXT_CHARACTERS:
            raise InputError(f"{self.path}: past the limit of {MAX_TEXT_CHARACTERS / 1e9:g} GB")

    @contextmanager
    def _open_bytes(self) -> Iterator[IO[bytes]]:
        from isal import igzip, igzip_lib

        with reading(self.path), self.path.open("rb") as file:
            try:
                yield igzip.open(file) if file.peek(2).startswith(b"\x1f\x8b") else file
            except (EOFError, igzip_lib.IsalError, igzip.BadGzipFile) as error:  # type: ignore[misc]
                raise InputError(f"{self.path}: the gzip data is damaged ({error})") from None

    def _blocks(self) -> Iterator[bytes]:
        size = 0
        with self._open_bytes() as file:
            while block := file.read(BLOCK_BYTES):
                # Ending each block with its line keeps characters whole.
                rest = file.readline(MAX_LINE_CHARACTERS)
                size += len(block) + len(rest)
                self._check_size(size)
                yield block + rest
                if len(rest) == MAX_LINE_CHARACTERS and b"\r" not in rest:
                    return  # The line may have no end, and is better refused at once.
