"""Platt scaling for any number of classes, by Newton's method: too small a job to compile."""

import numpy as np

MAX_ITERATIONS = 50
TOLERANCE = 1e-6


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
    scores, lengths = scores.astype(float), lengths[:, None] / unit
    n_classes = scores.shape[1]
    truth = labels[:, None] == np.arange(n_classes)

    def corrected(point: np.ndarray) -> np.ndarray:
        logits = point[0] * scores + point[1:] * lengths + prior
        return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)

    def loss(point: np.ndarray) -> float:
        if point[0] <= 0:
            return np.inf
        penalty = point[0] - np.log(point[0]) + point[1:] @ point[1:] / 2
        return penalty - weights @ corrected(point)[truth]

    point = np.r_[1.0, np.zeros(n_classes)]
    for _ in range(MAX_ITERATIONS):
        probabilities = np.exp(corrected(point))
        mass = weights[:, None] * probabilities
        errors = mass - weights[:, None] * truth
        gradient = np.r_[np.sum(errors * scores), np.sum(errors * lengths, axis=0)]
        gradient += np.r_[1 - 1 / point[0], point[1:]]

        centred = scores - np.sum(probabilities * scores, axis=1, keepdims=True)
        hessian = np.diag(np.r_[np.sum(mass * centred**2), np.sum(mass * lengths**2, axis=0)])
        hessian[0, 1:] = hessian[1:, 0] = np.sum(mass * centred * lengths, axis=0)
        hessian[1:, 1:] -= (mass * lengths**2).T @ probabilities
        hessian += np.diag(np.r_[point[0] ** -2, np.ones(n_classes)])

        step, before = np.linalg.solve(hessian, gradient), loss(point)
        if step @ gradient < TOLERANCE:
            break
        while loss(point - step) > before:
            step /= 2
        point -= step
    return float(point[0]), point[1:] / unit
