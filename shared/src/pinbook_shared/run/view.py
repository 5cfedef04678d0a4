"""What a run shows: the progress bar, the live chart and curves.png."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..console import note, stderr


class RunView:
    def __init__(self, history: Sequence[Mapping[str, Any]]) -> None:
        """`history` holds a resumed run's earlier lines of metrics.jsonl."""
        self.rows = list(history)

    def log(self, step: int, metrics: Mapping[str, float]) -> None:
        self.rows.append({"step": step, **metrics})
        note(f"step {step}: " + ", ".join(f"{name} {value:.4g}" for name, value in metrics.items()))

    @contextmanager
    def progress(self, total: int, done: int, description: str) -> Iterator[Callable[..., None]]:
        from rich.progress import Progress

        with Progress(console=stderr, disable=not stderr.is_terminal) as bar:
            task = bar.add_task(description, total=total, completed=done)
            yield lambda amount=1: bar.advance(task, amount)

    def save(self, path: Path) -> None:
        """Write the curves so far, whole or not at all."""

    def close(self) -> None:
        """Draw the last state and let go of the terminal."""
