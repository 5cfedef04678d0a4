"""Charts as lines of braille dots, drawn by plotille, with a progress bar under them."""

import io
from collections.abc import Sequence
from itertools import cycle, pairwise

import numpy as np
import plotille
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.progress_bar import ProgressBar

from ..thinning import isolated
from .panels import Curve, Panel, limits

Bar = tuple[str, int, int, str]
"""Description, done, total, and the counts in words."""

COLOURS = ("blue", "yellow", "green", "red", "magenta", "cyan")
NARROWEST_PANEL = 26
LOWEST_PANEL = 6
LONGEST_BAR = 40


def render(panels: Sequence[Panel], bar: Bar | None, width: int, height: int) -> list[str]:
    """At most `height` lines. Panels for which there is no room show their latest values."""
    footer = [_bar(bar, width)] if bar else []
    panels = [panel for panel in panels if any(len(curve.steps) for curve in panel)]
    room = width // NARROWEST_PANEL if height - len(footer) >= LOWEST_PANEL else 0
    drawn, others = panels[:room], [curve for panel in panels[room:] for curve in panel]
    footer = _legend(others, width)[: max(1, height // 4)] + footer
    if not drawn:
        return footer[-height:]
    each, height = width // len(drawn), height - len(footer)
    legends = [_legend(panel, each - 1)[: height // 3] for panel in drawn]
    legend_rows = max(map(len, legends))
    blocks = [
        legend
        + [" " * (each - 1)] * (legend_rows - len(legend))
        + _axes(panel, each - 1, height - legend_rows)
        for panel, legend in zip(drawn, legends, strict=True)
    ]
    return [" ".join(parts) for parts in zip(*blocks, strict=True)] + footer


def _legend(curves: Sequence[Curve], width: int) -> list[str]:
    """Titles with their latest values, on as few full-width lines as hold them."""
    lines: list[str] = []
    free = 0
    for curve, colour in zip(curves, cycle(COLOURS)):
        value = f" {curve.values[-1]:.4g}" if len(curve.values) else ""
        room = max(0, min(cell_len(curve.title), width - len(value) - 2))
        entry = f" {set_cell_size(curve.title, room)}{value}"
        if not lines or cell_len(entry) + 3 > free:
            lines.append("")
            free = width
        else:
            lines[-1] = lines[-1].rstrip(" ") + "  "
            free -= 2
        free -= cell_len(entry) + 1
        lines[-1] += plotille.color("━", fg=colour) + entry + " " * free
    return lines


def _axes(panel: Panel, width: int, height: int) -> list[str]:
    points = [curve.points(2 * width) for curve in panel]
    left, right = limits([steps for steps, _ in points])
    low, high = limits([values for _, values in points])
    # Enough digits to tell the ends apart: a late accuracy may move only from 0.9991 to 0.9994.
    digits = next((count for count in range(3, 8) if f"{low:.{count}g}" != f"{high:.{count}g}"), 7)
    labels = [f"{high:.{digits}g}", *[""] * (height - 3), f"{low:.{digits}g}"]
    margin = max(6, *map(len, labels))
    across, down = width - margin - 1, height - 1
    canvas = plotille.Canvas(across, down, xmax=2 * across, ymax=4 * down)
    for (steps, values), colour in zip(points, cycle(COLOURS)):
        xs = np.rint((steps - left) / (right - left) * (2 * across - 1))
        ys = np.rint((values - low) / (high - low) * (4 * down - 1))
        dots = list(zip(xs.tolist(), ys.tolist(), strict=True))
        joined = np.isfinite(ys[1:] + ys[:-1]).tolist()
        for start, end in {pair for pair, join in zip(pairwise(dots), joined, strict=True) if join}:
            canvas.line(*start, *end, color=colour)
        for index in np.flatnonzero(isolated(ys)):
            canvas.point(*dots[index], color=colour)
    rows = canvas.plot("\n").split("\n")
    lines = [
        f"{label:>{margin}}{'┤' if label else '│'}{row}"
        for label, row in zip(labels, rows, strict=True)
    ]

    ruler = ["─"] * across
    for text, at_end in ((f"{left:.7g} ", False), (f" {right:.7g}", True)):
        text = text[: across // 2]
        ruler[slice(-len(text), None) if at_end else slice(len(text))] = text
    for steps, values in points:
        for share in (steps[np.isnan(values)] - left) / (right - left):
            ruler[round(share * (2 * across - 1)) // 2] = "×"
    return [*lines, f"{'step':>{margin}} {''.join(ruler)}"]


def _bar(bar: Bar, width: int) -> str:
    description, done, total, counts = bar
    length = min(LONGEST_BAR, width - cell_len(description) - len(counts) - 2)
    if length < 1:
        return set_cell_size(f"{description} {counts}", width)
    file = io.StringIO()
    console = Console(file=file, force_terminal=True, color_system="standard", width=length)
    console.print(ProgressBar(total, done, complete_style="blue", finished_style="green"), end="")
    return f"{description} {file.getvalue()} {counts}"
