"""MatGraphDataset and GraphLoader beside InMemoryDataset and PyG's DataLoader.

Both sides read the same .mat files. PyG's side is the tutorial's class, as the lesson repairs it.
"""

import itertools
import tempfile
import timeit
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import click
import numpy as np
import torch
from torch_geometric.data import Batch, InMemoryDataset
from torch_geometric.loader import DataLoader, PrefetchLoader
from torch_geometric.transforms import Constant

from pinbook_shared.bench import print_table
from pinbook_shared.console import note
from pinbook_shared.errors import InputError
from pinbook_shared.files import remove
from pyg_inmemory import GraphLoader, MatGraphDataset, Settings, recipe
from pyg_inmemory.comparison import InMemoryGraphs, as_in_the_tutorial, best_seconds, exhaust
from pyg_inmemory.hardware import Hardware
from pyg_inmemory.hardware.devices import describe, find_device
from pyg_inmemory.mat.files import RawFiles
from pyg_inmemory.model import GIN
from pyg_inmemory.sources import open_graphs
from pyg_inmemory.sources.writing import Variables, write_mat_files
from pyg_inmemory.training import Fit

BATCH_SIZES = (32, 128)
ROUNDS = 5
FEATURES, EDGES_PER_NODE, EDGE_FEATURES = 8, 8, 4
TRAINING_NODES = 400_000

Row = tuple[object, ...]
TABLES = {
    "loading": (
        "An epoch of shuffled batches, once PyG has cached every graph",
        ["graphs", "data set", "batch", "PyG, ms", "GraphLoader, ms", "speed"],
    ),
    "device": (
        "An epoch of shuffled batches on the card, once PyG has cached every graph",
        ["graphs", "batch", "PyG, ms", "sent, ms", "speed", "resident, ms", "speed"],
    ),
    "processing": (
        "First processing of the .mat files",
        ["graphs", "InMemoryDataset, ms", "MatGraphDataset, ms", "speed"],
    ),
    "opening": (
        "Opening the processed set",
        [
            "graphs",
            "InMemoryDataset, ms",
            "ours, ms",
            "speed",
            "check of every file, ms",
            "speed with it",
        ],
    ),
    "training": (
        f"A whole training epoch of the four-layer GIN, on at most {TRAINING_NODES:,} nodes",
        ["graphs", "batch", "threads", "PyG, ms", "ours, ms", "speed"],
    ),
}


def random_graphs(count: int, nodes: int) -> Iterator[Variables]:
    """Doubles counted from 1, as MATLAB would save them."""
    random = np.random.default_rng(0)
    for number in range(count):
        yield {
            "feature": random.random((nodes, FEATURES)),
            "edges": random.integers(1, nodes + 1, (2, nodes * EDGES_PER_NODE)).astype(float),
            "pseudo": random.random((nodes, 3)),
            "label": float(number % 2),
        }


def compared(theirs: float, ours: float) -> tuple[str, str, str]:
    return milliseconds(theirs), milliseconds(ours), f"{theirs / ours:.1f}×"


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.{0 if seconds > 0.1 else 1 if seconds > 0.002 else 2}f}"


def time_processing(root: Path) -> Iterator[Row]:
    times: list[list[float]] = [[], []]
    for _ in range(3):
        for own, open_ in zip(times, openers(root), strict=True):
            remove(root / "processed")
            own.append(timeit.timeit(open_, "gc.enable()", number=1))
    yield compared(*map(min, times))


def openers(root: Path) -> list[partial[InMemoryDataset]]:
    return [partial(InMemoryGraphs, str(root)), partial(MatGraphDataset, root, log=False)]


def time_opening(root: Path) -> Iterator[Row]:
    theirs, ours = openers(root)
    dataset, raw = ours(), RawFiles.scan(root / "raw")
    jobs = [theirs, ours, partial(dataset.open_processed, raw), partial(RawFiles.scan, raw.folder)]
    pyg, whole, opening, check = best_seconds(jobs, ROUNDS)
    yield *compared(pyg, opening), milliseconds(check), f"{pyg / whole:.1f}×"


def time_loading(root: Path) -> Iterator[Row]:
    theirs, ours = (open_() for open_ in openers(root))
    subset = with_edge_attributes(theirs).shuffle()[:0.8]
    pairs = {"ours": (theirs, ours), "PyG's, 80% subset, edge attributes": (subset, subset)}
    for name, (for_pyg, for_us) in pairs.items():
        for size in BATCH_SIZES:
            loaders = DataLoader(for_pyg, size, True), GraphLoader(for_us, size, True)
            times = best_seconds([partial(exhaust, loader) for loader in loaders], ROUNDS)
            yield name, size, *compared(*times)
    theirs.transform = ours.transform = Constant()
    for size in BATCH_SIZES:
        loaders = DataLoader(theirs, size, True), GraphLoader(ours, size, True)
        times = best_seconds([partial(exhaust, loader) for loader in loaders], ROUNDS)
        yield "ours, with a transform", size, *compared(*times)


def time_device(root: Path) -> Iterator[Row]:
    """PyG at its best of two: a plain `.to(device)`, and its PrefetchLoader."""
    device = find_device()
    if device.type == "cpu":
        return
    theirs, ours = (open_() for open_ in openers(root))

    def epoch(loader: Iterable[Batch]) -> None:
        exhaust(batch.to(device) for batch in loader)
        torch.get_device_module(device).synchronize()

    for size in BATCH_SIZES:
        plain = DataLoader(theirs, size, True)
        loaders = [plain, PrefetchLoader(plain, device)]
        loaders += [GraphLoader(ours, size, True, device=device, resident=x) for x in (False, True)]
        *pyg, sent, resident = best_seconds([partial(epoch, loader) for loader in loaders], ROUNDS)
        yield size, *compared(min(pyg), sent), *compared(min(pyg), resident)[1:]


def with_edge_attributes(dataset: InMemoryDataset) -> InMemoryDataset:
    graphs = list(dataset)
    for graph in graphs:
        graph.edge_attr = torch.rand(graph.num_edges, EDGE_FEATURES)
    made = InMemoryDataset()
    made.data, made.slices = made.collate(graphs)
    return made


def time_training(root: Path) -> Iterator[Row]:
    theirs, ours = (open_() for open_ in openers(root))
    count = TRAINING_NODES * len(ours) // len(ours.x)
    device, classes, threads = find_device(), ours.y.unique(), torch.get_num_threads()
    theirs._data.y = torch.searchsorted(classes, theirs._data.y)
    sizes = BATCH_SIZES if count > BATCH_SIZES[-1] else BATCH_SIZES[:1]
    for size, used in itertools.product(sizes, sorted({1, threads})):
        torch.set_num_threads(used)
        settings = recipe.settings("tutorial", batch_size=size, fixed_shapes=False, threads=used)
        fit = Fit(ours[:count], ours[:count], classes, settings, 0, Hardware(settings, device))
        loader = DataLoader(theirs[:count], size, True)
        jobs = pygs_epoch(fit, loader, device), partial(fit.train_epoch, fit.training)
        yield size, used, *compared(*best_seconds(jobs, ROUNDS))


def pygs_epoch(fit: Fit, loader: DataLoader, device: torch.device) -> Callable[[], None]:
    """The same model, threads and optimiser, in the usual loop."""
    model = GIN(len(fit.model.low), fit.model.classes, fit.settings).to(device)
    model.load_state_dict(fit.model.state_dict())
    optimiser = torch.optim.Adam(model.parameters(), fused=fit.optimiser.defaults["fused"])

    def epoch() -> None:
        for batch in loader:
            batch = batch.to(device)
            optimiser.zero_grad()
            model.loss(model(batch), batch.y).backward()
            optimiser.step()
        model.low.cpu()  # Waits for a card.

    return epoch


def real_graphs(data: Path | None) -> dict[str, Iterator[Variables]]:
    try:
        data = data or recipe.manifest.sources["NCI1"].fetch()
    except InputError as error:
        note(f"NCI1 is left out: {error}")
        return {}
    return {data.stem: map(as_in_the_tutorial, open_graphs(data, Settings()).dataset)}


@click.command(help=__doc__)
@click.option("--data", type=click.Path(exists=True, path_type=Path), help="Instead of NCI1.")
@click.option("--only", type=click.Choice(list(TABLES)), multiple=True, help="Just this table.")
@click.option(
    "--random",
    "shapes",
    type=(int, int),
    multiple=True,
    default=[(10_000, 75), (500, 5000)],
    metavar="GRAPHS NODES",
    help="A generated data set.",
)
def main(data: Path | None, only: tuple[str, ...], shapes: tuple[tuple[int, int], ...]) -> None:
    timers = {
        "processing": time_processing,
        "opening": time_opening,
        "loading": time_loading,
        "device": time_device,
        "training": time_training,
    }
    note(f"Training on {describe(find_device())}")
    data_sets = real_graphs(data)
    data_sets |= {f"{n:,} of {size:,} nodes": random_graphs(n, size) for n, size in shapes}
    rows: dict[str, list[Row]] = defaultdict(list)
    for name, graphs in data_sets.items():
        note(f"Timing {name}")
        # Here, because a container's /tmp is memory, which would flatter the writing.
        with tempfile.TemporaryDirectory(dir=Path.cwd()) as folder:
            write_mat_files(Path(folder, "raw"), graphs)
            for table in only or timers:
                rows[table] += [(name, *row) for row in timers[table](Path(folder))]
    for table, (title, header) in TABLES.items():
        if rows[table]:
            print_table(title, header, rows[table])


if __name__ == "__main__":
    main()
