"""Tell a damaged JPEG from one that is only untidy, when libjpeg warns about either."""

import re

START_OF_IMAGE, END_OF_IMAGE = b"\xff\xd8", b"\xff\xd9"
_SEQUENTIAL, _SCAN = (0xC0, 0xC1), 0xDA
_METADATA = (*range(0xE0, 0xF0), 0xFE)
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")
_ALL_COEFFICIENTS = bytes([0, 63, 0])


def picture_alone(data: bytes) -> bytes:
    """The file without what cameras and editors get harmlessly wrong.

    libjpeg reports only its first warning, so one about metadata would hide one about pixels.
    """
    parts, at, kind, sequential = [START_OF_IMAGE], 2, 0, False
    while marker := _MARKER.search(data, at):
        if kind == _SCAN:
            parts.append(data[at : marker.start()].rstrip(b"\xff"))
        if marker[0] == END_OF_IMAGE:
            return b"".join([*parts, END_OF_IMAGE])
        kind, at = marker[0][1], marker.end()
        at += int.from_bytes(data[at : at + 2], "big")
        segment = data[marker.start() : at]
        sequential |= kind in _SEQUENTIAL
        if kind == _SCAN and sequential:
            # These fields mean nothing outside a progressive file, and some phones leave them 0.
            segment = segment[:-3] + _ALL_COEFFICIENTS
        if kind not in _METADATA:
            parts.append(segment)
    return b"".join(parts)


def means_damage(complaint: str, picture: bytes) -> bool:
    """For libjpeg's complaint about what `picture_alone` gave."""
    if spare := re.search(r"(\d+) extraneous bytes before marker 0xd9", complaint):
        # Some cameras pad the picture's data. Varied bytes mean that the decoder lost its place.
        return len(set(picture[-2 - int(spare[1]) : -2])) > 1
    return "Corrupt JPEG data" in complaint or "Premature end" in complaint
