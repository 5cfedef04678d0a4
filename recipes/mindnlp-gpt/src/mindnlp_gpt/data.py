"""Labelled text in three parts: to train on, to choose the best weights by, and to test."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pinbook_shared.console import note
from pinbook_shared.data import LabelledText, TextData, read_labelled_text, split_indices
from pinbook_shared.errors import InputError

from .sample import generated_reviews
from .settings import Settings

# Not the run's seed: runs that differ in seed are scored on the same texts.
TEST_SEED = 0


@dataclass(frozen=True)
class Data:
    parts: dict[str, LabelledText]
    """Under "train", "validation" and "test"."""
    classes: list[str]
    fingerprint: str


def load_data(path: Path | None, settings: Settings, seed: int) -> Data:
    if path is None:
        note("Training on generated reviews. Pass --data for real ones.")
        data = read_sample()
    else:
        data = read_labelled_text(
            path, text_column=settings.text_column, label_column=settings.label_column
        )
    train, validation = data.train, data.validation
    if validation is None:
        shares = 1 - settings.validation_share, settings.validation_share
        rows = split_texts(train.texts, train.labels, shares, seed)
        if not all(map(len, rows)):
            raise InputError(
                f"{path or 'the sample'}: {len(train)} training texts are too few to hold out "
                f"{settings.validation_share:.0%} for validation"
            )
        train, validation = (select(data.train, each) for each in rows)
    parts = {
        "train": sample("train", train, settings.train_limit, seed),
        "validation": sample("validation", validation, settings.validation_limit, seed),
        "test": sample("test", data.test, settings.test_limit, TEST_SEED),
    }
    if missing := sorted(set(range(len(data.classes))) - set(parts["train"].labels.tolist())):
        raise InputError(
            f"{path or 'the sample'}: no text labelled {data.classes[missing[0]]!r} is left to "
            "train on. Raise train_limit, or lower validation_share."
        )
    return Data(parts, data.classes, data.fingerprint)


def read_sample() -> TextData:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "generated.jsonl")
        path.write_text("".join(f"{json.dumps(row)}\n" for row in generated_reviews()))
        return read_labelled_text(path)


def split_texts(
    texts: Sequence[str], labels: np.ndarray, shares: Sequence[float], seed: int
) -> list[np.ndarray]:
    """The rows of each part: seeded, stratified, and with all copies of a text on one side."""
    first_row: dict[str, int] = {}
    originals = np.array([first_row.setdefault(text, row) for row, text in enumerate(texts)])
    distinct = np.unique(originals)
    parts = split_indices(labels[distinct], shares, seed)
    return [np.flatnonzero(np.isin(originals, distinct[part])) for part in parts]


def sample(name: str, part: LabelledText, limit: int | None, seed: int) -> LabelledText:
    """At most `limit` texts, with the classes in their proportions."""
    if limit is None or limit >= len(part):
        return part
    note(f"Using {limit:,} of {len(part):,} {name} texts. For all: --set {name}_limit=null")
    shuffled = np.random.PCG64(seed).random_raw(len(part)).argsort()
    # Each text's place within its class, from 0 to 1. A class's first is always at 0.
    place = np.empty(len(part))
    for label in np.unique(part.labels):
        rows = shuffled[part.labels[shuffled] == label]
        place[rows] = np.arange(len(rows)) / len(rows)
    return select(part, np.sort(place.argsort(kind="stable")[:limit]))


def select(part: LabelledText, rows: np.ndarray) -> LabelledText:
    return LabelledText([part.texts[row] for row in rows], part.labels[rows])
