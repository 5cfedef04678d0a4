"""The places where a live chart appears: a notebook, a terminal or a pipe."""

import base64
import html
import os
import sys
from typing import Any

from .chart import Chart, printable
from .painter import painter


class Screen:
    first_pause = 0.0
    period = 0.75
    """Seconds from frame to frame: with the time to draw one, still under a second."""

    def show(self, chart: Chart) -> None:
        raise NotImplementedError

    def finish(self, chart: Chart) -> None:
        """The last frame has been shown."""


class Notebook(Screen):
    """An output of the current cell, updated in place."""

    def __init__(self) -> None:
        from IPython.display import display

        # Claimed now, on the caller's thread, so that it lands in the caller's cell.
        self._picture = display({"text/plain": ""}, raw=True, display_id=True)
        self._bar: Any = None

    def show(self, chart: Chart) -> None:
        from IPython.display import display

        if progress := chart.progress:
            text = f"{progress.description} {progress.counts()}"
            bar = f'<progress max="{progress.total}" value="{progress.done}"></progress>'
            bundle = {"text/plain": text, "text/html": f"{bar} {html.escape(text)}"}
            if self._bar is None:
                self._bar = display(bundle, raw=True, display_id=True)
            else:
                self._bar.update(bundle, raw=True)
        if chart.series:
            summary = chart.summary()
            png = base64.b64encode(painter.ask("picture", chart, "png")).decode()
            self._picture.update({"image/png": png, "text/plain": summary}, raw=True)


class Terminal(Screen):
    """The bottom rows of the terminal, which the painter writes to by itself."""

    def show(self, chart: Chart) -> None:
        painter.ask("pin", chart, id(self), self._bar(chart))

    def finish(self, chart: Chart) -> None:
        painter.ask("unpin", chart, id(self), self._bar(chart))

    @staticmethod
    def _bar(chart: Chart) -> tuple[str, int, int, str] | None:
        if progress := chart.progress:
            return printable(progress.description), progress.done, progress.total, progress.counts()
        return None


class Lines(Screen):
    """A line with the latest values, now and then."""

    first_pause = period = 5.0

    def show(self, chart: Chart) -> None:
        if summary := chart.summary():
            sys.stderr.write(summary + "\n")
            sys.stderr.flush()


def choose_screen() -> Screen:
    if notebook_shell():
        return Notebook()
    return Terminal() if terminal_can_draw() else Lines()


def notebook_shell() -> Any:
    """The IPython shell, if this process is a notebook's kernel."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return shell if hasattr(shell, "kernel") else None


def terminal_can_draw() -> bool:
    """Whether stderr is a terminal that can move its cursor and show braille dots."""
    return (
        os.name == "posix"
        and os.isatty(2)
        and os.environ.get("TERM") not in {"dumb", "unknown"}
        and getattr(sys.__stderr__, "encoding", "").lower() == "utf-8"
    )
