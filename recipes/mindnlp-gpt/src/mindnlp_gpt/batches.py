"""Put texts of different lengths into batches."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

# Enough to keep the matrix products efficient, and few enough to stay in the processor's cache.
TOKENS_PER_SCORING_BATCH = 2048


@dataclass(frozen=True)
class Examples:
    """Texts as token ids, none longer than `max_tokens`."""

    ids: list[np.ndarray]
    pad_id: int
    max_tokens: int

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.array([len(ids) for ids in self.ids])

    def batch(self, rows: np.ndarray, width: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """These texts, padded on the right, and the mask of their real tokens."""
        mask = np.arange(width or self.lengths[rows].max()) < self.lengths[rows, None]
        ids = np.full(mask.shape, self.pad_id, np.int32)
        ids[mask] = np.concatenate([self.ids[row] for row in rows])
        return ids, mask.astype(np.int32)


def in_batches(rows: np.ndarray, batch_size: int) -> list[np.ndarray]:
    return [rows[start : start + batch_size] for start in range(0, len(rows), batch_size)]


def shuffled_batches(count: int, batch_size: int, seed: int, epoch: int) -> list[np.ndarray]:
    """All rows are shuffled, not a small window of them: data often comes sorted by label."""
    return in_batches(np.random.default_rng([seed, epoch]).permutation(count), batch_size)


def by_length(lengths: np.ndarray) -> Iterator[np.ndarray]:
    """Batches for scoring, where order is free: texts of one length need little padding."""
    rows = np.argsort(-lengths, kind="stable")
    while len(rows):
        size = TOKENS_PER_SCORING_BATCH // lengths[rows[0]]
        yield rows[:size]
        rows = rows[size:]
