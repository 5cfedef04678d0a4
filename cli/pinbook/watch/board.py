"""The runs on the page, and the answer to each of the page's polls."""

import threading
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec

from pinbook_shared.errors import InputError
from pinbook_shared.plot.chart import printable
from pinbook_shared.run.record import METRICS_FILE

from .curves import describe
from .follow import MetricsFile


class View(msgspec.Struct):
    """What the page is looking at."""

    smoothing: Annotated[float, msgspec.Meta(ge=0, le=0.999)] = 0
    zooms: dict[str, tuple[float, float]] = msgspec.field(default_factory=dict)
    version: str | None = None
    """The answer that the page has already drawn for this view."""


class Board:
    def __init__(self, run_dirs: Sequence[Path]) -> None:
        folders = list(dict.fromkeys(folder.resolve() for folder in run_dirs))
        for folder in folders:
            if folder.is_file():
                raise InputError(f"{folder} is a file. Name the folder that holds {METRICS_FILE}")
        self.runs = [MetricsFile(folder / METRICS_FILE) for folder in folders]
        self._names = short_names(folders)
        self._session = uuid.uuid4().hex
        self._lock = threading.Lock()

    def answer(self, view: View) -> dict[str, Any] | None:
        """One chart for each metric, with a curve for each run. None if nothing is new."""
        with self._lock:
            for run in self.runs:
                run.refresh()
            version = f"{self._session}-{sum(run.version for run in self.runs)}"
            if version == view.version:
                return None
            charts: dict[str, list[dict[str, Any]]] = {}
            for index, run in enumerate(self.runs):
                for metric, data in run.series.items():
                    if data.value:
                        curve = describe(data, view.zooms.get(metric), view.smoothing)
                        charts.setdefault(metric, []).append({"run": index, **curve})
            return {
                "version": version,
                "runs": [
                    {"name": name, "problem": printable(run.problem)}
                    for name, run in zip(self._names, self.runs, strict=True)
                ],
                "charts": [{"metric": name, "curves": curves} for name, curves in charts.items()],
            }


def short_names(folders: Sequence[Path]) -> list[str]:
    """The ends of the paths: RECIPE/TIMESTAMP, or as much more as tells them apart."""
    length = 2
    while len({folder.parts[-length:] for folder in folders}) < len(folders):
        length += 1
    return [printable(Path(*folder.parts[-length:])) for folder in folders]
