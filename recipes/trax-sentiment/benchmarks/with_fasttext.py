"""fastText with word pairs, on every core. Usage: FOLDER WIDTH"""

import json
import os
import random
import string
import sys
import tempfile
from pathlib import Path

import fasttext
from corpus import read_part

OPTIONS = {"wordNgrams": 2, "dim": int(sys.argv[2]), "epoch": 10, "lr": 0.5}


def prepare(part: str, scratch: str) -> str:
    """Lower case, with spaces around punctuation, as fastText's own tutorial advises."""
    lines = []
    for text, label in zip(*read_part(Path(sys.argv[1]), part), strict=True):
        text = text.lower().replace("\n", " ")
        for mark in string.punctuation:
            text = text.replace(mark, f" {mark} ")
        lines.append(f"__label__{label} {text}\n")
    random.Random(0).shuffle(lines)
    path = Path(scratch, part)
    path.write_text("".join(lines), encoding="utf-8")
    return str(path)


with tempfile.TemporaryDirectory() as scratch:
    threads = len(os.sched_getaffinity(0))
    model = fasttext.train_supervised(
        prepare("train", scratch), thread=threads, verbose=0, **OPTIONS
    )
    print(json.dumps({"test_accuracy": model.test(prepare("test", scratch))[1]}))
