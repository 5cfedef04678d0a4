"""Bytes to RGB pixels, as timm gets them from Pillow, but with damage reported."""

import io
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import simplejpeg
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from pinbook_shared.errors import InputError

from ..fast import Rgb
from ..fast.jpeg import Window
from ..fast.jpeg.window import decode_window
from .damage import START_OF_IMAGE, undamaged

# Where Pillow, and so timm, refuses an image.
MAX_PIXELS = 178_956_970
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF")
_TURNS = range(2, 9)
"""The orientation tags that mean a turn or a mirror image."""
_HEIC_BRANDS = (b"ftyphei", b"ftyphev", b"ftypmif1")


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


def open_picture(data: bytes, name: str, upright: bool = False) -> Picture:
    if data.startswith(START_OF_IMAGE) and not (upright and _turn_of_jpeg(data)):
        with suppress(ValueError, KeyError):
            height, width, colours, _ = simplejpeg.decode_jpeg_header(data)
            if colours == "YCbCr" and 0 < height * width <= MAX_PIXELS:
                return Jpeg(data, name, (height, width))
    return decode(data, name, upright)


def decode(data: bytes, name: str, upright: bool = False) -> Rgb:
    """The format is told by the content.

    Phones store a portrait sideways, with a tag. Viewers and `upright` obey it, and timm does not.
    """
    try:
        if data.startswith(START_OF_IMAGE):
            return _decode_jpeg(data, upright)
        return _decode_with_pillow(data, upright)
    except UnidentifiedImageError as error:
        raise InputError(f"cannot decode {name}: {_why_unknown(data)}") from error
    except Exception as error:
        # Each of Pillow's readers fails in its own way.
        raise InputError(f"cannot decode {name}: {error}") from error


def _why_unknown(data: bytes) -> str:
    if data.startswith(_HEIC_BRANDS, 4):
        return "it is a HEIC photograph. Export it as JPEG."
    return f"it is damaged, or is none of {', '.join(FORMATS)}" if data else "it is empty"


def _check_size(width: int, height: int) -> None:
    if height * width > MAX_PIXELS:
        raise Image.DecompressionBombError(
            f"{width} x {height} is over the limit of {MAX_PIXELS:,} pixels"
        )


def _decode_jpeg(data: bytes, upright: bool) -> Rgb:
    try:
        pixels = _decode_strictly(data)
    except (ValueError, KeyError):
        # Pillow passes over libjpeg's warnings and fills a damaged part with rubbish.
        data, pixels = undamaged(data, _decode_strictly), None
    if pixels is None:
        return _decode_with_pillow(data, upright)
    return _turned(pixels, _turn_of_jpeg(data)) if upright else pixels


def _decode_strictly(data: bytes) -> Rgb | None:
    height, width, colours, _ = simplejpeg.decode_jpeg_header(data)
    _check_size(width, height)
    pixels = simplejpeg.decode_jpeg(data, strict=True)
    # The two libraries turn four inks into RGB differently.
    return None if colours in ("CMYK", "YCCK") else pixels


def _decode_with_pillow(data: bytes, upright: bool) -> Rgb:
    with Image.open(io.BytesIO(data), formats=FORMATS) as image:
        _check_size(*image.size)  # Scripts often turn Pillow's own limit off.
        if image.format == "PNG":
            # Decoding alone does not look at the checksums.
            Image.open(io.BytesIO(data), formats=["PNG"]).verify()
        if image.mode[0] in "IF":
            pixels = _from_deep_grey(image)
        elif image.has_transparency_data:
            pixels = _from_transparent(image.convert("RGBA"))
        else:
            pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
        # Only now: Pillow turns a TIFF itself as it decodes it, and then drops the tag.
        return _turned(pixels, _turn_of(image)) if upright else pixels


def _from_transparent(image: Image.Image) -> Rgb:
    """Transparency is dropped, as in timm, unless it is all that the picture is drawn with."""
    *colours, (clearest, firmest) = np.array(image.getextrema()).tolist()
    if clearest < firmest and all(low == high for low, high in colours):
        paper = "black" if sum(low for low, _ in colours) > 3 * 127 else "white"
        image = Image.alpha_composite(Image.new("RGBA", image.size, paper), image)
    return np.asarray(image.convert("RGB"))


def _from_deep_grey(image: Image.Image) -> Rgb:
    """Keep the top 8 of 16 bits, as Pillow does for colour. Grey it would clip to white."""
    if not (image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM")):
        raise ValueError("its levels are signed or of 32 bits. Save it with 8 or 16 bits a channel")
    levels = np.asarray(image)
    if 0 < levels.max() < 1 << 12:  # A dark picture, or a camera's 8, 10 or 12 bits?
        raise ValueError("it uses at most 12 of its 16 bits. Save it with 8 bits a channel")
    return np.repeat((levels >> 8).astype(np.uint8)[..., np.newaxis], 3, axis=2)


def _turn_of(image: Image.Image) -> int | None:
    with suppress(Exception):  # Viewers show a picture with unreadable tags as it is stored.
        if (orientation := image.getexif().get(ExifTags.Base.Orientation)) in _TURNS:
            return orientation
    return None


def _turn_of_jpeg(data: bytes) -> int | None:
    # Damage is left to the decoder, which names it.
    with suppress(Exception), Image.open(io.BytesIO(data), formats=["JPEG"]) as image:
        return _turn_of(image)
    return None


def _turned(pixels: Rgb, orientation: int | None) -> Rgb:
    if orientation is None:
        return pixels
    image = Image.fromarray(pixels)
    image.getexif()[ExifTags.Base.Orientation] = orientation
    ImageOps.exif_transpose(image, in_place=True)
    return np.asarray(image)
