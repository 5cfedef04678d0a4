"""A model's answers, and how good they are."""

from collections.abc import Callable

import numpy as np
from scipy.special import log_softmax

from .batches import Examples
from .model import Model, classify


def log_probabilities(
    model: Model, examples: Examples, advance: Callable[[int], None] = lambda count: None
) -> np.ndarray:
    """A row for each text, in the texts' order, and a column for each class."""
    model.set_train(False)
    logits = np.empty((len(examples), model.num_labels))
    for rows in examples.by_length():
        logits[rows] = classify(model, *examples.batch(rows), examples.first_layer).asnumpy()
        advance(len(rows))
    return log_softmax(logits, axis=1)


def metrics(part: str, answers: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    return {
        f"{part}_accuracy": float(np.mean(answers.argmax(axis=1) == labels)),
        f"{part}_loss": -float(answers[np.arange(len(labels)), labels].mean()),
    }
