"""Crop and resize in one step, decoding no more of a JPEG than the result depends on."""

import numpy as np
from PIL import Image

from ..images.decode import Jpeg, Picture, decode
from . import Pixels, pack
from .resize import FILTERS, Axis, reach, resize

MOST_FOR_PILLOW = 1 << 24
"""It resizes the whole picture, and a long strip would grow without bound."""


def resample(
    image: Picture,
    rows: Axis,
    columns: Axis,
    method: str,
    mirror: bool = False,
    compiled: bool = True,
) -> Pixels:
    kind = FILTERS.index(method)
    (top, height, new_height), (left, width, new_width) = rows[:3], columns[:3]
    # Pillow swaps its two passes for so thin an image, which changes the rounding.
    is_thin = height > 100 * width and new_height < height
    if is_thin or not (compiled or new_height * new_width > MOST_FOR_PILLOW):
        if isinstance(image, Jpeg):
            image = decode(image.data, image.name)
        part = Image.fromarray(image[top : top + height, left : left + width])
        resized = np.asarray(part.resize((new_width, new_height), Image.Resampling[method.upper()]))
        kept = resized[rows[3] :][: rows[4], columns[3] :][:, : columns[4]]
        return pack(kept[:, ::-1] if mirror else kept)
    if isinstance(image, Jpeg):
        window = (*reach(rows, kind), *reach(columns, kind))
        image = image.window(window)
        rows, columns = (top - window[0], *rows[1:]), (left - window[2], *columns[1:])
    # One kind of array means one compilation, whether or not the image comes from the cache.
    image = np.ascontiguousarray(image).view()
    image.flags.writeable = False
    return resize(image, rows, columns, kind, mirror)
