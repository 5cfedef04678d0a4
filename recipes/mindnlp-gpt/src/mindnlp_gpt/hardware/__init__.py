"""Batches for cards and for several ranks. The recipe reads well without this.

A card gets each batch while it works on the one before. Ascend gets only a few shapes, since it
compiles its operators again for each new one. Ranks divide the texts.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from mindspore import Tensor

from pinbook_shared.feeding import filled, one_behind
from pinbook_shared.on_mindspore import device
from pinbook_shared.team import Team

from ..batches import TOKENS_PER_SCORING_BATCH, Examples, by_length

FIXED_WIDTHS = np.array([32, 64, 128, 256, 512])
# MindSpore's cross-entropy leaves out the rows with this label.
IGNORED = -100


def training_batches(
    examples: Examples, labels: np.ndarray, steps: Sequence[np.ndarray], batch_size: int, team: Team
) -> Iterator[tuple[float, Sequence[Tensor]]]:
    """For each step's rows: this rank's share of them, and its ids, mask and labels."""

    def batch(rows: np.ndarray) -> tuple[np.ndarray, ...]:
        size = min(batch_size, len(examples)) if device.fixed_shapes() else len(rows)
        targets = np.full(size, IGNORED, np.int32)
        targets[: len(rows)] = labels[rows]
        return *padded(examples, filled(rows, size)), targets

    own = [team.share(rows) for rows in steps]
    batches = _as_tensors(batch(rows) for rows, _ in own)
    return zip([share for _, share in own], batches, strict=True)


def scored_batches(
    examples: Examples, logits_of: Callable[[Tensor, Tensor], Tensor], classes: int, team: Team
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows of each batch and `logits_of(ids, mask)` for them, on every rank."""
    widths = _widths(examples.lengths, examples.max_tokens)

    def batch(rows: np.ndarray) -> tuple[np.ndarray, ...]:
        size = TOKENS_PER_SCORING_BATCH // widths[rows[0]] if device.fixed_shapes() else len(rows)
        return padded(examples, filled(rows, size))

    batches = list(by_length(widths))
    own = _as_tensors(map(batch, batches[team.rank :: team.size]))
    results = one_behind(logits_of(*each) for each in own)
    for start in range(0, len(batches), team.size):
        # Each rank computes its batch of the round before any waits for another's.
        result = next(results, None)
        for rank, rows in enumerate(batches[start : start + team.size]):
            if rank == team.rank and result is not None:
                yield rows, team.merge(result.asnumpy()[: len(rows)])
            else:
                yield rows, team.merge(np.zeros((len(rows), classes), np.float32))


def padded(examples: Examples, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return examples.batch(rows, _widths(examples.lengths[rows], examples.max_tokens).max())


def _widths(lengths: np.ndarray, max_tokens: int) -> np.ndarray:
    if not device.fixed_shapes():
        return lengths
    widths = np.append(FIXED_WIDTHS[max_tokens > FIXED_WIDTHS], max_tokens)
    return widths[widths.searchsorted(lengths)]


def _as_tensors(batches: Iterable[Sequence[np.ndarray]]) -> Iterator[Sequence[Tensor]]:
    for batch in device.on_device(batches):
        yield [each if isinstance(each, Tensor) else Tensor(each) for each in batch]
