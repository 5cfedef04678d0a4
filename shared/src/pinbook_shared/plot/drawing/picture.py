"""Charts as PNG, SVG or PDF, drawn by Matplotlib.

Building a figure costs more than drawing it, so figures are kept and only their points change.
Margins are fixed for the same reason: automatic layout draws everything twice.
"""

import io
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import matplotlib
import numpy as np
import pylopdf_fonts_zh_cn
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import MaxNLocator
from PIL import Image

from ..thinning import isolated
from .panels import Panel, limits

# Sizes are in pixels.
DPI = 100
SINGLE_PANEL = 640, 480
GRID_PANEL = 520, 340
LEFT, RIGHT, BOTTOM, TOP = 72, 28, 46, 22
LEGEND_ROW, LEGEND_KEY, CHARACTER = 20, 56, 8
PIXELS_PER_COLUMN = 1.5
"""Less than the width of a line, within which two points cannot be told apart."""

matplotlib.rcdefaults()
fontManager.addfont(pylopdf_fonts_zh_cn.sans_path())
matplotlib.rcParams.update(
    {
        "font.family": ["DejaVu Sans", "Noto Sans SC"],
        "text.parse_math": False,
        "axes.formatter.limits": (-4, 7),
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "grid.color": "#e8e8e8",
        "xtick.bottom": False,
        "ytick.left": False,
        "lines.solid_capstyle": "round",
        "svg.hashsalt": "pinbook",
    }
)


def render(panels: Sequence[Panel], kind: str) -> bytes:
    panels = panels or [[]]
    sheet = _sheet(tuple(tuple(curve.title for curve in panel) for panel in panels))
    for plot, panel in zip(sheet.plots, panels, strict=True):
        plot.update(panel)
    file = io.BytesIO()
    if kind == "png":
        sheet.canvas.draw()
        pixels = Image.fromarray(np.asarray(sheet.canvas.buffer_rgba()))
        pixels.convert("RGB").save(file, "png", compress_level=1)
    else:
        sheet.figure.savefig(file, format=kind)
    return file.getvalue()


class Plot:
    """One panel's axes, with its legend above them, where it can cover no point."""

    def __init__(self, figure: Figure, box: tuple[int, int, int, int], titles: Sequence[str]):
        left, bottom, width, height = box
        self._width = width - LEFT - RIGHT
        per_row = _legend_columns(titles, self._width)
        top = TOP + LEGEND_ROW * math.ceil(len(titles) / per_row)
        across, up = figure.bbox.size
        self._axes: Any = figure.add_axes(
            (
                (left + LEFT) / across,
                (bottom + BOTTOM) / up,
                self._width / across,
                max(height - BOTTOM - top, height / 4) / up,
            )
        )
        axes = self._axes
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
        axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        # Given positions spare Matplotlib from measuring every tick label to find its own.
        axes.set_title("", y=1)
        axes.set_xlabel("step")
        axes.xaxis.set_label_coords(0.5, -26 / axes.bbox.height)
        axes.yaxis.set_label_coords(0, 0.5)
        axes.yaxis.get_offset_text().set_horizontalalignment("right")  # Clear of the legend.
        self._lines = [axes.plot([], [], marker="o", markersize=3)[0] for _ in titles]
        # One gap among a million points is narrower than a pixel, so a cross marks it too.
        on_step_axis = {"transform": axes.get_xaxis_transform(), "clip_on": False}
        self._gaps = [
            axes.plot([], [], "x", color=line.get_color(), **on_step_axis)[0]
            for line in self._lines
        ]
        if titles:
            legend = axes.legend(
                self._lines,
                ["-"] * len(titles),
                loc="lower left",
                bbox_to_anchor=(0, 1 + 10 / axes.bbox.height),
                ncols=per_row,
                frameon=False,
                borderaxespad=0,
                markerscale=0,
            )
            # Set afterwards: Matplotlib would drop a label that starts with an underscore.
            for text, title in zip(legend.get_texts(), titles, strict=True):
                text.set_text(title)
                text.set_fontsize(10 * min(1, self._width / _legend_width(title)))

    def update(self, panel: Panel) -> None:
        points = [curve.points(int(self._width / PIXELS_PER_COLUMN)) for curve in panel]
        for line, crosses, (steps, values) in zip(self._lines, self._gaps, points, strict=True):
            dots = isolated(values)
            line.set_data(steps, values)
            line.set(marker="o" if dots.any() else "", markevery=dots)
            gaps = steps[np.isnan(values)]
            crosses.set(data=(gaps, np.zeros(len(gaps))), visible=len(gaps) > 0)
        self._axes.set_xlim(_padded(*limits([steps for steps, _ in points])))
        self._axes.set_ylim(_padded(*limits([values for _, values in points])))


class Sheet:
    """A figure with a grid of panels."""

    def __init__(self, titles: Sequence[Sequence[str]]) -> None:
        width, height = SINGLE_PANEL if len(titles) == 1 else GRID_PANEL
        across = len(titles) if len(titles) <= 3 else math.ceil(math.sqrt(len(titles)))
        down = math.ceil(len(titles) / across)
        self.figure = Figure((across * width / DPI, down * height / DPI), dpi=DPI)
        self.canvas = FigureCanvasAgg(self.figure)
        self.plots = []
        for index, names in enumerate(titles):
            row, column = divmod(index, across)
            box = column * width, (down - 1 - row) * height, width, height
            self.plots.append(Plot(self.figure, box, names))


_sheet = lru_cache(maxsize=8)(Sheet)


def _legend_width(title: str) -> int:
    return LEGEND_KEY + CHARACTER * sum(1 if char.isascii() else 2 for char in title)


def _legend_columns(titles: Sequence[str], width: int) -> int:
    return max(1, width // max(map(_legend_width, titles), default=width))


def _padded(low: float, high: float) -> tuple[float, float]:
    margin = (high - low) * 0.04
    return low - margin, high + margin
