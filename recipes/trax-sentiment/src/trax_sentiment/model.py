"""The two models. Each takes a batch of ids, padded with 0, and scores the classes.

Edit them freely: training, scoring and `predict` all run what is written here.
"""

from typing import Any

import numpy as np

from .compat import trax

tl = trax.layers
fastnp = trax.fastmath.numpy


def mean_model(vocabulary_size: int, width: int, n_classes: int) -> Any:
    """The tutorial's model, except that its mean leaves out the padding."""
    return tl.Serial(
        tl.Branch(tl.Embedding(vocabulary_size, width), None),  # embeddings, ids
        tl.Fn("MeanOverTokens", mean_over_tokens),
        tl.Dense(n_classes),
        tl.LogSoftmax(),
    )


def mean_over_tokens(embeddings: Any, ids: Any) -> Any:
    """`tl.Mean(axis=1)` would count the padding, so a score would depend on the batch."""
    total = fastnp.sum(embeddings * (ids != 0)[..., None], axis=1)
    return total / count_tokens(ids)


def count_tokens(ids: Any) -> Any:
    return fastnp.maximum(fastnp.sum(ids != 0, axis=1, keepdims=True), 1)


def ngram_model(importance: np.ndarray, width: int, n_classes: int) -> Any:
    """Sum the n-grams' embeddings, each scaled by its `importance`, which is 0 for padding.

    The sum starts at zero, where `tl.Relu` has no gradient. To add one, put a `tl.Dense` before it.
    """
    width = min(width, n_classes)
    # One column for each class needs no mixing, so it starts with none.
    start = {"kernel_initializer": lambda shape, _: np.eye(*shape, dtype=np.float32)}
    return tl.Serial(
        tl.Branch(ScaledEmbedding(importance, width), None),  # embeddings, ids
        tl.Fn("SumOverTokens", sum_over_tokens),
        tl.Dense(n_classes, bias_initializer=zeros, **(start if width == n_classes else {})),
    )


def sum_over_tokens(embeddings: Any, ids: Any) -> Any:
    """Dividing by the root of the count makes long texts surer than short ones, but not by much."""
    return fastnp.sum(embeddings, axis=1) / fastnp.sqrt(count_tokens(ids))


class ScaledEmbedding(tl.Embedding):  # type: ignore[name-defined]
    """An embedding that starts at zero, and whose rows have fixed scales."""

    def __init__(self, scales: np.ndarray, width: int) -> None:
        super().__init__(len(scales), width, kernel_initializer=zeros)
        self._scales = scales

    def init_weights_and_state(self, input_signature: Any) -> None:
        super().init_weights_and_state(input_signature)
        self.state = self._scales  # Trax does not train a layer's state.

    def forward(self, ids: Any) -> Any:
        return fastnp.take(self.weights * self.state[:, None], ids, axis=0, mode="clip")


def zeros(shape: tuple[int, ...], rng: Any) -> np.ndarray:
    return np.zeros(shape, np.float32)
