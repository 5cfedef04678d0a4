"""Ridge regression in closed form, to try choices on validation rows faster than training can."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..scaling import FLAT, decompose

MAX_ITERATIONS = 1000


class Ridge:
    """Lines through the rows that are `fitted`, from scaled numbers and sparse one-hot features.

    The numbers are decomposed once. For the categories, conjugate gradients solve what is left.
    """

    def __init__(
        self, numbers: np.ndarray, one_hots: Sequence[Any], target: np.ndarray, fitted: np.ndarray
    ) -> None:
        """`one_hots` has a sparse matrix for each term that `use` may choose."""
        self.numbers, self.target, self.fitted = numbers, target, fitted
        self.rows = int(fitted.sum())
        self.means, self.target_mean = fitted @ numbers / self.rows, fitted @ target / self.rows
        lengths, directions, shares = decompose(
            lambda rows: (numbers[rows] - self.means) * fitted[rows, None],
            (target - self.target_mean) * fitted,
        )
        real = lengths > FLAT * lengths.max(initial=0)
        self.lengths, self.directions, self.shares = lengths[real], directions[real], shares[real]
        self._one_hots = one_hots
        self._bounds = np.cumsum([0, *(each.shape[1] for each in one_hots)])
        self.use(())

    def use(self, terms: Sequence[int]) -> None:
        """Choose the categories."""
        self.one_hot, self.effects = None, np.zeros(0)
        if not terms:
            return
        levels = np.concatenate([np.arange(*self._bounds[term : term + 2]) for term in terms])
        every, counts, overlap, is_paired, pairs = self._sums
        self.one_hot, self.counts, self.overlap = every[:, levels], counts[levels], overlap[levels]
        self.is_paired, self.pairs = is_paired[levels], pairs[levels][:, levels]
        self.effects = np.zeros(len(levels))

    @cached_property
    def _sums(self) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, Any]:
        """For all levels. How often two meet stands in for the rows, as far as that is smaller."""
        from scipy import sparse

        every = sparse.hstack(self._one_hots, format="csc")
        turned = (sparse.diags(self.fitted.astype(float)) @ every).T.tocsr()
        counts = turned @ np.ones(len(self.fitted))
        overlap = (turned @ self.numbers - np.outer(counts, self.means)) @ self.directions.T
        widths = np.diff(self._bounds)
        sizes = [np.minimum(width * widths, self.rows).sum() for width in np.sort(widths)]
        fitting = np.cumsum(sizes) <= 2 * every.nnz
        is_paired = np.repeat(np.argsort(np.argsort(widths)) < fitting.sum(), widths)
        pairs = sparse.diags(is_paired.astype(float)) @ turned @ every
        return every, counts, overlap, is_paired, pairs.tocsr()

    def predict(
        self, on_numbers: float, on_categories: float, tolerance: float = 1e-6
    ) -> np.ndarray:
        """Every row's prediction under these penalties. It leaves the categories' `effects`."""
        curvature, pull = self.lengths**2 + on_numbers, self.lengths * self.shares
        predicted = np.zeros(len(self.target))
        if self.one_hot is not None:
            self._solve_effects(curvature, pull, on_categories, tolerance)
            pull = pull - self.effects @ self.overlap
            predicted = self.one_hot @ self.effects - self.counts @ self.effects / self.rows
        weights = pull / curvature @ self.directions
        return predicted + self.numbers @ weights - self.means @ weights + self.target_mean

    def _solve_effects(
        self, curvature: np.ndarray, pull: np.ndarray, penalty: float, tolerance: float
    ) -> None:
        from scipy import sparse
        from scipy.sparse.linalg import LinearOperator, cg

        one_hot, counts, overlap = self.one_hot, self.counts, self.overlap
        assert one_hot is not None
        others = np.flatnonzero(~self.is_paired)
        turned, unpaired, with_others = one_hot.T, one_hot[:, others], self.pairs[:, others].T
        unpaired_turned = unpaired.T

        def times(effects: np.ndarray) -> np.ndarray:
            product = self.pairs @ effects + penalty * effects
            if len(others):
                product[others] += with_others @ effects
                product[others] += unpaired_turned @ (unpaired @ effects[others] * self.fitted)
            by_numbers = overlap @ (effects @ overlap / curvature)
            return product - counts * (counts @ effects / self.rows) - by_numbers

        wanted = turned @ ((self.target - self.target_mean) * self.fitted)
        self.effects, _ = cg(
            LinearOperator((len(counts), len(counts)), times, dtype=float),
            wanted - overlap @ (pull / curvature),
            x0=self.effects,
            rtol=tolerance,
            atol=1e-12,
            maxiter=MAX_ITERATIONS,
            M=sparse.diags(1 / (counts + penalty)),
        )
