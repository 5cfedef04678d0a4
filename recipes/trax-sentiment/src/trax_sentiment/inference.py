"""Predict and evaluate from a finished run."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from pinbook_shared.data import iter_texts, read_evaluation_text
from pinbook_shared.run import SavedRun

from .settings import Settings


def predict(saved: SavedRun[Settings], source: Path) -> Iterator[dict[str, Any]]:
    texts = iter_texts(source, text_column=saved.settings.text_column)
    # A bad file is reported before Trax is imported, which takes seconds.
    first = next(texts)
    from .classifier import Classifier

    return Classifier.load(saved.model).predict(chain([first], texts))


def evaluate(saved: SavedRun[Settings], data: Path) -> dict[str, float]:
    test = read_evaluation_text(
        data,
        saved.record.data["classes"],
        text_column=saved.settings.text_column,
        label_column=saved.settings.label_column,
    )
    from .classifier import Classifier

    classifier = Classifier.load(saved.model)
    accuracy, loss = classifier.score(classifier.vocabulary.encode(test.texts), test.labels)
    return {"test_accuracy": accuracy, "test_loss": loss}
