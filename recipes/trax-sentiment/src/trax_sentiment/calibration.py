"""Make the n-gram model as sure as it is right, judged on texts that it has not learned.

With little data it learns its training texts by heart. It then gives almost every new text the
commonest class, and the longer the text, the surer it is. Scaling its scores, and taking out what
length alone adds to each class, puts that right.
"""

from collections.abc import Iterator

import numpy as np

from pinbook_shared.run import Run

from .classifier import Classifier
from .fitting import Encoded, new_loop
from .ngrams import NGrams
from .platt import fit_scale_and_slopes
from .settings import Settings

ENOUGH_VALIDATION_TEXTS = 500
FOLDS = 3
EMPTY_TEXT = np.zeros(0, np.int32)


def calibrate(
    classifier: Classifier, training: Encoded, validation: Encoded, settings: Settings, run: Run
) -> None:
    """Set the state of a trained model's `Correction` layer."""
    if len(validation[1]) >= ENOUGH_VALIDATION_TEXTS and set(validation[1]) >= set(training[1]):
        measured = [measure(classifier, *validation)]
    else:
        measured = [measure(*fold) for fold in cross_validate(classifier, training, settings, run)]
    if not measured:
        return
    evidence, root_lengths, labels = map(np.concatenate, zip(*measured, strict=True))

    sizes = np.maximum(np.bincount(training[1], minlength=len(classifier.classes)), 1)
    shares = sizes / sizes.sum()
    # A validation file may have other shares of the classes than the training texts have.
    weights = shares[labels] * len(labels) / np.bincount(labels)[labels]
    scale, slopes = fit_scale_and_slopes(evidence, root_lengths, np.log(shares), labels, weights)

    # A text with no known n-gram gets the classes' shares, evened out by `favour_rare`.
    (no_evidence,) = classifier.log_probabilities([EMPTY_TEXT])
    offsets = (1 - settings.favour_rare) * np.log(shares) - scale * no_evidence
    correction = classifier.model.sublayers[-2]
    correction.state = tuple(np.asarray(part, np.float32) for part in (scale, slopes, offsets))


def measure(
    classifier: Classifier, texts: list[np.ndarray], labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What each text adds to the scores of an empty one, the root of its length, and its label."""
    scores = classifier.log_probabilities([EMPTY_TEXT, *texts])
    return scores[1:] - scores[0], np.sqrt([len(ids) for ids in texts]), labels


def cross_validate(
    classifier: Classifier, training: Encoded, settings: Settings, run: Run
) -> Iterator[tuple[Classifier, list[np.ndarray], np.ndarray]]:
    """For each fold, a classifier that was trained without it, and the fold's texts and labels."""
    assert isinstance(classifier.vocabulary, NGrams)
    texts, labels = training
    folds = assign_folds(labels)
    used_folds = np.unique(folds[folds >= 0])
    with run.progress(len(used_folds), description="calibrating") as advance:
        for fold in used_folds:
            rest, held_out = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
            part = [texts[row] for row in rest], labels[rest]
            ngrams = classifier.vocabulary.reweighted(*part)
            stand_in = Classifier(ngrams, classifier.classes, classifier.width).initialise(run.seed)
            loop, steps = new_loop(stand_in, part, settings, run.seed)
            loop.train(steps)

            # As in any new text, n-grams that the model has never seen do not count.
            seen = np.bincount(np.concatenate(part[0]), minlength=len(ngrams.importance)) > 0
            yield stand_in, [texts[row][seen[texts[row]]] for row in held_out], labels[held_out]
            advance(1)


def assign_folds(labels: np.ndarray) -> np.ndarray:
    """Each text's fold, or -1 for the only text of a class, which no model can do without.

    The rows come shuffled, with equal texts side by side, so they are cut in order.
    """
    folds = np.full(len(labels), -1)
    for label in np.flatnonzero(np.bincount(labels) > 1):
        rows = np.flatnonzero(labels == label)
        folds[rows] = np.arange(len(rows)) * FOLDS // len(rows)
    return folds
