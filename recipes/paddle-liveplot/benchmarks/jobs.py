"""The measured work. Each job runs in a fresh process and returns numbers."""

import math
import os
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from typing import Any

from contenders import TITLE, make

WINDOW = 1.5
"""Seconds: two frames of the live view."""
CLOCK_WRAP = 10**7
"""The terminal's step axis shows seven digits."""


def noisy_loss(count: int) -> list[float]:
    noise = random.Random(0).gauss
    return [math.exp(-4 * step / count) + noise(0, 0.05) for step in range(count)]


def fill(ploter: Any, values: Sequence[float], first_step: int = 0) -> None:
    for step, value in enumerate(values, first_step):
        ploter.append(TITLE, step, value)


def seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def call_cost(name: str, sizes: Sequence[int]) -> list[float]:
    """Mean seconds of `append` plus `plot()`, over the last calls that bring a curve to a size."""
    ploter = make(name)

    def add_and_plot(values: Sequence[float], first_step: int) -> None:
        for step, value in enumerate(values, first_step):
            ploter.append(TITLE, step, value)
            ploter.plot()

    add_and_plot([1.0], 0)
    costs = []
    for size in sizes:
        values = noisy_loss(size)
        calls = 1 if name == "original" else min(size // 2, 100_000)
        spent: list[float] = []
        until = time.monotonic() + WINDOW
        while time.monotonic() < until:
            ploter.reset()
            fill(ploter, values[:-calls])
            spent.append(seconds(add_and_plot, values[-calls:], size - calls))
        costs.append(statistics.mean(spent) / calls)
    return costs


def train(ploter: Any, duration: float) -> float:
    """Steps a second of a loop that never lets go of the GIL by itself.

    A point's step is the clock in milliseconds, so that a frame tells how old it is.
    """
    count, started = 0, time.monotonic()
    while (now := time.monotonic()) < started + duration:
        total = 0
        for number in range(4000):
            total += number * number
        step, loss = int(now * 1000) % CLOCK_WRAP, random.random()
        if ploter:
            ploter.append(TITLE, step, loss)
            ploter.plot()
        count += 1
    return count / (now - started)


def live_cost(name: str, turns: int, one_core: bool) -> dict[str, Any]:
    """Train from a cold start; then in turns with and without plotting, to cancel drift."""
    if one_core:
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    ploter = make(name)
    started = time.monotonic()
    train(ploter, 3 * WINDOW)
    steady = started, time.monotonic()

    def pace_without() -> float:
        train(None, WINDOW / 2)  # The last frame is still to come.
        return train(None, WINDOW)

    slowdowns, before = [], pace_without()
    for _ in range(turns):
        plotting, after = train(ploter, WINDOW), pace_without()
        slowdowns.append((before + after) / 2 / plotting - 1)
        before = after
    return {"slowdowns": slowdowns, "steady": steady, "step_seconds": 1 / before}


def save_cost(name: str, cases: Sequence[tuple[str, int]]) -> dict[str, Any]:
    """Seconds of `plot(path)`: from cold, with all points new, and with one new point."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        ploter = make(name)
        fill(ploter, noisy_loss(100))
        ploter.plot(f"{folder}/chart.png")
        cold = time.perf_counter() - started
        first, again = [], []
        for kind, size in cases:
            path, values = f"{folder}/chart.{kind}", noisy_loss(size)
            ploter.reset()
            fill(ploter, values[:10])
            ploter.plot(path)  # Loads the format's code.
            fill(ploter, values[10:], 10)
            first.append(seconds(ploter.plot, path))
            spent: list[float] = []
            while len(spent) < 3 or sum(spent) < 0.5:
                ploter.append(TITLE, size + len(spent), 0.0)
                spent.append(seconds(ploter.plot, path))
            again.append(statistics.median(spent))
    return {"cold": cold, "first": first, "again": again}


def memory(name: str, size: int) -> dict[str, float]:
    """Resident bytes of this process and its children: to draw at all, and for each point."""
    import psutil

    def resident() -> int:
        process = psutil.Process()
        return sum(each.memory_info().rss for each in [process, *process.children()])

    with tempfile.TemporaryDirectory() as folder:
        bare = resident()
        ploter = make(name)
        ploter.append(TITLE, 0, 0.0)
        ploter.plot(f"{folder}/chart.png")
        ready = resident()
        for step in range(size):
            ploter.append(TITLE, step, math.exp(-step / size))
        ploter.plot(f"{folder}/chart.png")
        return {"fixed": ready - bare, "per_point": (resident() - ready) / size}
