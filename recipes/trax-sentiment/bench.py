"""Time the tutorial and best profiles beside the tutorial's own way, scikit-learn and fastText.

Each is a whole process that starts from the same raw text and ends with its test accuracy.
"""

import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from pinbook_shared.bench import measure, print_table
from pinbook_shared.console import note
from pinbook_shared.data import read_labelled_text
from pinbook_shared.errors import InputError
from pinbook_shared.files import remove
from trax_sentiment import recipe

SCRIPTS = Path(__file__).parent / "benchmarks"
BASELINE = "the tutorial's way"
OURS = ["`tutorial`", "`best`"]


@dataclass(frozen=True, order=True)
class Result:
    seconds: float
    peak_bytes: int
    metrics: dict[str, float]


def write_corpus(data: Path, folder: Path) -> None:
    """Plain JSON Lines, which every contender can read."""
    corpus = read_labelled_text(data)
    if len(corpus.classes) != 2:
        raise InputError(f"{data}: the tutorial's way needs exactly two classes")
    folder.mkdir()
    for name, part in [("train", corpus.train), ("test", corpus.test)]:
        with (folder / f"{name}.jsonl").open("w", encoding="utf-8") as file:
            for text, label in zip(part.texts, part.labels.tolist(), strict=True):
                print(json.dumps({"text": text, "label": label}, ensure_ascii=False), file=file)


def time_once(command: list[str | Path], out: Path) -> Result:
    measured = measure(command)
    if out.exists():
        metrics = json.loads((out / "run.json").read_bytes())["metrics"]
        remove(out)
    else:
        metrics = json.loads(measured.stdout.splitlines()[-1])
    return Result(measured.seconds, measured.peak_bytes, metrics)


def compare(data: Path, repeats: int, scratch: Path) -> dict[str, Result]:
    corpus, out = scratch / "corpus", scratch / "run"
    write_corpus(data, corpus)
    vocabulary = recipe.manifest.sources["en_8k"].fetch()
    peers = os.environ["PINBOOK_ADDON_PYTHON"]
    run: list[str | Path] = [sys.executable, "-m", "pinbook_shared.run", recipe.package, "run"]
    run += ["--data", corpus, "--out", out]
    commands: dict[str, list[str | Path]] = {
        BASELINE: [sys.executable, SCRIPTS / "tutorial_way.py", corpus, vocabulary],
        "`tutorial`": [*run, "--profile", "tutorial"],
        "scikit-learn": [peers, SCRIPTS / "with_sklearn.py", corpus],
        # Width 100 is fastText's default, and 10 is its paper's (Joulin et al., 2017).
        "fastText, width 100": [peers, SCRIPTS / "with_fasttext.py", corpus, "100"],
        "fastText, width 10": [peers, SCRIPTS / "with_fasttext.py", corpus, "10"],
        "`best`": [*run, "--profile", "best"],
    }
    results: dict[str, list[Result]] = {name: [] for name in commands}
    for _ in range(repeats):
        for name, command in commands.items():
            results[name].append(time_once(command, out))
            note(f"{name}: {results[name][-1].seconds:.1f} s")
    return {name: min(repeated) for name, repeated in results.items()}


@click.command(help=__doc__)
@click.option("--data", type=Path, help="Texts in two classes.  [default: IMDB, downloaded]")
@click.option("--repeats", type=click.IntRange(1), default=2, help="The quickest one counts.")
def main(data: Path | None, repeats: int) -> None:
    try:
        with TemporaryDirectory() as scratch:
            results = compare(
                data or recipe.manifest.sources["imdb"].fetch(), repeats, Path(scratch)
            )
    except InputError as error:
        raise click.UsageError(str(error)) from error
    rows = [
        [
            name,
            f"{result.metrics['test_accuracy']:.1%}",
            f"{result.seconds:.1f} s",
            f"{result.peak_bytes / 1e9:.2f} GB",
        ]
        for name, result in results.items()
    ]
    header = ["", "test accuracy", "time", "peak memory"]
    print_table(f"From raw text to test accuracy, quickest of {repeats}", header, rows)

    for name, result in results.items():
        if name not in OURS:
            ours = OURS[0] if name == BASELINE else OURS[1]
            print(
                f"{ours} is {result.seconds / results[ours].seconds:.1f} times as fast as {name}."
            )
    scoring = results[BASELINE].metrics["scoring_seconds"]
    print(f"Of its time, {BASELINE} spends {scoring:.1f} s on scoring the whole test set.")


if __name__ == "__main__":
    main()
