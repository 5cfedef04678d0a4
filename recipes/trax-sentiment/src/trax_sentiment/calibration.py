"""Make the n-gram model as sure as it is right, judged on texts that it has not learned.

With little data it learns its training texts by heart. It then gives almost every new text the
commonest class, and the longer the text, the surer it is. Scaling its scores, and taking out what
length alone adds to each class, puts that right.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from pinbook_shared.run import Run

from .data import Encoded
from .inference import Classifier
from .ngrams import NGrams

ENOUGH_VALIDATION_TEXTS = 500
FOLDS = 3
EMPTY_TEXT = np.zeros(0, np.int32)

Train = Callable[[Classifier, Encoded], None]


def calibrate(
    classifier: Classifier,
    training: Encoded,
    validation: Encoded,
    favour_rare: float,
    train: Train,
    run: Run,
) -> None:
    """Set the state of a trained model's `Correction` layer."""
    has_every_class = set(validation.labels) >= set(training.labels)
    if len(validation.texts) >= ENOUGH_VALIDATION_TEXTS and has_every_class:
        measured = [measure(classifier, validation)]
    else:
        measured = [measure(*fold) for fold in cross_validate(classifier, training, train, run)]
    if not measured:
        return
    evidence, root_lengths, labels = map(np.concatenate, zip(*measured, strict=True))

    sizes = np.maximum(np.bincount(training.labels, minlength=len(classifier.classes)), 1)
    shares = sizes / sizes.sum()
    # A validation file may have other shares of the classes than the training texts have.
    weights = shares[labels] * len(labels) / np.bincount(labels)[labels]
    scale, slopes = fit_scale_and_slopes(evidence, root_lengths, np.log(shares), labels, weights)

    # A text with no known n-gram gets the classes' shares, evened out by `favour_rare`.
    (no_evidence,) = classifier.log_probabilities([EMPTY_TEXT])
    offsets = (1 - favour_rare) * np.log(shares) - scale * no_evidence
    _, correction, _ = classifier.model.sublayers
    correction.state = tuple(np.asarray(part, np.float32) for part in (scale, slopes, offsets))


def measure(classifier: Classifier, part: Encoded) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What each text adds to the scores of an empty one, the root of its length, and its label."""
    scores = classifier.log_probabilities([EMPTY_TEXT, *part.texts])
    return scores[1:] - scores[0], np.sqrt([len(ids) for ids in part.texts]), part.labels


def cross_validate(
    classifier: Classifier, training: Encoded, train: Train, run: Run
) -> Iterator[tuple[Classifier, Encoded]]:
    """For each fold, a classifier that was trained without it, and the fold."""
    assert isinstance(classifier.vocabulary, NGrams)
    folds = assign_folds(training)
    used_folds = np.unique(folds[folds >= 0])
    with run.progress(len(used_folds), description="calibrating") as advance:
        for fold in used_folds:
            rest = training.select(np.flatnonzero(folds != fold))
            ngrams = classifier.vocabulary.reweighted(*rest)
            stand_in = Classifier(ngrams, classifier.classes, classifier.width)
            train(stand_in, rest)

            # As in any new text, n-grams that the model has never seen do not count.
            seen = np.bincount(np.concatenate(rest.texts), minlength=len(ngrams.importance)) > 0
            texts, labels = training.select(np.flatnonzero(folds == fold))
            yield stand_in, Encoded([ids[seen[ids]] for ids in texts], labels)
            advance(1)


def assign_folds(training: Encoded) -> np.ndarray:
    """Each text's fold, or -1 for the only text of a class, which no model can do without.

    The rows come shuffled, so they are cut in order. A copy of a text goes where the first goes.
    """
    first_rows: dict[bytes, int] = {}
    firsts = [first_rows.setdefault(ids.tobytes(), row) for row, ids in enumerate(training.texts)]
    distinct = np.unique(firsts)
    labels = training.labels[distinct]
    folds = np.full(len(firsts), -1)
    for label in np.flatnonzero(np.bincount(labels) > 1):
        rows = distinct[labels == label]
        folds[rows] = np.arange(len(rows)) * FOLDS // len(rows)
    return folds[firsts]


def fit_scale_and_slopes(
    scores: np.ndarray,
    lengths: np.ndarray,
    prior: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
) -> tuple[float, np.ndarray]:
    """Minimise the weighted cross-entropy of `softmax(scale * scores + slopes * lengths + prior)`.

    A penalty of about one text's worth draws the scale to 1 and the slopes to 0. It keeps the
    scale above zero, and keeps a few texts that are all labelled right from making it infinite.
    """
    unit = max(lengths.sum(), 1) / max(len(lengths), 1)
    lengths = lengths / unit
    truth = labels[:, None] == np.arange(scores.shape[1])

    def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        scale, slopes = point[0], point[1:]
        corrected = log_softmax(scale * scores + np.outer(lengths, slopes) + prior, axis=1)
        errors = weights[:, None] * (np.exp(corrected) - truth)
        loss = scale - np.log(scale) + slopes @ slopes / 2 - weights @ corrected[truth]
        return loss, np.r_[np.sum(errors * scores) + 1 - 1 / scale, lengths @ errors + slopes]

    start = np.r_[1.0, np.zeros(scores.shape[1])]
    bounds = [(1e-9, None)] + [(None, None)] * scores.shape[1]
    best = minimize(loss_and_gradient, start, jac=True, bounds=bounds, tol=1e-13).x
    return float(best[0]), best[1:] / unit
