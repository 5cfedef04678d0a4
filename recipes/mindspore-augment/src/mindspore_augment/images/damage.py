"""Tell a damaged JPEG from one that is only untidy, when libjpeg warns about either.

libjpeg reports only its first warning, so a harmless one would hide one about the pixels. It is
therefore shown the picture without its metadata, and one piece at a time.
"""

import math
import re
import struct
from collections.abc import Callable, Iterator

START_OF_IMAGE, END_OF_IMAGE = b"\xff\xd8", b"\xff\xd9"
_SEQUENTIAL, _SCAN, _INTERVAL = (0xC0, 0xC1), 0xDA, 0xDD
_METADATA = (*range(0xE0, 0xF0), 0xFE)
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")
_RESTART = re.compile(rb"\xff([\xd0-\xd7])")
_ALL_COEFFICIENTS = bytes([0, 63, 0])
_FEW = 16
"""Webcams leave fewer stray bytes than this, and libjpeg reads less far ahead."""

Decoder = Callable[[bytes], object]
"""Raises libjpeg's first warning."""


def undamaged(data: bytes, decode: Decoder) -> bytes:
    """The file as Pillow can read it, or a ValueError if some of its pixels are lost."""
    segments = list(_segments(data))
    kinds = [segment[1] for segment, _ in segments]
    sequential = any(kind in _SEQUENTIAL for kind in kinds)
    one_scan = sequential and kinds.count(_SCAN) == 1
    picture = START_OF_IMAGE
    for segment, coded in segments:
        if segment == END_OF_IMAGE:
            return data
        if segment[1] != _SCAN:
            picture += segment
            continue
        # These fields mean nothing outside a progressive file, and some phones leave them 0.
        picture += segment[:-3] + _ALL_COEFFICIENTS if sequential else segment
        if one_scan and _INTERVAL in kinds and _RESTART.search(coded):
            for piece in _intervals(picture, coded):
                _without_padding(piece, decode)
        else:
            picture = _without_padding(picture + coded, decode)
        if one_scan and segment[4] == _frame(picture)[9]:
            # Every pixel is there, even if the end marker is not.
            return data + END_OF_IMAGE
    raise ValueError("it is cut short")


def _segments(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each but the metadata, with the bytes that follow it. After a scan's, those are pixels."""
    marker = _MARKER.search(data, 2)
    while marker and marker[0] != END_OF_IMAGE:
        end = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2], "big")
        segment, marker = data[marker.start() : end], _MARKER.search(data, end)
        if segment[1] not in _METADATA:
            yield segment, data[end : marker.start() if marker else None].rstrip(b"\xff")
    if marker:
        yield END_OF_IMAGE, b""


def _frame(picture: bytes) -> bytes:
    return next(segment for segment, _ in _segments(picture) if segment[1] in _SEQUENTIAL)


def _intervals(header: bytes, coded: bytes) -> Iterator[bytes]:
    """The data between restart markers, each as a small picture of its own."""
    frame = _frame(header)
    intervals = [segment for segment, _ in _segments(header) if segment[1] == _INTERVAL]
    height, width, components = struct.unpack(">HHB", frame[5:10])
    samplings = frame[11::3] if components > 1 else b"\x11"
    tall, wide = 8 * max(x & 15 for x in samplings), 8 * max(x >> 4 for x in samplings)
    columns = math.ceil(width / wide)
    total = columns * math.ceil(height / tall)
    interval = int.from_bytes(intervals[-1][4:6], "big") or total
    pieces = _RESTART.split(coded)
    for number, start in enumerate(range(0, total, interval)):
        units = min(interval, total - start)
        marker = pieces[2 * number + 1 : 2 * number + 2]
        if start + units < total and marker != [bytes([0xD0 + number % 8])]:
            raise ValueError("Corrupt JPEG data: a restart marker is missing")
        across = math.gcd(units, columns)
        size = struct.pack(">HH", units // across * tall, across * wide)
        small = header.replace(frame, frame[:5] + size + frame[9:])
        yield small + pieces[2 * number].rstrip(b"\xff")


def _without_padding(picture: bytes, decode: Decoder) -> bytes:
    try:
        decode(picture + END_OF_IMAGE)
    except (ValueError, KeyError) as error:
        complaint = str(error)
        found = re.search(r"(\d+) extraneous bytes before marker 0xd9", complaint)
        if found and _is_padding(picture, int(found[1])):
            return picture[: -int(found[1])]
        if "Corrupt JPEG data" in complaint or "Premature end" in complaint:
            raise
    return picture


def _is_padding(picture: bytes, spare: int) -> bool:
    """Many varied bytes mean that the decoder lost its place. So does a run that it has used."""
    run = len(picture) - len(picture.rstrip(picture[-1:]))
    return spare < _FEW or spare <= run <= spare + _FEW
