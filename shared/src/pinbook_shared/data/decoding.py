"""Bytes to text, in the encoding that chardet finds or the `encoding` setting names."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from ..errors import InputError

UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
LATIN = ("cp1250", "cp1252", "cp1254")
# Below these, chardet is often wrong. It takes a few GBK words for any of the last group.
LEAST_CONFIDENCE = {
    "gb18030": 0.01,
    **dict.fromkeys((*LATIN, "cp1251"), 0.08),
    **dict.fromkeys(("big5hkscs", "cp932", "euc_jis_2004", "cp949"), 0.25),
}
ENOUGH_BYTES = 200_000
# chardet can be sure of an encoding that fits most of a file, and would garble these words.
# Not ô, û and ÿ: in GBK they are 么, 没 and 每, as in "要wifi没wifi".
UTF8_WORD = re.compile(
    rb"[a-z](\xc3[\xa0-\xb3\xb5-\xba\xbc-\xbe]|\xe2\x80\x99)[a-z]"
    rb"|([\xe4-\xe9][\x80-\xbf]{2}){6}|([\xd0\xd1][\x80-\xbf]){6}"
)
GBK_WORD = re.compile(rb"(?<![\w\x80-\xff])([\xb0-\xf7][\xa1-\xfe]){1,99}(?![\w\x80-\xff])")
ADVICE = "Save it as UTF-8, or name its encoding, as in --set encoding=gbk or cp1252."


def find_encoding(
    blocks: Iterable[bytes], source: object, chosen: str | None, advice: str = ADVICE
) -> str:
    """The encoding of blocks of whole lines. `chosen` is for what is not UTF-8 or UTF-16."""
    import chardet

    _check_name(chosen)
    lines, utf8_word, utf8_line = bytearray(), None, b""
    for block in blocks:
        if b"\0" in block[:1000]:  # UTF-16, or no text.
            lines = lines or bytearray(block)
        elif not block.isascii():  # ASCII lines are the same in every encoding.
            utf8_word = utf8_word or UTF8_WORD.search(block)
            if len(lines) < ENOUGH_BYTES or not utf8_line:
                here = [x for x in block.splitlines(keepends=True) if not x.isascii()]
                lines += b"".join(here) if len(lines) < ENOUGH_BYTES else b""
                utf8_line = utf8_line or next(filter(_is_utf8, here), b"")
    if not lines:
        return "utf-8-sig"
    found = chardet.detect(
        lines,
        max_bytes=len(lines) + 1,
        include_encodings=(*UNICODE, *LEAST_CONFIDENCE),
        no_match_encoding=None,
        compat_names=False,
    )
    encoding, confidence = found["encoding"], found["confidence"]
    if encoding in UNICODE:
        return "utf-8-sig" if encoding == "utf-8" else encoding
    # With a byte for each letter, no line is valid UTF-8 by chance. With two, a short one can be.
    one_byte = len(utf8_line.decode(chosen or encoding or "utf-8", "replace")) == len(utf8_line)
    if stray := utf8_word[0] if utf8_word else utf8_line if one_byte else None:
        raise InputError(
            f"{source}: it is damaged or mixes encodings. {stray.decode()[:60]!r} is UTF-8, and "
            "other parts are not. Correct those, or save each source as UTF-8."
        )
    if chosen:
        return chosen
    is_unsure = encoding is None or confidence < LEAST_CONFIDENCE[encoding]
    if is_unsure or (encoding in LATIN and GBK_WORD.search(lines)):
        raise InputError(
            f"{source}: it is not UTF-8 text, and its encoding cannot be told with certainty. "
            + advice
        )
    return str(encoding)


def decode_each(files: Mapping[str, bytes], source: object, chosen: str | None) -> Iterator[str]:
    """Small files, by name. Those in an older encoding are too short to be judged one by one."""
    found = {name: find_encoding([content], name, "gbk") for name, content in files.items()}
    older = (files[name] + b"\n" for name in files if found[name] not in UNICODE)
    common = find_encoding(older, source, chosen)
    for name, content in files.items():
        # A word or two of GBK can be valid UTF-8 by chance.
        is_sure = found[name] in UNICODE and (len(content) > 8 or found[name] != "utf-8-sig")
        with reading(name):
            yield content.decode(found[name] if is_sure else common)


def decode_names(names: list[bytes], source: object) -> list[str]:
    """File names, which Windows and macOS store in an encoding that they do not record."""
    advice = "Unpack it yourself, or rename the files, and pass the folder."
    # Each word once: many numbers and suffixes would outweigh a few short class names.
    words = dict.fromkeys(re.split(rb"[./\d]", b"/".join(names)))
    encoding = find_encoding([b"\n".join(words)], source, None, advice)
    with reading(source, advice):
        return [name.decode(encoding) for name in names]


@contextmanager
def reading(source: object, advice: str = ADVICE) -> Iterator[None]:
    """Turn a failure to read or decode `source` into an error that names it."""
    try:
        yield
    except UnicodeError as error:
        raise InputError(
            f"{source}: it is damaged or mixes encodings ({error}). {advice}"
        ) from None
    except OSError as error:
        raise InputError(f"{source}: {error.strerror or error}") from None


def _is_utf8(line: bytes) -> bool:
    return line.decode(errors="ignore").encode() == line


def _check_name(encoding: str | None) -> None:
    try:
        "a".encode(encoding or "ascii")
    except (LookupError, ValueError):
        raise InputError(f"encoding={encoding} is unknown. Examples: gbk, big5, cp1252") from None
