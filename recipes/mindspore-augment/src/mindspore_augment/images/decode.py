"""Bytes to RGB pixels, as timm gets them from Pillow, but with damage reported."""

import io
import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import simplejpeg
from PIL import Image, UnidentifiedImageError

from pinbook_shared.errors import InputError

from ..kernels import Rgb
from ..kernels.jpeg import Window
from ..kernels.jpeg.window import decode_window

# Where Pillow, and so timm, refuses an image.
MAX_PIXELS = 178_956_970
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF")
_START_OF_IMAGE, _END_OF_IMAGE = b"\xff\xd8", b"\xff\xd9"


class Jpeg(NamedTuple):
    """A file whose size is known, left undecoded until the crop is."""

    data: bytes
    name: str
    shape: tuple[int, int]

    def window(self, window: Window) -> Rgb:
        pixels = decode_window(np.frombuffer(self.data, np.uint8), *self.shape, window)
        if pixels is None:
            top, bottom, left, right = window
            return decode(self.data, self.name)[top:bottom, left:right]
        return pixels


Picture = Rgb | Jpeg


def open_picture(data: bytes, name: str) -> Picture:
    if data.startswith(_START_OF_IMAGE):
        with suppress(ValueError, KeyError):
            height, width, colours, _ = simplejpeg.decode_jpeg_header(data)
            if colours == "YCbCr" and 0 < height * width <= MAX_PIXELS:
                return Jpeg(data, name, (height, width))
    return decode(data, name)


def decode(data: bytes, name: str) -> Rgb:
    """The format is told by the content, and EXIF rotation is ignored."""
    try:
        pixels = _decode_jpeg(data) if data.startswith(_START_OF_IMAGE) else None
        return _decode_with_pillow(data) if pixels is None else pixels
    except UnidentifiedImageError as error:
        cause = f"it is damaged, or is none of {', '.join(FORMATS)}" if data else "it is empty"
        raise InputError(f"cannot decode {name}: {cause}") from error
    except Exception as error:
        # Each of Pillow's readers fails in its own way.
        raise InputError(f"cannot decode {name}: {error}") from error


def _decode_jpeg(data: bytes) -> Rgb | None:
    """None for a sound but unusual file, which is left to Pillow."""
    try:
        height, width, colours, _ = simplejpeg.decode_jpeg_header(data)
        if height * width > MAX_PIXELS:
            raise Image.DecompressionBombError(
                f"{width} x {height} is over the limit of {MAX_PIXELS:,} pixels"
            )
        pixels = simplejpeg.decode_jpeg(data, strict=True)
    except (ValueError, KeyError) as complaint:
        # Pillow passes over libjpeg's warnings and fills the damaged part with rubbish.
        if _means_damage(str(complaint), data):
            raise
        return None
    # The two libraries turn four inks into RGB differently.
    return None if colours in ("CMYK", "YCCK") else pixels


def _means_damage(complaint: str, data: bytes) -> bool:
    spare = re.search(r"(\d+) extraneous bytes before marker 0x(\w\w)", complaint)
    if not spare:
        return "Corrupt JPEG data" in complaint or "Premature end" in complaint
    if spare[2] != "d9":
        return spare[2] in {f"d{restart}" for restart in range(8)}
    # Some cameras pad the picture's data. Varied bytes left over mean the decoder lost its place.
    end = data.find(_END_OF_IMAGE, data.rfind(b"\xff\xda"))
    return len(set(data[end - int(spare[1]) : end])) > 1


def _decode_with_pillow(data: bytes) -> Rgb:
    with Image.open(io.BytesIO(data), formats=FORMATS) as image:
        if image.format == "PNG":
            # Decoding alone does not look at the checksums.
            Image.open(io.BytesIO(data), formats=["PNG"]).verify()
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
