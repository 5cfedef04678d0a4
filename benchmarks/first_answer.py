"""Time `predict` on one text or photograph, in this checkout and in OTHER, such as a release.

Each checkout trains `quick` first, and has a cache of its own in a scratch folder. The best of
five whole processes counts. "Cold" has no compiled kernels, as in a new container.
"""

import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import click

from pinbook.project import ROOT
from pinbook_shared.bench import print_table
from pinbook_shared.files import remove

RECIPES = ("trax-sentiment", "mindnlp-gpt", "mindspore-augment")
ROUNDS = 5


def seconds(checkout: Path, home: Path, *arguments: str | Path) -> float:
    variables = {**os.environ, "PINBOOK_CACHE": str(home / "cache")}
    command = [checkout / "pinbook", *arguments, "--runtime=venv"]
    started = time.perf_counter()
    subprocess.run(command, env=variables, capture_output=True, check=True)
    return time.perf_counter() - started


def best_times(homes: dict[Path, Path], recipe: str, source: Path, cold: bool) -> Sequence[float]:
    times: dict[Path, list[float]] = {checkout: [] for checkout in homes}
    for _ in range(ROUNDS):
        for checkout, home in homes.items():
            if cold:
                remove(home / "cache" / "derived")
            times[checkout].append(seconds(checkout, home, "predict", home / recipe, source))
    return [min(each) for each in times.values()]


@click.command(help=__doc__)
@click.argument("other", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.argument("photograph", type=click.Path(exists=True, path_type=Path))
def main(other: Path, photograph: Path) -> None:
    rows = []
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as scratch:
        homes = {ROOT: Path(scratch, "ours"), other: Path(scratch, "other")}
        text = Path(scratch, "one.txt")
        text.write_text("A fine film, and I loved every minute.\n")
        for recipe, source in zip(RECIPES, (text, text, photograph), strict=True):
            for checkout, home in homes.items():
                seconds(checkout, home, "run", recipe, "--out", home / recipe)
            for cold in (False, True):
                ours, theirs = best_times(homes, recipe, source, cold)
                times = f"{ours:.2f} s", f"{theirs:.2f} s", f"{theirs / ours:.1f}×"
                rows.append([recipe, "cold" if cold else "warm", *times])
    print_table("One answer", ["recipe", "cache", "this checkout", "the other", "speed"], rows)


if __name__ == "__main__":
    main()
