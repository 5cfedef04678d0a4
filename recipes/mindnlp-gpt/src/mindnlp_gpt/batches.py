"""Put texts of different lengths into batches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import mindspore
import numpy as np

# Enough to keep the matrix products efficient, and few enough to stay in the processor's cache.
TOKENS_PER_SCORING_BATCH = 2048


@dataclass(frozen=True)
class Examples:
    """Texts as the model takes them at `first_layer`: token ids at 0, hidden states above."""

    read: Callable[[int], np.ndarray]
    lengths: np.ndarray
    max_tokens: int
    first_layer: int = 0

    @classmethod
    def of_tokens(cls, encoded: Sequence[np.ndarray], max_tokens: int) -> "Examples":
        return cls(encoded.__getitem__, np.array([len(ids) for ids in encoded]), max_tokens)

    def __len__(self) -> int:
        return len(self.lengths)

    def batch(self, rows: np.ndarray, padding: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """These texts, padded on the right, and the mask of their real tokens."""
        texts = [self.read(row) for row in rows]
        width = self.padded_lengths(rows).max()
        mask = np.arange(width) < self.lengths[rows, None]
        inputs = np.full(mask.shape + texts[0].shape[1:], padding, texts[0].dtype)
        inputs[mask] = np.concatenate(texts)
        return inputs, mask.astype(np.int32)

    def padded_lengths(self, rows: np.ndarray) -> np.ndarray:
        """Ascend compiles anew for each shape, so there every batch is as wide as can be."""
        if mindspore.get_context("device_target") == "Ascend":
            return np.full(len(rows), self.max_tokens)
        return self.lengths[rows]

    def by_length(self) -> Iterator[np.ndarray]:
        """Batches for scoring, where order is free: texts of a length need little padding."""
        rows = np.argsort(-self.lengths, kind="stable")
        while len(rows):
            size = TOKENS_PER_SCORING_BATCH // self.padded_lengths(rows[:1])[0]
            yield rows[:size]
            rows = rows[size:]


def in_batches(rows: np.ndarray, batch_size: int) -> list[np.ndarray]:
    return [rows[start : start + batch_size] for start in range(0, len(rows), batch_size)]


def shuffled_batches(count: int, batch_size: int, seed: int, epoch: int) -> list[np.ndarray]:
    """All rows are shuffled, not a small window of them: data often comes sorted by label."""
    return in_batches(np.random.default_rng([seed, epoch]).permutation(count), batch_size)
