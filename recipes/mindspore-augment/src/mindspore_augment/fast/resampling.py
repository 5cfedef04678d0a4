"""Crop and resize in one step, decoding no more of a JPEG than the result depends on."""

import numpy as np
from PIL import Image

from ..images.decode import Jpeg, Picture, decode
from . import Pixels
from .resize import FILTERS, Axis, reach, resize


def resample(
    image: Picture, rows: Axis, columns: Axis, method: str, mirror: bool = False
) -> Pixels:
    kind = FILTERS.index(method)
    (top, height, new_height), (left, width) = rows[:3], columns[:2]
    if height > 100 * width and new_height < height:
        # Pillow swaps its two passes for so thin an image, which changes the rounding.
        if isinstance(image, Jpeg):
            image = decode(image.data, image.name)
        part = Image.fromarray(image[top : top + height, left : left + width])
        image = np.array(part.resize((width, new_height), Image.Resampling[method.upper()]))
        rows, columns = (0, new_height, *rows[2:]), (0, *columns[1:])
    elif isinstance(image, Jpeg):
        window = (*reach(rows, kind), *reach(columns, kind))
        image = image.window(window)
        rows, columns = (top - window[0], *rows[1:]), (left - window[2], *columns[1:])
    # One kind of array means one compilation, whether or not the image comes from the cache.
    image = np.ascontiguousarray(image).view()
    image.flags.writeable = False
    return resize(image, rows, columns, kind, mirror)
