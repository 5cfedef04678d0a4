"""Which texts the n-gram model's votes are learned from, and which are held out to judge them.

The saved votes come from all texts. On those they look far better than on new ones. So stand-ins
learn the same way from a part, and their votes on the rest are what Trax's layers train on.
"""

from collections.abc import Iterator
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from pinbook_shared.data import LabelledText, TextData

from .background import in_background
from .fast.hashing import hash_ngrams
from .ngrams import Counted, choose_cutting, count_ngrams
from .settings import Settings
from .svm import Table, learn_votes

PASSES, STAND_IN_PASSES = 4, 2
MOST_VOTES = 1 << 26
FOLDS = 5
MOST_IN_A_FOLD = 2000
ENOUGH_HELD_OUT = 1000


class StandIn(NamedTuple):
    table: Table
    held_out: np.ndarray
    """The training rows that it has not learned."""


class Voting(NamedTuple):
    counted: Future[Counted]
    table: Future[Table]
    stand_ins: Future[list[StandIn]]
    """At least one. None of them has learned a validation text."""
    test_ids: Future[list[np.ndarray]]
    learns_validation: bool
    """Whether `table` has. It does, unless the data set those texts apart itself."""


def start_voting(
    data: TextData, training: LabelledText, validation: LabelledText, settings: Settings, seed: int
) -> Voting:
    learns_validation = data.validation is None
    parts = [training, validation] if learns_validation else [training]
    texts = [text for part in parts for text in part.texts]
    labels, n_classes = np.concatenate([part.labels for part in parts]), len(data.classes)
    cutting = choose_cutting(texts, n_classes, settings.ngram_length)
    most_ids = min(settings.ngram_count, MOST_VOTES // n_classes)
    counted = in_background(count_ngrams, texts, cutting, most_ids)

    def learn(rows: np.ndarray, passes: int) -> Table:
        return learn_votes(counted.result(), rows, labels, n_classes, passes, seed)

    def learn_stand_ins() -> list[StandIn]:
        return [StandIn(learn(rest, STAND_IN_PASSES), held) for rest, held in folds(training)]

    def encode_test() -> list[np.ndarray]:
        hashed = list(hash_ngrams(data.test.texts, cutting))  # That needs no vocabulary yet.
        return counted.result().vocabulary.look_up(hashed)

    table = in_background(learn, np.arange(len(texts)), PASSES)
    stand_ins, test_ids = in_background(learn_stand_ins), in_background(encode_test)
    return Voting(counted, table, stand_ins, test_ids, learns_validation)


def folds(training: LabelledText) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows to learn from and rows to hold out, until enough have been held out.

    Each class gives a fifth of its texts, or fewer if it is large. It always keeps one.
    A text's copies are held out with it. The rows come shuffled, so they are dealt in order.
    """
    firsts = training.first_rows()
    distinct = np.unique(firsts)
    labels = training.labels[distinct]
    sizes = np.bincount(labels)
    fold_of_text = np.full(len(firsts), -1)
    for label in np.flatnonzero(sizes > 1):
        rows = distinct[labels == label][: FOLDS * max(MOST_IN_A_FOLD // len(sizes), 1)]
        fold_of_text[rows] = np.arange(len(rows)) % FOLDS

    held_so_far = 0
    for fold in range(max(fold_of_text.max() + 1, 1)):
        held = np.flatnonzero(fold_of_text == fold)
        yield np.flatnonzero(fold_of_text[firsts] != fold), held
        if (held_so_far := held_so_far + len(held)) >= ENOUGH_HELD_OUT:
            return
