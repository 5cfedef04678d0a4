"""Bytes to text: gzip, the encoding that chardet finds, and lines."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import chardet

from ..errors import InputError

ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030")
BLOCK_BYTES = 1 << 16
MAX_LINE_CHARACTERS = 1 << 24
MAX_TEXT_CHARACTERS = 8_000_000_000


def _encoding(blocks: Iterable[bytes], source: object) -> str:
    """What chardet makes of the first block that is not plain ASCII."""
    encoding = chardet.detect(
        next((block for block in blocks if not block.isascii() or b"\0" in block), b""),
        max_bytes=BLOCK_BYTES + MAX_LINE_CHARACTERS,
        # Offered more, it takes GBK labels or a GBK header beside English for one of those.
        include_encodings=ENCODINGS,
        no_match_encoding="gb18030",
        compat_names=False,
    )["encoding"]
    if encoding is None:
        raise InputError(f"{source}: not recognised as UTF-8, UTF-16 or GBK text")
    return encoding


def decode(content: bytes, source: object) -> str:
    """The text of a whole, small file."""
    with reading(source):
        return content.decode(_encoding([content], source))


@contextmanager
def reading(source: object) -> Iterator[None]:
    """Turn a failure to read or decode `source` into an error that names it."""
    try:
        yield
    except UnicodeDecodeError as error:
        before = error.object[max(error.start - 40, 0) : error.start]
        raise InputError(
            f"{source}: the bytes after {before.decode(error.encoding, 'ignore')!r} are not "
            f"{error.encoding}, so it is damaged or not all UTF-8, UTF-16 or GBK. Save it as UTF-8."
        ) from None
    except OSError as error:
        raise InputError(f"{source}: {error.strerror or error}") from None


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
    """A text file, gzipped or not, that can be read more than once."""

    def __init__(self, path: Path) -> None:
        check_is_file(path)
        self.path = path
        self.encoding = _encoding(self._blocks(), path)

    def lines(self) -> Iterator[str]:
        """Lines that end in "\\n". Only LF, CR LF and CR end a line: not U+0085 or U+2028."""
        size = 0
        with self._open() as file, io.TextIOWrapper(file, self.encoding) as text:
            while line := text.readline(MAX_LINE_CHARACTERS):
                if len(line) == MAX_LINE_CHARACTERS:
                    raise InputError(
                        f"{self.path}: a line is longer than {MAX_LINE_CHARACTERS:,} characters"
                    )
                size += len(line)
                self._check_size(size)
                yield line

    def _check_size(self, size: int) -> None:
        if size > MAX_TEXT_CHARACTERS:
            raise InputError(f"{self.path}: past the limit of {MAX_TEXT_CHARACTERS:,} characters")

    @contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        from isal import igzip, igzip_lib

        with reading(self.path), self.path.open("rb") as file:
            try:
                yield igzip.open(file) if file.peek(2).startswith(b"\x1f\x8b") else file
            except (EOFError, igzip_lib.IsalError, igzip.BadGzipFile) as error:  # type: ignore[misc]
                raise InputError(f"{self.path}: the gzip data is damaged ({error})") from None

    def _blocks(self) -> Iterator[bytes]:
        size = 0
        with self._open() as file:
            while block := file.read(BLOCK_BYTES):
                # Ending each block with its line keeps characters whole.
                block += file.readline(MAX_LINE_CHARACTERS)
                size += len(block)
                self._check_size(size)
                yield block
