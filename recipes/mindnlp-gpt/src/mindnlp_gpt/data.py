"""Labelled text in three parts: to train on, to choose the best weights by, and to test."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from pinbook_shared.console import note
from pinbook_shared.data import LabelledText, TextData, read_labelled_text, split_groups
from pinbook_shared.errors import InputError
from pinbook_shared.run import Run

from .sample import generated_reviews
from .settings import Settings

# Not the run's seed: runs that differ in seed are scored on the same texts.
TEST_SEED = 0


@dataclass(frozen=True)
class Data:
    parts: dict[str, LabelledText]
    """Under "train", "validation" and "test"."""
    classes: list[str]


def load(settings: Settings, run: Run) -> Data:
    path, seed = run.data(), run.seed
    if path is None:
        note("Training on generated reviews. Pass --data for real ones.")
        data = read_sample()
    else:
        data = read_labelled_text(
            path,
            text_column=settings.text_column,
            label_column=settings.label_column,
            encoding=settings.encoding,
        )
        if settings.model == "small":
            note("The model starts from nothing. For English, --profile laptop does much better.")
    train, validation = data.train, data.validation
    if validation is None:
        shares = 1 - settings.validation_share, settings.validation_share
        train, validation = split_texts(data.train, shares, seed)
        if not (train and validation):
            raise InputError(
                f"{path or 'the sample'}: {len(data.train)} training texts are too few to hold "
                f"out {settings.validation_share:.0%} for validation"
            )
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
    sizes = {f"{name}_texts": len(part) for name, part in parts.items()}
    run.identify_data(data.fingerprint, classes=data.classes, copies=data.copies, **sizes)
    run.mark_seen(chain(parts["train"].identities(), parts["validation"].identities()))
    return Data(parts, data.classes)


def read_sample() -> TextData:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "generated.jsonl")
        path.write_text("".join(f"{json.dumps(row)}\n" for row in generated_reviews()))
        return read_labelled_text(path)


def split_texts(whole: LabelledText, shares: Sequence[float], seed: int) -> list[LabelledText]:
    """Seeded, stratified, and with all copies of a text on one side."""
    first_row: dict[bytes, int] = {}
    originals = [first_row.setdefault(text, row) for row, text in enumerate(whole.identities())]
    return [whole.select(rows) for rows in split_groups(whole.labels, originals, shares, seed)]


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
    return part.select(np.sort(place.argsort(kind="stable")[:limit]))
