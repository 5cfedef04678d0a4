"""The raw text that every contender starts from: train.jsonl and test.jsonl in one folder."""

import json
from collections.abc import Iterable
from pathlib import Path


def write_part(folder: Path, part: str, texts: Iterable[str], labels: Iterable[int]) -> None:
    with (folder / f"{part}.jsonl").open("w", encoding="utf-8") as file:
        for text, label in zip(texts, labels, strict=True):
            print(json.dumps({"text": text, "label": int(label)}, ensure_ascii=False), file=file)


def read_part(folder: Path, part: str) -> tuple[list[str], list[int]]:
    with (folder / f"{part}.jsonl").open(encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    return [row["text"] for row in rows], [row["label"] for row in rows]
