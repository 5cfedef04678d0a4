"""The last layers of the n-gram model, which turn its scores into honest probabilities."""

from typing import Any

import numpy as np

from .compat import trax

tl = trax.layers
fastnp = trax.fastmath.numpy


def with_correction(model: Any, n_classes: int) -> Any:
    """They follow the whole model, so calibration holds however the model is edited."""
    return tl.Serial(tl.Branch(model, None), Correction(n_classes), tl.LogSoftmax())


class Correction(tl.Layer):  # type: ignore[name-defined]
    """Leaves the scores as they are, until calibration.py sets its state after training."""

    def __init__(self, n_classes: int) -> None:
        super().__init__(n_in=2)
        self._n_classes = n_classes

    def init_weights_and_state(self, input_signature: Any) -> None:
        self.state = (np.ones((), np.float32), *np.zeros((2, self._n_classes), np.float32))

    def forward(self, inputs: Any) -> Any:
        (scores, ids), (scale, slopes, offsets) = inputs, self.state
        root_length = fastnp.sqrt(fastnp.sum(ids != 0, axis=1, keepdims=True))
        return scale * scores + slopes * root_length + offsets
