"""The raw text that every contender starts from: train.jsonl and test.jsonl in one folder."""

import json
from pathlib import Path


def read_part(folder: Path, part: str) -> tuple[list[str], list[int]]:
    with (folder / f"{part}.jsonl").open(encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    return [row["text"] for row in rows], [row["label"] for row in rows]
