"""Process a million small graphs and iterate over them, to be run under a memory cap.

    python benchmarks/million.py write FOLDER [--per-file 1000]
    python benchmarks/million.py read FOLDER

Writing is a command of its own, so that only the reading need be capped.
"""

import resource
import time
from pathlib import Path

import click
import numpy as np
import scipy.io

from pinbook_shared.bench import print_table

GRAPHS, NODES, EDGES, FEATURES = 1_000_000, 20, 60, 8
FIELDS = ("feature", "edges", "pseudo", "label")


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("root", type=click.Path(path_type=Path))
@click.option("--per-file", default=1000, help="Graphs in each .mat file.")
def write(root: Path, per_file: int) -> None:
    """Every file is a link to one, which saves disk space. The reader parses each afresh."""
    random = np.random.default_rng(0)
    graphs = np.empty(per_file, dtype=[(name, object) for name in FIELDS])
    for number in range(per_file):
        edges = random.integers(1, NODES + 1, (2, EDGES)).astype(float)
        edges[1, -1] = NODES
        graphs[number] = (random.random((NODES, FEATURES)), edges, random.random((NODES, 3)), 1.0)
    variables = {"graphs": graphs} if per_file > 1 else dict(zip(FIELDS, graphs[0], strict=True))
    (root / "raw").mkdir(parents=True)
    scipy.io.savemat(root / "graphs.mat", variables)
    for number in range(GRAPHS // per_file):
        (root / "raw" / f"{number}.mat").symlink_to("../graphs.mat")


@main.command()
@click.argument("root", type=click.Path(exists=True, path_type=Path))
def read(root: Path) -> None:
    from pyg_inmemory import GraphLoader, MatGraphDataset

    started = time.perf_counter()
    dataset = MatGraphDataset(root, force_reload=True)
    processed = time.perf_counter()
    seen = sum(batch.num_graphs for batch in GraphLoader(dataset, 128, shuffle=True))
    ended = time.perf_counter()
    stored = sum(Path(path).stat().st_size for path in dataset.processed_paths)
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    seconds = (f"{processed - started:.1f}", f"{ended - processed:.1f}")
    print_table(
        f"{seen:,} graphs of {NODES} nodes in {len(dataset.raw_file_names):,} files",
        ["processing, s", "shuffled epoch, s", "store, GB", "peak with mapped pages, GB"],
        [(*seconds, f"{stored / 1e9:.2f}", f"{resident / 1e9:.2f}")],
    )


if __name__ == "__main__":
    main()
