"""Bytes to text: gzip, the encoding that chardet finds, and lines."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import chardet

from ..errors import InputError

ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252")
# Offered to the detector so that it can name them, and refused: in a short file it cannot tell
# them from the encodings above with any certainty.
LOOK_ALIKES = ("big5hkscs", "cp932", "cp949", "cp1251")
SAMPLE_BYTES = 1 << 18
MAX_LINE_CHARACTERS = 1 << 24
MAX_TEXT_BYTES = 8 << 30
SAVE_AS_UTF8 = "Save it as UTF-8."


def detect_encoding(sample: bytes, source: object) -> str:
    encoding = chardet.detect(
        sample,
        max_bytes=SAMPLE_BYTES,
        include_encodings=ENCODINGS + LOOK_ALIKES,
        no_match_encoding=None,
        compat_names=False,
    )["encoding"]
    if encoding not in ENCODINGS:
        guess = f" (it may be {encoding})" if encoding else ""
        raise InputError(
            f"{source}: not recognised as UTF-8, UTF-16, GBK or Windows-1252 text{guess}. "
            + SAVE_AS_UTF8
        )
    return encoding


def decode(content: bytes, source: object) -> str:
    """The text of a whole, small file."""
    with reading(source):
        return content.decode(detect_encoding(content, source))


@contextmanager
def reading(source: object) -> Iterator[None]:
    """Turn a failure to read or decode `source` into an error that names it."""
    try:
        yield
    except UnicodeDecodeError as error:
        before = error.object[max(error.start - 40, 0) : error.start]
        raise InputError(
            f"{source}: the bytes after {before.decode(error.encoding, 'ignore')!r} are not "
            f"{error.encoding} like the rest, so it is damaged or mixes encodings. {SAVE_AS_UTF8}"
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


class TextFile:
    """A text file, gzipped or not, that can be read more than once."""

    def __init__(self, path: Path) -> None:
        check_is_file(path)
        self.path = path
        self.encoding = detect_encoding(self._sample(), path)

    def lines(self) -> Iterator[str]:
        """Lines that end in "\\n". Only LF, CR LF and CR end a line: not U+0085 or U+2028."""
        with self._open() as file, io.TextIOWrapper(file, self.encoding) as text:
            while line := text.readline(MAX_LINE_CHARACTERS):
                if len(line) == MAX_LINE_CHARACTERS:
                    raise InputError(
                        f"{self.path}: a line is longer than {MAX_LINE_CHARACTERS:,} characters"
                    )
                yield line

    @contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        from isal import igzip, igzip_lib

        with reading(self.path), self.path.open("rb") as file:
            try:
                yield igzip.open(file) if file.peek(2).startswith(b"\x1f\x8b") else file
            except (EOFError, igzip_lib.IsalError, igzip.BadGzipFile) as error:
                raise InputError(f"{self.path}: the gzip data is damaged ({error})") from None

    def _sample(self) -> bytes:
        """The start, and what follows that is not ASCII: that alone tells encodings apart."""
        with self._open() as file:
            sample = b""
            size = 0
            # Ending each block with its line keeps characters whole.
            while len(sample) < SAMPLE_BYTES and (block := file.read(1 << 14)):
                block += file.readline(1 << 16)
                if not sample or not block.isascii():
                    sample += block
                size += len(block)
                if size > MAX_TEXT_BYTES:
                    raise InputError(f"{self.path}: past the limit of {MAX_TEXT_BYTES >> 30} GiB")
        return sample
