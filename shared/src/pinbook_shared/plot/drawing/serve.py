"""The child's main loop: take points, answer requests, end when the parent does."""

import gc
import logging
import os
import pickle
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from .panels import Curve, Panel, group

if TYPE_CHECKING:
    from .dock import Dock


class Studio:
    """Each method is a message that `painter.Connection` sends."""

    def __init__(self, replies: BinaryIO) -> None:
        self._replies = replies
        self._charts: dict[int, dict[int, Curve]] = {}

    def warm_up(self) -> None:
        # A failure is reported when a picture is asked for.
        with suppress(Exception):
            self.picture([], "png")

    def begin(self, key: int, index: int, title: str, panel: str) -> None:
        self._charts.setdefault(key, {})[index] = Curve(title, panel)

    def add(self, key: int, index: int, steps: bytes, values: bytes) -> None:
        self._charts[key][index].extend(np.frombuffer(steps), np.frombuffer(values))

    def ask(self, action: str, key: int, alive: Sequence[int], arguments: Sequence[Any]) -> None:
        self._charts = {known: self._charts.get(known, {}) for known in alive}
        panels = group(list(self._charts[key].values()))
        reply: tuple[str | None, Any]
        try:
            reply = None, getattr(self, action)(panels, *arguments)
        except Exception as error:
            reply = f"{type(error).__name__}: {error}", None
        self._replies.write(pickle.dumps(reply))
        self._replies.flush()

    def picture(self, panels: Sequence[Panel], kind: str) -> bytes:
        from .picture import render

        return render(panels, kind)

    def pin(self, panels: Sequence[Panel], screen: int, bar: Any) -> None:
        self._dock.pin(screen, panels, bar)

    def unpin(self, panels: Sequence[Panel], screen: int, bar: Any) -> None:
        self._dock.unpin(screen, panels, bar)

    def close(self) -> None:
        if "_dock" in vars(self):
            self._dock.close()

    @cached_property
    def _dock(self) -> "Dock":
        from .dock import Dock

        return Dock()


def main() -> None:
    # Ending by an exception gives back the terminal, and Matplotlib's lock on its font cache.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    studio = Studio(os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)
    try:
        with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
            while True:
                action, *arguments = pickle.load(sys.stdin.buffer)
                getattr(studio, action)(*arguments)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        studio.close()
        gc.freeze()  # The parent is waiting: skip the last collection.
