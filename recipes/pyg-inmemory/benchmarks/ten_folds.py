"""The tutorial profile on the ten NCI1 folds of Errica et al. (ICLR 2020).

    python benchmarks/ten_folds.py NCI1.zip NCI1_splits.json

The splits are in github.com/diningphil/gnn-comparison. In each fold the epoch is chosen on its
validation graphs, and its test graphs are scored once.
"""

import json
import statistics
import time
from pathlib import Path

import click

from pinbook_shared.bench import print_table
from pinbook_shared.console import note
from pyg_inmemory import recipe
from pyg_inmemory.hardware import Hardware, use_hardware
from pyg_inmemory.inference import score
from pyg_inmemory.sources import open_graphs
from pyg_inmemory.training import Fit

EXISTING = click.Path(exists=True, path_type=Path)


@click.command(help=__doc__)
@click.argument("data", type=EXISTING)
@click.argument("splits", type=EXISTING)
def main(data: Path, splits: Path) -> None:
    with use_hardware(recipe.settings("tutorial")) as hardware:
        cross_validate(data, splits, hardware)


def cross_validate(data: Path, splits: Path, hardware: Hardware) -> None:
    dataset = open_graphs(data, hardware.settings).dataset
    classes = dataset.y.unique()
    rows, accuracies = [], []
    for number, fold in enumerate(json.loads(splits.read_bytes()), start=1):
        started = time.process_time()
        (inner,) = fold["model_selection"]
        training, validation = dataset[inner["train"]], dataset[inner["validation"]]
        fit = Fit(training, validation, classes, hardware.settings, 0, hardware)
        for _ in fit.epochs():
            pass
        test = hardware.feed(dataset[fold["test"]], classes)
        accuracies.append(score(fit.best_model(), test, hardware)["accuracy"])
        seconds = round(time.process_time() - started)
        percentages = (f"{x:.1%}" for x in (fit.best["accuracy"], accuracies[-1]))
        rows.append((number, fit.best["epoch"], *percentages, seconds))
        note(f"fold {number}: {accuracies[-1]:.1%}")
    mean, spread = statistics.mean(accuracies), statistics.stdev(accuracies)
    print_table(
        f"Test accuracy over {len(rows)} folds: {mean:.1%} ± {spread:.1%}",
        ["fold", "best epoch", "validation", "test", "CPU seconds"],
        rows,
    )


if __name__ == "__main__":
    main()
