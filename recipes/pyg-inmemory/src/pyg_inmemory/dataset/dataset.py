"""An InMemoryDataset over .mat files, whose memory is a mapped file."""

import copy
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from torch_geometric.data import Data, InMemoryDataset

from pinbook_shared.console import note
from pinbook_shared.files import cache_dir, naturally_sorted

from ..mat.files import RawFiles, combine, list_names
from ..mat.options import Layout, MatOptions
from .cache import build_store, find_store
from .collated import Collated
from .fingerprint import fingerprint
from .processing import Hook, process
from .reads import Reads, watched
from .store import Store

FORMAT = 3
"""Raise this when the same files and options would give another store."""


class MatGraphDataset(InMemoryDataset):
    """The graphs of `root/raw/*.mat`, in natural order. `root` may also be that folder, or a file.

    The processed form goes to `processed_dir`: by default `root/processed`, or the user's cache
    where `root` is read-only or has no `raw`. It is rebuilt whenever a raw file, an option,
    `pre_transform` or `pre_filter` has changed, and when it is damaged. `verify` reads it whole
    each time, to find a fault of the disk too. `options` are the fields of `MatOptions`.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        transform: Hook = None,
        pre_transform: Hook = None,
        pre_filter: Hook = None,
        log: bool = True,
        force_reload: bool = False,
        *,
        processed_dir: str | os.PathLike[str] | None = None,
        verify: bool = False,
        **options: Any,
    ) -> None:
        self.options = MatOptions(**options)
        self._verify = verify
        self._root = Path(root).expanduser().absolute()
        super().__init__(str(self._root), transform, pre_transform, pre_filter, log, force_reload)
        self._places = [Path(processed_dir).absolute()] if processed_dir else self._usual_places()
        self.open_processed(self._scan())

    @property
    def raw_dir(self) -> str:
        return str(self._source.parent if self._source.is_file() else self._source)

    @property
    def raw_file_names(self) -> list[str]:
        source = self._source if self._source.is_file() else Path(self.raw_dir)
        return naturally_sorted(list_names(source)) if source.exists() else []

    @property
    def processed_dir(self) -> str:
        return str(self._store.folder)

    @property
    def processed_file_names(self) -> list[str]:
        return list(self._store.manifest["sizes"])

    @property
    def index_base(self) -> int | None:
        """What the files count nodes from, or None if they hold no edge lists."""
        return self._store.manifest["index_base"]

    @property
    def edge_layout(self) -> Layout | None:
        """Which way round the files hold their edges, or None if they do not all agree."""
        return self._store.manifest["edge_layout"]

    @property
    def node_categories(self) -> list[Any]:
        """The node labels that the last columns of `x` stand for: a list, or one for each kind."""
        columns = self._store.manifest["node_categories"]
        return columns[0] if len(columns) == 1 else columns

    @property
    def label_names(self) -> list[str]:
        """Where the files' labels are text: the label that each value of `y` stands for."""
        return self._store.manifest["label_names"]

    @property
    def featureless(self) -> bool:
        """Whether the files have only edges, and `x` was filled with ones."""
        return self._store.manifest["featureless"]

    def origin(self, index: int) -> tuple[str, int | None]:
        """A graph's file, and its place there, counted from 1, if the file holds an array."""
        graph = self.indices()[index]
        return self._store.origin(vars(self).get("_copied_from", range(self.len()))[graph])

    def len(self) -> int:
        return len(next(iter(self.slices.values()))) - 1 if self.slices else super().len()

    def get(self, idx: int) -> Data:
        # PyG keeps every graph that it has handed out, which a set larger than memory cannot.
        if self.slices is None:
            return self._data.clone()
        graphs = Collated(self._data, self.slices, self._narrowed)
        return graphs.graph(idx if idx >= 0 else idx + self.len())

    def __getitems__(self, indices: Sequence[Any]) -> list[Any]:
        """torch's loaders ask for a whole batch with this."""
        is_changed = any(
            getattr(getattr(self, name), "__func__", None) is not getattr(MatGraphDataset, name)
            for name in ("get", "__getitem__")
        )
        places = self.indices()
        numbers = [places[x] if isinstance(x, int | np.integer) else -1 for x in indices]
        if is_changed or self.slices is None or min(numbers, default=-1) < 0:
            return [self[index] for index in indices]
        graphs = Collated(self._data, self.slices, self._narrowed).graphs(numbers)
        return graphs if self.transform is None else list(map(self.transform, graphs))

    def copy(self, idx: Any = None) -> "MatGraphDataset":
        chosen = self if idx is None else self.index_select(idx)
        origins = vars(self).get("_copied_from", range(self.len()))
        copied = super().copy(idx)
        copied._copied_from = [origins[graph] for graph in chosen.indices()]
        return copied

    @property
    def _narrowed(self) -> list[str]:
        return self._store.manifest["narrowed"]

    @property
    def _source(self) -> Path:
        raw = self._root / "raw"
        # Path.is_dir would raise for a root that the user may not enter, which the scan names.
        return raw if os.path.isdir(raw) or self.has_download else self._root  # noqa: PTH112

    def _scan(self) -> RawFiles:
        """A subclass may choose its folder or its files, as that of any PyG data set may."""
        if type(self) is MatGraphDataset:
            return RawFiles.scan(self._source)
        names = self.raw_file_names
        return RawFiles.scan(Path(self.raw_dir), [names] if isinstance(names, str) else names)

    def _usual_places(self) -> list[Path]:
        in_cache = cache_dir("derived", "pyg-inmemory", combine([os.fsencode(self._root)]))
        return [in_cache] if self._source == self._root else [self._root / "processed", in_cache]

    def _recipe(self) -> str:
        hooks = (self.pre_transform, self.pre_filter)
        return combine([f"{FORMAT} {self.options} {fingerprint(hooks)}".encode()])

    def open_processed(self, raw: RawFiles) -> None:
        """Map the store that was made from these files, making it first if there is none."""
        recipe, places = self._recipe(), self._places

        def existing() -> Store | None:
            return None if self.force_reload else find_store(places, raw, recipe, self._verify)

        def write(folder: Path) -> dict[str, Any]:
            if self.log:
                note(f"Processing {self._source}")
            reads: Reads = {}
            transform, keep = watched(self.pre_transform, reads), watched(self.pre_filter, reads)
            written = process(raw, self.options, transform, keep, folder)
            # A transform that counts or caches has changed itself by now, and is still the same.
            return {**written, "recipes": [recipe, self._recipe()], "reads": reads}

        self._store = existing() or build_store(places, raw, write, existing)
        self.data, self.slices = copy.copy(self._store.graphs.data), dict(self._store.graphs.slices)

    def __copy__(self) -> "MatGraphDataset":
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        """Send a worker the store's path in place of the arrays that are still as stored."""
        stored = self._store.graphs
        data, slices = copy.copy(self._data), copy.copy(self.slices)
        for mine, original in ((data, stored.data), (slices, stored.slices)):
            for key, value in original.items():
                if key in (mine or ()) and mine[key] is value and self._store.holds(value):
                    mine[key] = ...
        return {**vars(self), "_data": data, "slices": slices}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        stored = self._store.graphs
        for mine, original in ((self._data, stored.data), (self.slices or {}, stored.slices)):
            for key in [key for key, value in mine.items() if value is ...]:
                mine[key] = original[key]
