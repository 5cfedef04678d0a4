"""A contact sheet: the quickest way to see that an augmentation does what was meant."""

from collections.abc import Iterator, Sequence
from itertools import count, islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pinbook_shared.files import atomic
from pinbook_shared.plot.chart import printable
from pinbook_shared.plot.font import CHINESE_FONT

from .loader.batches import Batches
from .loader.dataset import ImageLoader

TILE, CAPTION, GAP = 160, 40, 6


def write_contact_sheet(
    loader: ImageLoader, path: str | Path, rows: int = 5, columns: int = 8
) -> None:
    """Draw the loader's first batches, one to a row, as the network gets them."""
    size = (columns * (TILE + GAP) + GAP, rows * (TILE + CAPTION + GAP) + GAP)
    sheet = Image.new("RGB", size, "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.truetype(CHINESE_FONT, 12)
    options = loader.batches.options
    for row, (images, labels) in enumerate(islice(_endless(loader.batches), rows)):
        # From all along the batch: with splits, or `re_split`, its start is left unaugmented.
        shown = np.linspace(0, len(images) - 1, min(columns, len(images))).round().astype(int)
        for column, (image, label) in enumerate(zip(images[shown], labels[shown], strict=True)):
            levels = 255 * (image.transpose(1, 2, 0) * options.std + options.mean)
            tile = Image.fromarray(levels.round().clip(0, 255).astype(np.uint8))
            zoom = TILE / max(tile.size)
            method = Image.Resampling.NEAREST if zoom > 2 else Image.Resampling.LANCZOS
            tile = tile.resize([max(1, round(side * zoom)) for side in tile.size], method)
            left, top = GAP + column * (TILE + GAP), GAP + row * (TILE + CAPTION + GAP)
            sheet.paste(tile, (left, top))
            draw.text((left, top + TILE + 2), _caption(label, loader.classes), "black", font)
    with atomic(Path(path)) as scratch:
        sheet.save(scratch, "PNG")


def _endless(batches: Batches) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for epoch in count():
        yield from batches.epoch(epoch)


def _caption(label: np.ndarray, classes: Sequence[str]) -> str:
    def name(index: int) -> str:
        return printable(classes[index])[: 20 if classes[index].isascii() else 10]

    if label.ndim == 0:
        return name(int(label))
    # Smoothing gives every class something; show what stands out from that.
    shares = label[: len(classes)]
    first, *others = np.argsort(-shares, kind="stable")[:2].tolist()
    shown = [first, *(x for x in others if shares[x] > label.min() + 0.005 or len(label) == 2)]
    return "\n".join(f"{name(x)}: {shares[x]:.0%}" for x in shown)
