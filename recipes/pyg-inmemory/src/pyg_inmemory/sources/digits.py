"""The sample data: scikit-learn's 8×8 digits as graphs.

The images are UCI's Optical Recognition of Handwritten Digits (Alpaydin and Kaynak, 1998).
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from .writing import Variables, cached_mat_files

DARKEST = 16
FAINTEST_NODE = 4


def digit_files() -> Path:
    return cached_mat_files("digits-1", _digit_graphs)


def _digit_graphs() -> Iterator[Variables]:
    """An inked pixel is a node, and is linked to the inked pixels that touch it."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    for image, label in zip(digits.images, digits.target, strict=True):
        rows, columns = np.nonzero(image >= FAINTEST_NODE)
        ink = image[rows, columns] / DARKEST
        steps = np.maximum(abs(rows - rows[:, None]), abs(columns - columns[:, None]))
        yield {
            "feature": ink,
            "edges": np.array(np.nonzero(steps == 1), dtype=float) + 1,  # MATLAB counts from 1.
            "pseudo": np.column_stack([ink, columns, len(image) - 1 - rows]),
            "label": float(label),
        }
