"""Turn reviews into ids, train on them with Trax's Loop, and score every test review.

Trax takes seconds to import, so it is imported only once the data has been read and found good.
"""

from concurrent.futures import Executor, ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np

from pinbook_shared.data import LabelledText
from pinbook_shared.run import Run

from .ngrams import learn_ngrams
from .reviews import read_reviews, split_validation
from .settings import Settings

if TYPE_CHECKING:
    from .classifier import Classifier


def train(settings: Settings, run: Run) -> dict[str, float]:
    data = read_reviews(settings, run)
    training, validation = split_validation(data, settings.validation_fraction, run.seed)

    # A second core tokenizes while the first imports and compiles.
    with ThreadPoolExecutor(1) as background:
        start = start_with_ngrams if uses_ngrams(settings, run) else start_with_subwords
        classifier, training_ids = start(settings, run, training, data.classes, background)
        validation_ids = classifier.vocabulary.encode(validation.texts)
        test_ids = background.submit(classifier.vocabulary.encode, data.test.texts)

        from .calibration import calibrate
        from .fitting import fit

        parts = (training_ids, training.labels), (validation_ids, validation.labels)
        fit(classifier, *parts, settings, run)
        if settings.calibrate and uses_ngrams(settings, run):
            calibrate(classifier, *parts, settings, run)

    with run.write_model() as folder:
        classifier.save(folder)
    accuracy, loss = classifier.score(test_ids.result(), data.test.labels)
    return {"test_accuracy": accuracy, "test_loss": loss}


def uses_ngrams(settings: Settings, run: Run) -> bool:
    if settings.model == "auto":
        return run.data() is not None and settings.vocabulary == "own"
    return settings.model == "ngrams"


def start_with_subwords(
    settings: Settings, run: Run, training: LabelledText, classes: list[str], background: Executor
) -> tuple["Classifier", list[np.ndarray]]:
    """The tutorial's classifier, untrained, and the ids of the training texts."""
    download = None if settings.vocabulary == "own" else run.source(settings.vocabulary)
    from .classifier import Classifier
    from .subwords import Subwords

    subwords = Subwords(download) if download else Subwords.learn(training.texts)
    ids = background.submit(subwords.encode, training.texts)
    return Classifier(subwords, classes, settings.width).initialise(run.seed), ids.result()


def start_with_ngrams(
    settings: Settings, run: Run, training: LabelledText, classes: list[str], background: Executor
) -> tuple["Classifier", list[np.ndarray]]:
    """The n-gram classifier, untrained, and the ids of the training texts."""
    learning = background.submit(
        learn_ngrams, training.texts, training.labels, settings.ngram_length, settings.ngram_count
    )
    from .classifier import Classifier

    ngrams, ids = learning.result()
    return Classifier(ngrams, classes, settings.width).initialise(run.seed), ids
