"""Keep a card busy: few shapes, and each batch copied while the one before it is worked on."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar

import numpy as np

Batch = TypeVar("Batch")
Copied = TypeVar("Copied")


class Mark(Protocol):
    """A point in the card's queue of work."""

    def synchronize(self) -> None:
        """Wait until the card has passed it."""


def overlapped(
    batches: Iterable[Batch], copy: Callable[[Batch], Copied], mark: Callable[[], Mark]
) -> Iterator[Copied]:
    """The batches on the card. `copy` must use a stream of its own, and wait only for that.

    The caller queues a batch's work and asks for the next, which is copied while that work runs.
    A batch is held until its work is done, or a later copy might be given its memory.
    """
    at_work: list[tuple[Mark, Copied]] = []
    for batch in batches:
        copied = copy(batch)
        yield copied
        at_work.append((mark(), copied))
        if len(at_work) > 1:
            at_work[0][0].synchronize()
            del at_work[0]
    for done, _ in at_work:
        done.synchronize()


def one_behind(results: Iterable[Batch]) -> Iterator[Batch]:
    """Each result once the next is under way, so that the card has work while one is read."""
    held: list[Batch] = []
    for result in results:
        yield from held
        held = [result]
    yield from held


def filled(rows: np.ndarray, count: int) -> np.ndarray:
    """At least `count` rows. Copies of the first fill the gap: zeros may be no valid input."""
    missing = count - len(rows)
    return np.concatenate([rows, rows[:1].repeat(missing, axis=0)]) if missing > 0 else rows
