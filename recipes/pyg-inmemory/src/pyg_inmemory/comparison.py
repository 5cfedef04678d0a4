"""The tutorial's comparison, on the run's own graphs: how long does an epoch of loading take?"""

import tempfile
import timeit
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import scipy.io
import torch
from torch_geometric.data import Data, Dataset, InMemoryDataset
from torch_geometric.loader import DataLoader

from pinbook_shared.console import note
from pinbook_shared.files import atomic, naturally_sorted

from .dataset import MatGraphDataset
from .fast.loader import GraphLoader
from .sources.writing import Variables, write_mat_files

MAX_GRAPHS = 1000
MAX_VALUES = 5_000_000
EPOCHS = 3
FIRST_NODE = 1


def read_graph(path: str | Path) -> Data:
    content = scipy.io.loadmat(path)
    return Data(
        x=torch.tensor(content["feature"], dtype=torch.float32),
        edge_index=torch.tensor(content["edges"], dtype=torch.long) - FIRST_NODE,
        pos=torch.tensor(content["pseudo"], dtype=torch.float32)[:, 1:3],
        y=torch.tensor([int(content["label"].item())]),
    )


def _mat_names(folder: str) -> list[str]:
    return naturally_sorted(path.name for path in Path(folder).glob("*.mat"))


class InMemoryGraphs(InMemoryDataset):
    """The tutorial's data set, as lesson.ipynb repairs it."""

    def __init__(self, root: str) -> None:
        super().__init__(root, log=False)
        self.load(self.processed_paths[0])

    @property
    def raw_file_names(self) -> list[str]:
        return _mat_names(self.raw_dir)

    @property
    def processed_file_names(self) -> list[str]:
        return ["data.pt"]

    def download(self) -> None:
        raise FileNotFoundError(f"put the .mat files in {self.raw_dir}")

    def process(self) -> None:
        self.save([read_graph(path) for path in self.raw_paths], self.processed_paths[0])


class PerFileGraphs(Dataset):
    """What the tutorial's author started from, and found slow."""

    def __init__(self, root: str) -> None:
        super().__init__(root)
        self.paths = [Path(self.raw_dir, name) for name in _mat_names(self.raw_dir)]

    def len(self) -> int:
        return len(self.paths)

    def get(self, idx: int) -> Data:
        return read_graph(self.paths[idx])


def compare_loaders(dataset: MatGraphDataset, batch_size: int, report: Path) -> None:
    with tempfile.TemporaryDirectory() as root:
        write_mat_files(Path(root, "raw"), map(as_in_the_tutorial, _first_graphs(dataset)))
        ours = MatGraphDataset(root, log=False, index_base=FIRST_NODE, edge_layout="2xE")
        loaders = {
            "per-file Dataset, DataLoader": DataLoader(PerFileGraphs(root), batch_size, True),
            "InMemoryDataset, DataLoader": DataLoader(InMemoryGraphs(root), batch_size, True),
            "MatGraphDataset, GraphLoader": GraphLoader(ours, batch_size, True),
        }
        times = best_seconds([partial(exhaust, loader) for loader in loaders.values()], EPOCHS)
    text = f"Loading {len(ours):,} graphs in shuffled batches of {batch_size}:\n\n"
    text += "| data set and loader | ms an epoch | speed |\n| --- | --- | --- |\n"
    for name, seconds in zip(loaders, times, strict=True):
        text += f"| {name} | {seconds * 1000:.1f} | {times[0] / seconds:.1f}× |\n"
    note(text)
    with atomic(report) as scratch:
        scratch.write_text(text, encoding="utf-8")


def best_seconds(jobs: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """Each job's best time. For InMemoryDataset that is a later epoch, with every graph cached.

    The jobs take turns, so that a busy spell of the machine does not fall on just one.
    """
    times = [[timeit.timeit(job, "gc.enable()", number=1) for job in jobs] for _ in range(rounds)]
    return [min(own) for own in zip(*times, strict=True)]


def exhaust(loader: Iterable[object]) -> None:
    for _ in loader:
        pass


def as_in_the_tutorial(graph: Data) -> Variables:
    """The one form that the tutorial's classes read."""
    pseudo = torch.zeros(graph.num_nodes, 3)
    if "pos" in graph:
        pseudo[:, 1:] = graph.pos[:, -2:]
    return {
        "feature": graph.x.numpy(),
        "edges": graph.edge_index.double().numpy() + FIRST_NODE,
        "pseudo": pseudo.numpy(),
        "label": graph.y.numpy(),
    }


def _first_graphs(dataset: MatGraphDataset) -> Iterator[Data]:
    values = 0
    for graph in dataset[:MAX_GRAPHS]:
        yield graph
        values += graph.x.numel() + graph.edge_index.numel()
        if values > MAX_VALUES:
            return
