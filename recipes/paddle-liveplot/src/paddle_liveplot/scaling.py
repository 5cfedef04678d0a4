"""Makes any table easy for gradient descent: first the same units, then no correlation."""

from dataclasses import dataclass

import numpy as np

# Spreads, where a scaled column has 1. Below the first, float64 leaves only rounding. Below the
# second, it may be the file's own rounding, as between two columns of one length in m and in ft.
FLAT, THIN = 1e-12, 1e-4
# By chance, a direction explains about as much as the noise of one row.
CLEARLY_ABOVE_NOISE = 10


@dataclass(frozen=True, eq=False)
class Scaling:
    """Gives each column mean 0 and deviation 1, so that one learning rate suits any units."""

    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def fit(cls, training_values: np.ndarray) -> "Scaling":
        """Fit on the training rows only: statistics of the test rows would leak into the model."""
        varies = np.ptp(training_values, axis=0) > 0
        mean = np.where(varies, training_values.mean(axis=0), training_values[0])
        return cls(mean, np.where(varies, training_values.std(axis=0), 1))

    def apply(self, values: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        return ((values - self.mean) / self.deviation).astype(dtype, copy=False)

    def undo(self, scaled: np.ndarray) -> np.ndarray:
        return scaled * self.deviation + self.mean


@dataclass(frozen=True, eq=False)
class Whitening:
    """Stretches scaled rows until they spread equally in every direction.

    Columns such as `year` and `year²` rise together, so what tells them apart is a very thin
    direction. Gradient descent would need millions of steps to learn it.
    """

    directions: np.ndarray
    """Shape (directions, features), at right angles. Any other direction stays as it is."""
    spreads: np.ndarray

    def apply(self, scaled: np.ndarray) -> np.ndarray:
        return scaled + (scaled @ self.directions.T * (1 / self.spreads - 1)) @ self.directions


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """The exact solution. The model gets its whitening, and never its weights."""

    whitening: Whitening
    mse: float

    @classmethod
    def solve(cls, features: np.ndarray, target: np.ndarray) -> "LeastSquares":
        scaled = Scaling.fit(features).apply(features, np.float64)
        centred, rows = target[:, 0] - target.mean(), len(target)
        axes, lengths, directions = np.linalg.svd(scaled, full_matrices=False)
        directions[:, ~scaled.any(axis=0)] = 0  # A constant column never gains a say.
        spreads, shares = lengths / np.sqrt(rows), centred @ axes

        def errors(kept: np.ndarray) -> np.ndarray:
            return centred - scaled @ (shares[kept] / lengths[kept] @ directions[kept])

        real = spreads > FLAT * spreads[0]
        noise = errors(real).var() * rows / max(rows - real.sum() - 1, 1)
        # Stretched rounding would ruin the prediction for a row that is rounded another way.
        kept = real & ((spreads > THIN) | (shares**2 > CLEARLY_ABOVE_NOISE * noise))
        return cls(Whitening(directions[kept], spreads[kept]), float(errors(kept).var()))
