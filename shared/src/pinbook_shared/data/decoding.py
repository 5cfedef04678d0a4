"""Bytes to text: gzip, the encoding that chardet finds, and lines."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import chardet

from ..errors import InputError

ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252")
# Offered to the detector so that it can name them, and refused: in a short file it cannot tell
# them from the encodings above with any certainty.
LOOK_ALIKES = ("big5hkscs", "cp932", "cp949", "cp1251")
# Below this the answer is a guess, such as Windows-1252 for accented English that was saved as GBK.
LEAST_CONFIDENCE = 0.005
ENOUGH_EXCERPTS = 200
CONTEXT_BYTES = 16
BLOCK_BYTES = 1 << 16
NOT_ASCII = re.compile(rb"[\x80-\xff][\x80-\xff]*(?:[\0-\x7f][\x80-\xff]+)*")
MAX_LINE_CHARACTERS = 1 << 24
MAX_TEXT_CHARACTERS = 8_000_000_000
SAVE_AS_UTF8 = "Save it as UTF-8."


def _sample(blocks: Iterable[bytes]) -> bytes:
    """What the detector is shown: each different stretch that is not ASCII.

    Shown the file as it is, it takes GBK labels beside English text for Windows-1252.
    """
    excerpts: dict[bytes, bytes] = {}
    for block in blocks:
        if not excerpts and 10 * block.count(0, 0, 1000) > min(len(block), 1000):
            return block  # Zero bytes are what shows UTF-16, or that this is not text.
        for found in () if block.isascii() else NOT_ASCII.finditer(block):
            if found[0] not in excerpts:
                excerpts[found[0]] = _excerpt(block, *found.span())
        if len(excerpts) >= ENOUGH_EXCERPTS:
            break
    return b" ".join(excerpts.values())


def _excerpt(block: bytes, start: int, end: int) -> bytes:
    """An accent says little without its words, while Chinese is only diluted by English."""
    reach = 1 if block[start + 1 : start + 2] > b"\x7f" else CONTEXT_BYTES
    # Only ASCII neighbours, so that no character is cut in two.
    before = NOT_ASCII.split(block[max(start - reach, 0) : start])[-1]
    return before + block[start:end] + NOT_ASCII.split(block[end : end + reach])[0]


def _detect_encoding(sample: bytes, source: object) -> str:
    found = chardet.detect(
        sample,
        include_encodings=ENCODINGS + LOOK_ALIKES,
        no_match_encoding=None,
        compat_names=False,
    )
    encoding = found["encoding"] if found["confidence"] >= LEAST_CONFIDENCE else None
    if encoding is None or encoding not in ENCODINGS:
        guess = f" (it may be {encoding})" if encoding else ""
        raise InputError(
            f"{source}: not recognised as UTF-8, UTF-16, GBK or Windows-1252 text{guess}. "
            + SAVE_AS_UTF8
        )
    return encoding


def decode(content: bytes, source: object) -> str:
    """The text of a whole, small file."""
    with reading(source):
        return content.decode(_detect_encoding(_sample([content]), source))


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
        if not path.stat().st_size:
            raise InputError(f"{path}: the file is empty")


class TextFile:
    """A text file, gzipped or not, that can be read more than once."""

    def __init__(self, path: Path) -> None:
        check_is_file(path)
        self.path = path
        self.encoding = _detect_encoding(_sample(self._blocks()), path)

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
