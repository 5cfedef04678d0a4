"""The bottom rows of the terminal, kept for charts while everything else scrolls above them.

The terminal itself does the separating, by a scroll region. So no stream is redirected, and
print, tqdm and a framework's C++ logging all work as they would without a chart.
"""

import os
from collections.abc import Sequence
from contextlib import suppress

from . import text_chart
from .panels import Panel

STDERR = 2
TALLEST_CHART = 14

SAVE_CURSOR, RESTORE_CURSOR = "\x1b7", "\x1b8"
LINE_DOWN = "\x1bD"  # Scrolls at the bottom, like a newline, but stays in its column.
ERASE_LINE, ERASE_BELOW = "\x1b[2K", "\x1b[J"
WRAP_OFF, WRAP_ON = "\x1b[?7l", "\x1b[?7h"
RELEASE_REGION = f"{SAVE_CURSOR}\x1b[r{RESTORE_CURSOR}"


class Dock:
    def __init__(self) -> None:
        self._charts: dict[int, list[str]] = {}
        self._layout: tuple[int, int, int] | None = None
        """Columns and rows of the terminal, and rows of the dock, while it is on show."""

    def pin(self, key: int, panels: Sequence[Panel], bar: text_chart.Bar | None) -> None:
        columns, rows = _terminal_size()
        share = rows // 2 // len(self._charts.keys() | {key})
        self._charts[key] = text_chart.render(panels, bar, columns, min(TALLEST_CHART, share or 1))
        _write(self._frame())

    def unpin(self, key: int, panels: Sequence[Panel], bar: text_chart.Bar | None) -> None:
        """Leave the chart among the ordinary output, where it scrolls and stays."""
        self._charts.pop(key, None)
        columns, rows = _terminal_size()
        lines = text_chart.render(panels, bar, columns, min(TALLEST_CHART, rows // 2 or 1))
        _write(self._release() + _as_output(lines) + self._frame())

    def close(self) -> None:
        """Charts are still pinned if training was killed. Keep their last frames."""
        with suppress(OSError):
            _write(self._release() + "".join(map(_as_output, self._charts.values())))

    def _release(self) -> str:
        layout, self._layout = self._layout, None
        return RELEASE_REGION + ERASE_BELOW if layout else ""

    def _frame(self) -> str:
        columns, rows = _terminal_size()
        lines = [line for chart in self._charts.values() for line in chart][: rows // 2]
        if not lines:
            return self._release()
        layout = columns, rows, len(lines)
        start = RELEASE_REGION if layout == self._layout else self._release()
        self._layout = layout
        above = rows - len(lines)
        # Down and up again scrolls just as far as it takes to bring the cursor above the dock.
        make_room = f"{LINE_DOWN * len(lines)}\x1b[{len(lines)}A"
        body = "".join(
            f"\x1b[{row};1H{ERASE_LINE}{line}" for row, line in enumerate(lines, above + 1)
        )
        region = f"\x1b[1;{above}r\x1b[0m"
        return f"{start}{make_room}{SAVE_CURSOR}{region}{WRAP_OFF}{body}{WRAP_ON}{RESTORE_CURSOR}"


def _as_output(lines: Sequence[str]) -> str:
    # The first line end keeps an unfinished line of the user's, such as a bar, whole.
    return "\r\n".join([WRAP_OFF, *lines, WRAP_ON]) if lines else ""


def _terminal_size() -> tuple[int, int]:
    """A terminal that was given no size, as by `docker run -t` in a script, reports zeros."""
    columns, rows = os.get_terminal_size(STDERR)
    return columns or 80, rows or 24


def _write(text: str) -> None:
    # In one call if possible, so that no other output lands in the middle of a frame.
    data = text.encode()
    while data:
        data = data[os.write(STDERR, data) :]
