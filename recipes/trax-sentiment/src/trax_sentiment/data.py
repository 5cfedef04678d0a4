"""A run's texts: read them, and set some aside for validation. Trax is not needed for this."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from pinbook_shared.console import note
from pinbook_shared.data import LabelledText, TextData, read_labelled_text, split_indices
from pinbook_shared.run import Run

from .ngrams import NGrams, learn_ngrams
from .sample import generate_reviews, write_table
from .settings import Settings

MAX_VALIDATION_TEXTS = 1000


@dataclass(frozen=True)
class Reviews:
    classes: list[str]
    training: LabelledText
    validation: LabelledText
    test: LabelledText
    ngrams: Future[tuple[NGrams, list[np.ndarray]]] | None
    """For the n-gram model: its vocabulary, and the ids of the training texts."""


class Encoded(NamedTuple):
    texts: list[np.ndarray]
    """Each text as the ids of its tokens."""
    labels: np.ndarray

    def select(self, rows: np.ndarray) -> "Encoded":
        return Encoded([self.texts[row] for row in rows], self.labels[rows])


def load(settings: Settings, run: Run) -> Reviews:
    path = run.data()
    data = read(path, settings)
    run.identify_data(
        data.fingerprint, classes=data.classes, train=len(data.train), test=len(data.test)
    )
    training, validation = split_validation(data, settings.validation_fraction, run.seed)
    run.mark_seen(chain(training.identities(), validation.identities()))

    ngrams = None
    prefers_ngrams = path is not None and settings.vocabulary == "own"
    if settings.model == "ngrams" or (settings.model == "auto" and prefers_ngrams):
        # A second core counts them while the first imports Trax, which takes seconds.
        sizes = settings.ngram_length, settings.ngram_count
        ngrams = ThreadPoolExecutor(1).submit(learn_ngrams, training.texts, training.labels, *sizes)
    return Reviews(data.classes, training, validation, data.test, ngrams)


def read(path: Path | None, settings: Settings) -> TextData:
    if path:
        return read_labelled_text(
            path,
            text_column=settings.text_column,
            label_column=settings.label_column,
            encoding=settings.encoding,
        )
    note("No data was given, so this run learns from generated reviews.")
    with TemporaryDirectory() as folder:
        return read_labelled_text(write_table(Path(folder, "reviews.csv"), generate_reviews()))


def split_validation(
    data: TextData, fraction: float, seed: int
) -> tuple[LabelledText, LabelledText]:
    """Training and validation texts. With a handful of texts, none is left for validation."""
    if data.validation is not None:
        return data.train, data.validation
    fraction = min(fraction, MAX_VALIDATION_TEXTS / len(data.train))
    parts = split_indices(data.train.labels, (1 - fraction, fraction), seed)
    training, validation = map(data.train.select, parts)
    # A copy of a training text would flatter the curves, and make the calibration too sure.
    learned = set(training.texts)
    is_new = [text not in learned for text in validation.texts]
    return training, validation.select(np.flatnonzero(is_new))
