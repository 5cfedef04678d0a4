"""How good a model's answers on the test part are, and how sure that is."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtrc, betaincinv

from .scores import ClassScore, Details, Mistake, Scores

CONFIDENCE = 0.95
MISTAKES_KEPT = 24
WEAKEST_SHOWN = 3
RESAMPLES = 2000
FEWEST_RESAMPLED = 10
RESAMPLED_GROUPS = 1000
RESIDUAL_BINS = 40

Scored = tuple[dict[str, float], Scores, Details]


def score_classes(
    truth: ArrayLike, probabilities: ArrayLike, classes: Sequence[Any], trained_on: ArrayLike
) -> Scored:
    truth, probabilities = np.asarray(truth, dtype=int), np.asarray(probabilities)
    predicted, certainty = probabilities.argmax(axis=1), probabilities.max(axis=1)
    commonest = int(np.bincount(np.asarray(trained_on, dtype=int)).argmax())
    right, trivially_right = predicted == truth, truth == commonest
    each = _class_scores(truth, predicted, classes)
    tested = [score for score in each if score.examples]
    metrics = {
        "test_accuracy": float(right.mean()),
        "baseline_accuracy": float(trivially_right.mean()),
        "test_macro_f1": float(np.mean([x.f1 for x in each if x.examples or x.answers])),
    }
    # Where the parts' classes differ in size, another constant answer may match the model.
    if trivially_right.sum() < right.sum() <= np.bincount(truth).max():
        commonest = int(np.bincount(truth).argmax())
        trivially_right = truth == commonest
    scores = Scores(
        metric="test_accuracy",
        examples=len(truth),
        interval=_exact_interval(int(right.sum()), int((~right).sum())),
        trivial_answer=str(classes[commonest]),
        trivial_score=float(trivially_right.mean()),
        leads=bool(right.sum() > trivially_right.sum()),
        beats_trivial=_wins_more_often(right, trivially_right),
        weakest=sorted(tested, key=lambda score: score.f1)[:WEAKEST_SHOWN],
    )
    pairs, counts = np.unique(truth * len(classes) + predicted, return_counts=True)
    wrong = np.flatnonzero(~right & np.isfinite(certainty))
    worst = wrong[np.argsort(-certainty[wrong], kind="stable")[:MISTAKES_KEPT]]
    details = Details(
        classes=each,
        cells=np.column_stack([*np.divmod(pairs, len(classes)), counts]).tolist(),
        mistakes=[
            Mistake(int(at), float(certainty[at]), int(truth[at]), int(predicted[at]))
            for at in worst
        ],
    )
    return metrics, scores, details


@np.errstate(all="ignore")  # A test whose values are all equal has no R².
def score_values(truth: ArrayLike, predicted: ArrayLike, trained_on: ArrayLike) -> Scored:
    from scipy.stats import bootstrap

    truth, predicted = (np.asarray(x, dtype=float).ravel() for x in (truth, predicted))
    mean = float(np.mean(np.asarray(trained_on, dtype=float)))
    residuals, centred = truth - predicted, truth - truth.mean()
    # Sums over groups of rows are resampled, so that a million rows cost no more than a thousand.
    columns = np.ones_like(truth), centred, centred**2, residuals**2, (truth - mean) ** 2
    group = np.arange(len(truth)) % RESAMPLED_GROUPS
    sums = [np.bincount(group, column) for column in columns]
    r2, trivial_r2, lead = _r2_and_lead(*sums)
    interval, beats_trivial = None, False
    if len(truth) >= FEWEST_RESAMPLED and np.isfinite(r2):
        resampled = bootstrap(
            sums,
            _r2_and_lead,
            n_resamples=RESAMPLES,
            paired=True,
            method="percentile",
            confidence_level=CONFIDENCE,
            random_state=0,
        )
        low, high = resampled.confidence_interval
        beats_trivial = bool(low[2] > 0)
        interval = (float(low[0]), float(high[0])) if np.isfinite(low[0] + high[0]) else None
    scores = Scores(
        metric="test_r2",
        examples=len(truth),
        interval=interval,
        trivial_answer=f"{mean:.6g}",
        trivial_score=float(trivial_r2) if np.isfinite(trivial_r2) else None,
        leads=bool(lead > 0),
        beats_trivial=beats_trivial,
    )
    metrics = {"test_r2": float(r2), "test_rmse": float(np.sqrt(np.mean(residuals**2)))}
    return metrics, scores, _residual_details(predicted, residuals)


def _class_scores(
    truth: np.ndarray, predicted: np.ndarray, classes: Sequence[Any]
) -> list[ClassScore]:
    counts = (np.bincount(x, minlength=len(classes)) for x in (truth, predicted))
    hits = np.bincount(truth[truth == predicted], minlength=len(classes))
    return [
        ClassScore(str(name), int(examples), int(answers), int(right))
        for name, examples, answers, right in zip(classes, *counts, hits, strict=True)
    ]


def _wins_more_often(right: np.ndarray, trivially_right: np.ndarray) -> bool:
    """McNemar's exact test, on the examples that only one of the two gets right."""
    wins, disputed = int((right & ~trivially_right).sum()), int((right ^ trivially_right).sum())
    return bool(wins and bdtrc(wins - 1, disputed, 0.5) < 1 - CONFIDENCE)


def _exact_interval(right: int, wrong: int) -> tuple[float, float]:
    """Clopper and Pearson's. `scipy.stats` has it too, but takes half a second to import."""
    tail = (1 - CONFIDENCE) / 2
    low = betaincinv(right, wrong + 1, tail) if right else 0
    return float(low), float(betaincinv(right + 1, wrong, 1 - tail) if wrong else 1)


def _r2_and_lead(*sums: np.ndarray, axis: int = -1) -> np.ndarray:
    """The model's R², the trivial answer's, and the squared error that the model saves."""
    rows, total, squares, error, trivial_error = (each.sum(axis) for each in sums)
    spread = squares - total**2 / rows
    return np.array([1 - error / spread, 1 - trivial_error / spread, trivial_error - error])


def _residual_details(predicted: np.ndarray, residuals: np.ndarray) -> Details:
    finite = np.flatnonzero(np.isfinite(residuals))
    if not len(finite):
        return Details()
    counts, *edges = np.histogram2d(predicted[finite], residuals[finite], RESIDUAL_BINS)
    worst = finite[np.argsort(-np.abs(residuals[finite]), kind="stable")[:MISTAKES_KEPT]]
    return Details(
        cells=[(int(x), int(y), int(counts[x, y])) for x, y in np.argwhere(counts)],
        edges=[each.tolist() for each in edges],
        mistakes=[Mistake(int(at), float(residuals[at])) for at in worst],
    )
