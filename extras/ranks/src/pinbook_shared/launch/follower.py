"""A run as the ranks after the first see it: the same calls, and nothing is kept."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import SupportsFloat

from ..run.active import Ending, Run
from ..run.checkpoints import Checkpoints


@contextmanager
def _thrown_away(parent: Path) -> Iterator[Path]:
    with TemporaryDirectory(dir=parent) as folder:
        yield Path(folder)


class _NoCheckpoints(Checkpoints):
    @contextmanager
    def write(self, step: int) -> Iterator[Path]:
        with _thrown_away(self.folder.parent) as folder:
            yield folder


class Follower(Run):
    """Its `folder` is a scratch folder: another host has no run folder at all."""

    def log(self, step: int, **metrics: SupportsFloat) -> None:
        pass

    def progress(
        self, total: int, done: int = 0, description: str = "training"
    ) -> AbstractContextManager[Callable[..., None]]:
        return nullcontext(lambda amount=1: None)

    @contextmanager
    def write_model(self) -> Iterator[Path]:
        with _thrown_away(self.folder) as folder:
            yield folder

    def end(self, status: Ending, error: str | None = None) -> None:
        pass

    def _begin(self) -> None:
        self.checkpoints = _NoCheckpoints(self.checkpoints.folder)

    def _save_record(self) -> None:
        pass
