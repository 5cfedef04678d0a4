"""The tutorial's lesson, as it reads for today's PyG.

A `Dataset` opens a file every time a graph is asked for. An `InMemoryDataset` reads them all
once, saves them joined into a few tensors, and from then on loads that one file. A subclass
writes four methods: `raw_file_names`, `processed_file_names`, `download` and `process`.

Both classes trust their files: 2×E edges, three columns of `pseudo`, nothing changed since
`process` ran. `MatGraphDataset` is for when that cannot be promised.
"""

from collections.abc import Callable
from pathlib import Path

import scipy.io
import torch
from torch_geometric.data import Data, Dataset, InMemoryDataset

from .mat.files import natural_key

FIRST_NODE = 1
"""MATLAB counts from 1. Left in, an edge to a graph's last node reaches into the next graph."""


def read_graph(path: str | Path) -> Data:
    content = scipy.io.loadmat(path)
    return Data(
        x=torch.tensor(content["feature"], dtype=torch.float32),
        edge_index=torch.tensor(content["edges"], dtype=torch.long) - FIRST_NODE,
        pos=torch.tensor(content["pseudo"], dtype=torch.float32)[:, 1:3],
        # A MATLAB number is a 1×1 matrix, which `int()` no longer accepts.
        y=torch.tensor([int(content["label"].item())]),
    )


def mat_names(folder: str) -> list[str]:
    # `glob` alone gives the disk's order, and so another split on every machine.
    return sorted((path.name for path in Path(folder).glob("*.mat")), key=natural_key)


class InMemoryGraphs(InMemoryDataset):
    def __init__(
        self,
        root: str,
        transform: Callable[[Data], Data] | None = None,
        pre_transform: Callable[[Data], Data] | None = None,
        pre_filter: Callable[[Data], bool] | None = None,
    ) -> None:
        # This calls `process` unless the processed files exist.
        super().__init__(root, transform, pre_transform, pre_filter, log=False)
        # `torch.load` refuses a pickled Data. `save` and `load` keep plain tensors instead.
        self.load(self.processed_paths[0])

    @property
    def raw_file_names(self) -> list[str]:
        return mat_names(self.raw_dir)

    @property
    def processed_file_names(self) -> list[str]:
        return ["data.pt"]

    def download(self) -> None:
        raise FileNotFoundError(f"put the .mat files in {self.raw_dir}")

    def process(self) -> None:
        graphs = [read_graph(path) for path in self.raw_paths]
        if self.pre_filter is not None:
            graphs = [graph for graph in graphs if self.pre_filter(graph)]
        if self.pre_transform is not None:
            graphs = [self.pre_transform(graph) for graph in graphs]
        self.save(graphs, self.processed_paths[0])


class PerFileGraphs(Dataset):
    """What the tutorial's author started from, and found slow."""

    def __init__(self, root: str, transform: Callable[[Data], Data] | None = None) -> None:
        super().__init__(root, transform)
        self.paths = [Path(self.raw_dir, name) for name in mat_names(self.raw_dir)]

    def len(self) -> int:
        return len(self.paths)

    def get(self, idx: int) -> Data:
        return read_graph(self.paths[idx])
