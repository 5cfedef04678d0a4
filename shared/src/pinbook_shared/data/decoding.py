"""Bytes to text, in the encoding that chardet finds."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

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
# The repeats are bounded because each one costs the matcher memory.
NOT_ASCII = re.compile(rb"[\x80-\xff][\x80-\xff]*(?:[\0-\x7f][\x80-\xff]+){0,50000}")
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


def detect_encoding(blocks: Iterable[bytes], source: object) -> str:
    found = chardet.detect(
        _sample(blocks),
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


def decode(content: bytes, source: object, encoding: str | None = None) -> str:
    """The text of a whole, small file."""
    with reading(source):
        return content.decode(encoding or detect_encoding([content], source))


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
