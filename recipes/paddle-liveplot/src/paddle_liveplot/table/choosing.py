"""Chooses the features and the penalty, by cross-validation within the training rows.

It starts from the usual ridge regression: scaled numbers, one-hot categories and a penalty of 1.
It leaves that only for what is clearly better, because a small table prefers many things by chance.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pinbook_shared.data import split_indices
from pinbook_shared.data.kinds import Category, Date
from pinbook_shared.data.mixed import Column

from ..scaling import Scaling
from .encoding import Part, Term, encode
from .ridge import Ridge

FOLDS = 5
# A large table has enough validation rows in fewer of its folds.
ENOUGH_ROWS = 2000
PENALTIES = (0.01, 0.1, 0.3, 3, 10, 30, 100, 300, 1e3, 1e4, 1e5)
# One-hot features add up to a constant, so they always need some penalty.
LEAST_ON_NUMBERS, LEAST_ON_CATEGORIES = 1e-6, 1e-3
# A gain counts if it is this many standard errors, and this share of the error.
CLEARLY, WORTH_IT = 2.0, 0.002
# The most R² to give up for coefficients that no penalty has shrunk.
NEGLIGIBLE = 0.002
# Past either, the terms with the most levels each become one feature.
MAX_ONE_HOT_FEATURES, MAX_ONE_HOT_CELLS = 400, 16_000_000


@dataclass(frozen=True)
class Trial:
    categories: tuple[int, ...]
    """Positions among the terms that have levels."""
    on_numbers: float
    on_categories: float


@dataclass(frozen=True, eq=False)
class Choice:
    terms: list[Term]
    on_numbers: float
    on_categories: float | None
    units: np.ndarray | None
    """Divided by these, all features have a penalty of 1. None where there is no penalty."""
    validation_r2: float | None


class Validation:
    def __init__(
        self, numbers: np.ndarray, one_hots: list[Any], target: np.ndarray, groups: np.ndarray
    ) -> None:
        self.in_use: tuple[int, ...] = ()
        folds, rows = [], 0
        for fold in validation_folds(groups):
            if rows < ENOUGH_ROWS:
                folds.append(Ridge(numbers, one_hots, target, ~fold))
                rows += fold.sum()
        self.folds = folds
        self.variance = np.concatenate([target[~fold.fitted] for fold in folds]).var()

    def errors(self, trial: Trial) -> np.ndarray:
        """Each validation row's squared error."""
        errors = []
        for fold in self.folds:
            if trial.categories != self.in_use:
                fold.use(trial.categories)
            predicted = fold.predict(trial.on_numbers, trial.on_categories)
            errors.append((predicted - fold.target)[~fold.fitted] ** 2)
        self.in_use = trial.categories
        return np.concatenate(errors)

    def improve(
        self, best: Trial, errors: np.ndarray, trials: Sequence[Trial]
    ) -> tuple[Trial, np.ndarray]:
        """The best of the trials that are clearly better than `best`, if there is one."""
        usual = errors
        for trial in trials:
            found = self.errors(trial)
            is_clear = most_lost(found, usual) < 0 and found.mean() < (1 - WORTH_IT) * usual.mean()
            if is_clear and found.mean() < errors.mean():
                best, errors = trial, found
        return best, errors


def most_lost(errors: np.ndarray, others: np.ndarray, margin: float = CLEARLY) -> float:
    """How much larger the mean of `errors` may be than that of `others`, allowing for chance."""
    losses = errors - others
    return float(losses.mean() + margin * losses.std() / np.sqrt(len(losses)))


def validation_folds(groups: np.ndarray) -> list[np.ndarray]:
    """For each fold, which rows are in it. Copies of a row are in the same one."""
    different, group_of_row = np.unique(groups, return_inverse=True)
    count = min(FOLDS, len(different))
    folds = split_indices(len(different), [1 / count] * count, seed=0)
    return [np.isin(group_of_row, fold) for fold in folds]


def choose(
    columns: Sequence[Column], values: np.ndarray, groups: np.ndarray, penalty: float | None
) -> Choice:
    """`values` are the training rows, with the target last."""
    numeric, levelled, extras = _possible_terms(columns, values)
    numbers = encode(numeric, values)
    scaling = Scaling.fit(numbers)
    if np.may_share_memory(numbers, values):
        numbers = numbers.copy()
    numbers -= scaling.mean
    numbers /= scaling.deviation
    target = Scaling.fit(values[:, -1]).apply(values[:, -1], np.float64)
    one_hots = [term.one_hot(values) for term in levelled]

    validation = Validation(numbers, one_hots, target, groups)
    usual = tuple(sorted(set(range(len(levelled))).difference(*extras)))
    trial, errors = _search(validation, usual, extras, penalty)
    r2 = 1 - errors.mean() / validation.variance if validation.variance else None
    del validation
    if not trial.categories and not trial.on_numbers:
        return Choice(numeric, 0, None, None, r2)

    terms = [levelled[place] for place in trial.categories]
    if large := _too_large(terms, len(values)):
        ridge = Ridge(numbers, one_hots, target, np.ones(len(target), bool))
        ridge.use(trial.categories)
        ridge.predict(trial.on_numbers, trial.on_categories, tolerance=1e-9)
        effects = np.split(ridge.effects, np.cumsum([len(term.levels) for term in terms]))
        for place in large:
            terms[place].effects = effects[place].tolist()
    units = [scaling.deviation * np.sqrt(max(trial.on_numbers, LEAST_ON_NUMBERS))]
    for term in terms:
        # A weight on effects is the same as a weight on each level, and has the same penalty.
        size = np.linalg.norm(term.effects or [1]) or 1
        units.append(np.full(term.width, size * np.sqrt(trial.on_categories)))
    on_categories = trial.on_categories if terms else None
    return Choice(numeric + terms, trial.on_numbers, on_categories, np.concatenate(units), r2)


def _search(
    validation: Validation, usual: tuple[int, ...], extras: list[list[int]], penalty: float | None
) -> tuple[Trial, np.ndarray]:
    start = 1 if penalty is None else penalty
    best = Trial(usual, start, max(start, LEAST_ON_CATEGORIES))
    errors = validation.errors(best)
    for extra in extras:
        trial = replace(best, categories=(*best.categories, *extra))
        best, errors = validation.improve(best, errors, [trial])
    if penalty is not None:
        return best, errors
    if best.categories:
        trials = [replace(best, on_categories=each) for each in PENALTIES[1:-2]]
        best, errors = validation.improve(best, errors, trials)
    trials = [replace(best, on_numbers=each) for each in (LEAST_ON_NUMBERS, *PENALTIES)]
    best, errors = validation.improve(best, errors, trials)
    # Ridge has no other guard against learning a file's rounding. Least squares has one.
    free = replace(best, on_numbers=min(best.on_numbers, PENALTIES[0]) if best.categories else 0)
    found = validation.errors(free)
    if most_lost(found, errors, margin=1) <= NEGLIGIBLE * validation.variance:
        return free, found
    return best, errors


def _possible_terms(
    columns: Sequence[Column], values: np.ndarray
) -> tuple[list[Term], list[Term], list[list[int]]]:
    """Those of numbers, those with levels, and the groups of the latter that may be left out."""
    numeric, levelled, extras, empties = [], [], [], []
    for place, column in enumerate(columns):
        if isinstance(column.kind, Category):
            levelled.append(Term.fit(values, place, "category"))
            continue
        numeric.append(Term.fit(values, place, "number"))
        parts: list[Part] = ["hour", "weekday", "month"] if isinstance(column.kind, Date) else []
        if column.may_be_categories:
            parts.append("category")
        if np.isnan(values[:, place]).any():
            parts.append("empty")
        for term in (Term.fit(values, place, part) for part in parts):
            if term.part == "empty":
                empties.append(len(levelled))
            elif 1 < len(term.levels) < 0.9 * len(values):
                extras.append([len(levelled)])
            else:
                continue
            levelled.append(term)
    return numeric, levelled, ([empties] if empties else []) + extras


def _too_large(terms: list[Term], rows: int) -> list[int]:
    by_size = sorted(range(len(terms)), key=lambda place: terms[place].width)
    widths = np.cumsum([terms[place].width for place in by_size])
    most = min(MAX_ONE_HOT_FEATURES, MAX_ONE_HOT_CELLS // rows)
    return [place for place, width in zip(by_size, widths, strict=True) if width > most]
