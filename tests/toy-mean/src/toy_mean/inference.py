from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from pinbook_shared.run import SavedRun

from .numbers import read_numbers
from .settings import Settings


def predict(saved: SavedRun[Settings], source: Path) -> Iterator[dict[str, str]]:
    mean = float((saved.model / "mean").read_text())
    print("Frameworks chatter on stdout.")
    for number in read_numbers(source):
        yield {"label": "高" if number > mean else "low"}


def evaluate(saved: SavedRun[Settings], data: Path) -> dict[str, float]:
    return {"error": abs(fmean(read_numbers(data)) - float((saved.model / "mean").read_text()))}
