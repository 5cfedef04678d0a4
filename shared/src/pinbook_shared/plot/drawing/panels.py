"""Curves as the pictures and the terminal charts take them."""

from collections.abc import Sequence

import numpy as np

from ..series import LARGEST
from ..thinning import Floats, Summary, drawable, thin


class Curve(Summary):
    def __init__(self, title: str, panel: str) -> None:
        super().__init__()
        self.title = title
        self.panel = panel

    def points(self, columns: int) -> tuple[Floats, Floats]:
        """The points to draw, with NaN for every gap."""
        kept = thin(self.steps, self.values, columns)
        return self.steps[kept], drawable(self.values[kept])


Panel = Sequence[Curve]


def group(curves: Sequence[Curve]) -> list[Panel]:
    panels: dict[str, list[Curve]] = {}
    for curve in curves:
        panels.setdefault(curve.panel, []).append(curve)
    return list(panels.values())


def limits(arrays: Sequence[Floats]) -> tuple[float, float]:
    """The ends of an axis that holds every finite number; they always differ."""
    numbers = np.concatenate([np.empty(0), *arrays])
    numbers = numbers[np.isfinite(numbers)]
    if not len(numbers):
        return 0.0, 1.0
    low, high = float(numbers.min()), float(numbers.max())
    size = max(abs(low), abs(high))
    if high - low > max(size * 1e-12, 1 / LARGEST):
        return low, high
    margin = size / 20 if size > 1 / LARGEST else 1.0
    return low - margin, high + margin
