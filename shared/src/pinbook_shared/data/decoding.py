"""Bytes to text: UTF-8 where they are valid as that, else the `encoding` setting or chardet's."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import filterfalse

from ..errors import InputError

UTF8 = "utf-8-sig"
# Text is first read as UTF-8 in this way, which keeps every other byte as a lone surrogate.
KEEP_BYTES = "surrogateescape"
NOT_UTF8 = re.compile("[\udc80-\udcff]")
LINE_END = re.compile("[\r\n]")
UTF16_MARKS = ("\udcff\udcfe", "\udcfe\udcff")
# Below this, chardet is often wrong. But little else is valid as GBK, so two words will do for it.
LEAST_CONFIDENCE, LEAST_FOR_GBK = 0.15, 0.01
# chardet prefers these to the Windows encodings that they nearly equal.
RARE_ENCODINGS = ("iso8859-15", "kz1048", "shift_jis_2004")
SAMPLE_CHARACTERS = 200_000
# A few GBK words, like 女 and 目前, are valid UTF-8 by chance. They never give one of these.
SURELY_UTF8 = re.compile(r"[\u0800-\U0010ffff]|[a-z][\xc0-\u017f]|[^\0-\x7f]{10}")
# Stricter, for a search inside lines that are not valid as a whole.
PARTLY_UTF8 = re.compile(r"[\u0800-\ud7ff]{6}|[a-z][\xc0-\xff’][a-z]")
ADVICE = "Save it as UTF-8, or name its encoding, as in --set encoding=cp1252 or gbk."


def find_encoding(blocks: Iterable[str], source: object, chosen: str | None) -> str:
    """The one encoding of text that was read with KEEP_BYTES, in blocks of whole lines."""
    _check_name(chosen)
    valid = ""  # Some of the text that is valid UTF-8, and not ASCII.
    other = ""  # The first lines that are not valid.
    for number, block in enumerate(blocks):
        if number == 0 and _is_utf16_or_binary(block):
            return chosen if chosen and block[:2] not in UTF16_MARKS else _detect(block, source)
        pieces = [block]
        if not _is_utf8(block):
            pieces = list(filterfalse(NOT_UTF8.search, LINE_END.split(block)))
            if len(other) < SAMPLE_CHARACTERS:
                other += "\n".join([*filter(NOT_UTF8.search, LINE_END.split(block)), ""])
        for piece in filterfalse(str.isascii, pieces):
            valid = valid if SURELY_UTF8.search(valid) else piece
    if not other:
        return chosen if chosen and not _rules_out(valid, chosen) else UTF8
    if inside := PARTLY_UTF8.search(other):
        valid = inside[0]
    encoding = UTF8 if SURELY_UTF8.search(valid) else chosen or _detect(other + valid, source)
    if valid and _rules_out(valid, encoding):
        raise InputError(
            f"{source}: it is damaged or mixes encodings. {_excerpt(valid)} is UTF-8, and "
            f"{_excerpt(other)} is not. Correct those lines, or save each source as UTF-8."
        )
    return encoding


def decode_each(texts: dict[str, str], source: object, chosen: str | None) -> Iterator[str]:
    """Small files that were read with KEEP_BYTES, by name. One alone is too short for chardet."""
    others = [text for text in texts.values() if not (_is_utf8(text) or _is_utf16_or_binary(text))]
    if others and not chosen:
        chosen = _detect("\n".join(others)[:SAMPLE_CHARACTERS], source)
    for name, text in texts.items():
        with reading(name):
            yield text.encode(errors=KEEP_BYTES).decode(find_encoding([text], name, chosen))


def decode_names(names: list[bytes], source: object) -> list[str]:
    """File names, which Windows and macOS store in an encoding that they do not record."""
    joined = b"\0".join(names)
    text = joined.decode(errors=KEEP_BYTES)
    advice = "Unpack it yourself, or rename the files, and pass the folder."
    with reading(source, advice):
        encoding = UTF8 if _is_utf8(text) else _detect(text.replace("\0", "\n"), source, advice)
        return joined.decode(encoding).split("\0")


@contextmanager
def reading(source: object, advice: str = ADVICE) -> Iterator[None]:
    """Turn a failure to read or decode `source` into an error that names it."""
    try:
        yield
    except UnicodeError as error:
        raise InputError(
            f"{source}: it is damaged, or not in one encoding ({error}). {advice}"
        ) from None
    except OSError as error:
        raise InputError(f"{source}: {error.strerror or error}") from None


def _detect(text: str, source: object, advice: str = ADVICE) -> str:
    import chardet

    sample = text.encode(errors=KEEP_BYTES)
    # English beside Chinese makes chardet sure of Windows-1252. Only accents need their words.
    pairs, high = (len(re.findall(rb"[\x80-\xff]" * size, sample)) for size in (2, 1))
    if 4 * pairs > high and not _is_utf16_or_binary(text):
        sample = b" ".join(dict.fromkeys(re.findall(rb"(?:[\x80-\xff].?){1,1000}", sample)))
    found = chardet.detect(
        sample,
        exclude_encodings=RARE_ENCODINGS,
        no_match_encoding=None,
        prefer_superset=True,
        compat_names=False,
    )
    encoding = found["encoding"]
    least = LEAST_FOR_GBK if encoding == "gb18030" else LEAST_CONFIDENCE
    if encoding is None or found["confidence"] < least:
        raise InputError(
            f"{source}: {_excerpt(text)} is not UTF-8 text, and its encoding cannot be told with "
            f"certainty. {advice}"
        )
    return encoding


def _check_name(encoding: str | None) -> None:
    try:
        "a".encode(encoding or UTF8)
    except (LookupError, ValueError):
        raise InputError(f"encoding={encoding} is unknown. Examples: gbk, big5, cp1252") from None


def _is_utf8(text: str) -> bool:
    try:
        return text.isascii() or bool(text.encode())
    except UnicodeEncodeError:
        return False


def _is_utf16_or_binary(text: str) -> bool:
    return text.startswith(UTF16_MARKS) or 10 * text.count("\0", 0, 1000) > min(len(text), 1000)


def _rules_out(valid: str, encoding: str) -> bool:
    """Whether text that is valid UTF-8 cannot be so by chance, and really be in `encoding`."""
    content = valid.encode()
    has_one_byte_letters = len(content.decode(encoding, "replace")) == len(content) > 0
    return has_one_byte_letters or bool(SURELY_UTF8.search(valid))


def _excerpt(text: str) -> str:
    found = NOT_UTF8.search(text) or re.search(r"[^\0-\x7f]", text)
    middle = found.start() if found else 0
    before, after = text[max(middle - 20, 0) : middle], text[middle : middle + 20]
    return repr(NOT_UTF8.sub("?", LINE_END.split(before)[-1] + LINE_END.split(after)[0]))
