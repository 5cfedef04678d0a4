"""The names that mark a file or a folder as training, validation or test data."""

import re

PARTS = {
    part: re.compile(rf"(?<![a-z])({english})(set|data)?(?![a-z])|{chinese}集?")
    for part, english, chinese in [
        ("train", "train|training", "训练"),
        ("validation", "val|valid|validation|dev", "验证"),
        ("test", "test|testing", "测试"),
    ]
}


def part_of(name: str) -> str | None:
    """The one part that a name mentions: "train" for "seg_train" or "Reviews_TRAIN.csv"."""
    found = [part for part, pattern in PARTS.items() if pattern.search(name.lower())]
    return found[0] if len(found) == 1 else None


def part_called(name: str) -> str | None:
    """The part, if the name says nothing more: "validation" for "Dev" or "验证集"."""
    return next((part for part, pattern in PARTS.items() if pattern.fullmatch(name.lower())), None)
