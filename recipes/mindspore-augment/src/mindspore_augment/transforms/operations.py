"""The image operations, each equal to Pillow's. None changes its input."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from ..kernels import Pixels, colour, pack, unpack
from ..kernels.warp import Matrix, warp

LEVELS = np.arange(256)


def _map_levels(image: Pixels, table: NDArray[np.generic]) -> Pixels:
    """`table` gives the new levels: one row for all channels, or a row for each."""
    tables = np.empty((3, 256), np.uint8)
    tables[:] = table
    return colour.look_up(image, tables)


def _histograms(image: Pixels) -> NDArray[np.int64]:
    counts = np.zeros((3, 256), np.int64)
    colour.count_levels(image, counts)
    return counts


def invert(image: Pixels) -> Pixels:
    return ~image


def posterize(image: Pixels, bits: int) -> Pixels:
    """Keep each level's highest `bits`."""
    dropped = 8 - min(max(bits, 0), 8)
    return image & np.uint32((255 >> dropped << dropped) * colour.GREY)


def solarize(image: Pixels, threshold: int) -> Pixels:
    return _map_levels(image, np.where(threshold > LEVELS, LEVELS, 255 - LEVELS))


def lift_shadows(image: Pixels, amount: int) -> Pixels:
    """Add up to 128 to the darker half of the levels."""
    return _map_levels(image, LEVELS + amount * (LEVELS < 128))


def auto_contrast(image: Pixels) -> Pixels:
    """Stretch each channel to the full range."""
    tables = []
    for counts in _histograms(image):
        darkest, brightest = np.flatnonzero(counts)[[0, -1]].tolist()
        gain = 255 / (brightest - darkest or 1)
        tables.append(LEVELS * gain - darkest * gain if brightest > darkest else LEVELS)
    return _map_levels(image, np.clip(tables, 0, 255))


def equalize(image: Pixels) -> Pixels:
    """Flatten each channel's histogram."""
    tables = []
    for counts in _histograms(image):
        darker = counts.cumsum() - counts
        step = darker[np.flatnonzero(counts)[-1]] // 255
        tables.append((darker + step // 2) // step if step else LEVELS)
    return _map_levels(image, np.minimum(tables, 255))


def brightness(image: Pixels, factor: float) -> Pixels:
    return colour.blend_from_level(0, image, factor)


def contrast(image: Pixels, factor: float) -> Pixels:
    return colour.blend_from_level(colour.mean_luma(image), image, factor)


def saturation(image: Pixels, factor: float) -> Pixels:
    return colour.blend_from_grey(image, factor)


def sharpness(image: Pixels, factor: float) -> Pixels:
    smooth = image.copy()
    colour.smooth_inside(image, smooth)
    return colour.blend(smooth, image, factor)


def hue(image: Pixels, turns: float) -> Pixels:
    hues, *rest = Image.fromarray(unpack(image)).convert("HSV").split()
    turned = hues.point(((LEVELS + int(turns * 255)) % 256).tolist())
    return pack(np.asarray(Image.merge("HSV", (turned, *rest)).convert("RGB")))


def blur(image: Pixels, radius: float) -> Pixels:
    return pack(np.asarray(Image.fromarray(unpack(image)).filter(ImageFilter.GaussianBlur(radius))))


def affine(image: Pixels, matrix: Matrix, method: str, fill: tuple[int, ...]) -> Pixels:
    if method == "nearest":
        source = Image.fromarray(unpack(image))
        moved = source.transform(source.size, Image.Transform.AFFINE, matrix, fillcolor=fill)
        return pack(np.asarray(moved))
    # Box, Hamming and Lanczos filters exist for resizing only; bicubic stands in for them.
    return warp(image, matrix, method != "bilinear", int.from_bytes(bytes(fill), "little"))


def rotation(degrees: float, height: int, width: int) -> Matrix:
    """Anticlockwise, about the centre."""
    radians = math.radians(degrees % 360)
    cos, sin = round(math.cos(radians), 15), round(math.sin(radians), 15)
    x, y = width / 2, height / 2
    return cos, -sin, sin * y - cos * x + x, sin, cos, -sin * x - cos * y + y
