"""What there is to show: named curves, their panels, and how far the work has come."""

import itertools
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import timedelta

from .series import PlotData

_keys = itertools.count()


@dataclass
class Progress:
    description: str
    total: int
    done_before: int
    """What an earlier process did, which says nothing about this one's pace."""
    done: int
    started: float = field(default_factory=time.monotonic)
    ended: float | None = None

    def counts(self) -> str:
        """For example "40/100, 0:00:08, 0:00:12 left"."""
        elapsed = (self.ended or time.monotonic()) - self.started
        text = f"{self.done}/{self.total}, {timedelta(seconds=round(elapsed))}"
        if self.ended is None and self.done_before < self.done < self.total:
            left = elapsed * (self.total - self.done) / (self.done - self.done_before)
            text += f", {timedelta(seconds=round(left))} left"
        return text


class Chart:
    def __init__(
        self, titles: Iterable[str] = (), panel_of: Callable[[str], str] = lambda title: ""
    ) -> None:
        """Curves for which `panel_of` gives the same name share their axes."""
        self.key = next(_keys)
        self.series = {title: PlotData() for title in titles}
        self.panel_of = panel_of
        self.progress: Progress | None = None

    def curves(self) -> list[tuple[str, PlotData]]:
        """A copy, which another thread may read while training adds a curve."""
        return list(self.series.copy().items())

    def state(self) -> object:
        """Differs whenever there is something new to show."""
        lengths = [(id(data.value), len(data.value)) for _, data in self.curves()]
        progress = self.progress
        return self.key, lengths, progress and (progress.started, progress.done, progress.ended)

    def summary(self) -> str:
        """The latest values, on one line."""
        parts = []
        if progress := self.progress:
            parts.append(f"{progress.description} {progress.counts()}")
        latest = [(title, data.step, data.value) for title, data in self.curves()]
        latest = [(title, steps, values) for title, steps, values in latest if steps and values]
        if latest:
            step = max(steps[-1] for _, steps, _ in latest)
            numbers = ", ".join(f"{title} {values[-1]:.4g}" for title, _, values in latest)
            parts.append(f"step {step:.12g}: {numbers}")
        return printable(" | ".join(parts))


def printable(title: object) -> str:
    """Text without the control characters that a terminal would obey."""
    return "".join(char if char.isprintable() else " " for char in str(title))
