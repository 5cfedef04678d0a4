"""The best profile's vocabulary: frequent word n-grams, each with a naive-Bayes weight.

The weights follow Wang and Manning, "Baselines and Bigrams" (ACL 2012), for any number of classes.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from .arrays import read_arrays, write_arrays
from .fast.hashing import BUCKETS, hash_ngrams
from .fast.words import cut

SMOOTHING = 2.0
RARITY_DISCOUNT = 0.8
TEXTS_AT_ONCE = 1024


class NGrams:
    """Numbers the kept n-grams from 1. As with subwords, 0 is padding."""

    FILE = "ngrams.npz"

    def __init__(self, longest: int, kept_buckets: np.ndarray, importance: np.ndarray) -> None:
        self.importance = importance
        self._longest, self._kept_buckets = longest, kept_buckets
        self._id_of_bucket = _numbering(kept_buckets)

    @classmethod
    def load(cls, folder: Path) -> "NGrams":
        longest, kept_buckets, importance = read_arrays(folder / cls.FILE)
        return cls(int(longest), kept_buckets, importance)

    def save(self, folder: Path) -> None:
        write_arrays(folder / self.FILE, [self._longest, self._kept_buckets, self.importance])

    def reweighted(self, texts: list[np.ndarray], labels: np.ndarray) -> "NGrams":
        """The same ids, with the weights that only these encoded texts give them."""
        importance = naive_bayes_weights(texts, labels, len(self.importance))
        return NGrams(self._longest, self._kept_buckets, importance)

    def encode(self, texts: Iterable[str]) -> list[np.ndarray]:
        """The ids of each text's distinct n-grams, leaving out those that were not kept."""
        return _ids(hash_ngrams(texts, self._longest), self._id_of_bucket)


def learn_ngrams(
    texts: list[str], labels: np.ndarray, longest: int, count: int
) -> tuple[NGrams, list[np.ndarray]]:
    """Keep the `count` n-grams that occur in the most texts. Also give each text's ids."""
    hashed = hash_ngrams(texts, longest)
    frequencies = _count(hashed, BUCKETS)
    seen = np.flatnonzero(frequencies)
    # One number holds the frequency and, as its remainder, the bucket: quicker than an argsort.
    ranked = np.sort(seen - frequencies[seen] * BUCKETS)
    kept = (ranked[:count] % BUCKETS).astype(np.int32)
    ids = _ids(hashed, _numbering(kept))
    return NGrams(longest, kept, naive_bayes_weights(ids, labels, len(kept) + 1)), ids


def naive_bayes_weights(texts: list[np.ndarray], labels: np.ndarray, size: int) -> np.ndarray:
    """For each id, the log of how much commoner it is in one class than in another, at most.

    An id that occurs equally in all classes weighs nothing, and so does padding.
    """
    overall = _count(texts, size)
    highest, lowest = np.zeros(size), np.full(size, np.inf)
    for label in np.unique(labels):
        counts = _count([texts[row] for row in np.flatnonzero(labels == label)], size)
        expected = overall * (counts.sum() / max(overall.sum(), 1))
        # Smoothing both sides keeps a small class's few counts from looking like strong evidence.
        surprise = (counts + SMOOTHING) / (expected + SMOOTHING)
        highest, lowest = np.maximum(highest, surprise), np.minimum(lowest, surprise)
    # An id that only one text has mostly lets the model learn that text by heart.
    trust = 1 - RARITY_DISCOUNT / np.maximum(overall, 1)
    return (trust * np.log(highest / lowest)).astype(np.float32)


def _numbering(kept_buckets: np.ndarray) -> np.ndarray:
    id_of_bucket = np.zeros(BUCKETS, np.int32)
    id_of_bucket[kept_buckets] = np.arange(1, len(kept_buckets) + 1)
    return id_of_bucket


def _ids(hashed: list[np.ndarray], id_of_bucket: np.ndarray) -> list[np.ndarray]:
    texts = []
    for start in range(0, len(hashed), TEXTS_AT_ONCE):
        group = hashed[start : start + TEXTS_AT_ONCE]
        ids = id_of_bucket.take(np.concatenate(group))
        kept = np.flatnonzero(ids != 0)
        texts += cut(ids.take(kept), np.searchsorted(kept, np.cumsum([0, *map(len, group)])))
    return texts


def _count(texts: list[np.ndarray], size: int) -> np.ndarray:
    counts = np.zeros(size, np.int32)
    for start in range(0, len(texts), TEXTS_AT_ONCE):
        np.add.at(counts, np.concatenate(texts[start : start + TEXTS_AT_ONCE]), np.int32(1))
    return counts.astype(np.int64)
