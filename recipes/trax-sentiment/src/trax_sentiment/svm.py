"""Each n-gram's votes: a linear SVM on TF-IDF, with some naive Bayes mixed in.

Both are linear, so they add up to one table. Mixing them follows Wang and Manning, "Baselines and
Bigrams" (ACL 2012). The constants were chosen on validation texts of fifteen data sets.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csr_array

from .fast.solver import BLOCK_TEXTS, solve
from .ngrams import Counted

BAYES_SHARE = 0.4
BAYES_SMOOTHING = 0.03
TEXTS_TO_TRUST = 5000
MEASURED_TEXTS = 2000


class Table(NamedTuple):
    """The state of the `Votes` layer."""

    votes: np.ndarray
    masses: np.ndarray
    bias: np.ndarray


def learn_votes(
    counted: Counted, rows: np.ndarray, labels: np.ndarray, n_classes: int, passes: int, seed: int
) -> Table:
    """From these sorted rows alone. An n-gram that they lack gets no votes and no mass."""
    chosen = counted.matrix if len(rows) == len(labels) else counted.matrix[rows]
    ones, labels = np.ones(chosen.nnz, np.float32), labels[rows]
    texts = csr_array((ones, chosen.indices, chosen.indptr), chosen.shape)
    sizes = _sizes(texts, labels, n_classes)
    # An id that stands for several n-grams is as long as they are together.
    roots = np.sqrt(counted.ngrams_per_id)
    features = _unit_rows(texts, sizes * roots)

    weights, bias = solve(features, labels, n_classes, passes, seed)
    bayes = _bayes(_class_sums(features, labels, n_classes) / roots[:, None])
    bayes *= roots[:, None]
    sample = features[:MEASURED_TEXTS]
    bayes *= BAYES_SHARE * _spread(sample @ weights + bias) / max(_spread(sample @ bayes), 1e-9)
    weights += bayes
    # An SVM's scores are near -1 and 1. Times this, they are roughly logits.
    sureness = 1 + 1.5 * math.log(n_classes)
    weights *= (sureness * sizes / roots)[:, None]
    return Table(weights, sizes**2, sureness * bias)


def _sizes(texts: csr_array, labels: np.ndarray, n_classes: int) -> np.ndarray:
    """Rare n-grams count more. Between two classes, so do those that one class prefers."""
    counts = texts.T @ np.ones(len(labels), np.float32)
    sizes = (np.log((len(labels) + 1) / (np.minimum(counts, len(labels)) + 1)) + 1) * (counts > 0)
    if n_classes == 2:
        second = texts.T @ labels.astype(np.float32)
        share = second.sum() / max(counts.sum(), 1)
        odds = (second + 2) / (counts * share + 2) * (counts * (1 - share) + 2)
        preference = np.abs(np.log(odds / (counts - second + 2)))
        # What only one text has mostly lets the model learn that text by heart.
        preference = 0.1 + preference * (1 - 0.8 / np.maximum(counts, 1))
        # It takes many texts of both classes to trust that more than rarity.
        is_trusted = np.bincount(labels, minlength=2).min() >= TEXTS_TO_TRUST
        sizes = np.sqrt(sizes * preference * (preference if is_trusted else sizes))
    return sizes.astype(np.float32)


def _unit_rows(texts: csr_array, sizes: np.ndarray) -> csr_array:
    """In place, and a few texts at a time: new memory takes longer than the arithmetic."""
    lengths = np.sqrt(np.maximum(texts @ sizes**2, 1e-12))
    for first in range(0, len(lengths), BLOCK_TEXTS):
        ends = texts.indptr[first : first + BLOCK_TEXTS + 1]
        entries, own = slice(ends[0], ends[-1]), lengths[first : first + BLOCK_TEXTS]
        texts.data[entries] = sizes.take(texts.indices[entries]) / np.repeat(own, np.diff(ends))
    return texts


def _class_sums(features: csr_array, labels: np.ndarray, n_classes: int) -> np.ndarray:
    owners = np.repeat(labels.astype(np.int32), np.diff(features.indptr))
    shape = features.shape[1], n_classes
    return coo_array((features.data, (features.indices, owners)), shape).toarray()


def _bayes(sums: np.ndarray) -> np.ndarray:
    """The log of how much commoner an n-gram is in a class than in all texts."""
    overall, of_class = sums @ np.ones(sums.shape[1], np.float32), sums.sum(axis=0, dtype=float)
    expected = np.outer(overall, (of_class / max(of_class.sum(), 1e-9)).astype(np.float32))
    sums += BAYES_SMOOTHING
    expected += BAYES_SMOOTHING
    sums /= expected
    return np.log(sums, out=sums)


def _spread(scores: np.ndarray) -> float:
    return float(np.sqrt(scores.var(axis=1).mean()))
