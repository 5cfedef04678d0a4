"""PyG's DataLoader, with another way from a list of indices to a batch."""

import copy
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import Subset
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.loader.dataloader import Collater

from .plan import BatchPlan
from .survey import UnsupportedError, require_plain_access


class GraphLoader(DataLoader):
    """Takes the arguments of PyG's DataLoader and gives its batches, in its order.

    Samplers, workers and pinning remain torch's own. Where the fast path cannot promise PyG's
    result, PyG makes the batch, and `fallback_reason` says why.
    """

    @property
    def fallback_reason(self) -> str | None:
        if not self._auto_collation or type(self.collate_fn) is not Collater:
            return "the loader does not batch with PyG's Collater"
        source = vars(self).get("_source")
        if source is None or source.collater is not self.collate_fn:
            source = self._source = _BatchSource(self.dataset, self.collate_fn)
        source.notice_edited_selections()
        plan = source.plan()
        return plan if isinstance(plan, str) else None

    def _get_iterator(self) -> Any:
        if self.fallback_reason:
            return super()._get_iterator()
        # The iterator fetches from the twin's data set, and `self.dataset` stays the caller's.
        twin = copy.copy(self)
        twin.__dict__.update(dataset=self._source, collate_fn=_unchanged)
        return DataLoader._get_iterator(twin)


def _unchanged(batch: Any) -> Any:
    return batch


class _BatchSource:
    """Stands in for the data set, and answers a list of indices with a finished batch."""

    __slots__ = ("_original", "_plan", "_selections", "_state", "collater")

    def __init__(self, dataset: Any, collater: Collater) -> None:
        self._original, self.collater = dataset, collater
        self._plan: BatchPlan | str = ""
        self._state: tuple[list[Any], list[Any]] = ([], [])
        self._selections: list[np.ndarray] = []

    def __getitems__(self, indices: Sequence[int]) -> Any:
        plan = self.plan()
        if isinstance(plan, BatchPlan) and len(indices):
            numbers = np.asarray(indices)
            if numbers.ndim == 1 and numbers.dtype.kind == "i":
                return plan.batch(numbers)
        return self.collater([self._original[index] for index in indices])

    def notice_edited_selections(self) -> None:
        """Code such as `subset.indices.remove(7)` shows only in the values. Call once an epoch."""
        dataset, selections = _unwrap(self._original)
        selections.append(getattr(dataset, "_indices", None))
        editable = [chosen for chosen in selections if not isinstance(chosen, range | None)]
        now = [np.asarray(chosen).copy() for chosen in editable]
        if len(now) != len(self._selections) or not all(map(np.array_equal, now, self._selections)):
            self._selections, self._state = now, ([], [])

    def plan(self) -> BatchPlan | str:
        """The plan for the data set as it is now, or the reason why there is none."""
        objects, versions = state = _state(self._original, self.collater)
        known_objects, known_versions = self._state
        if versions != known_versions or not all(map(operator.is_, objects, known_objects)):
            try:
                self._plan = _make_plan(self._original, self.collater)
            except UnsupportedError as reason:
                self._plan = str(reason)
            self._state = state
        return self._plan

    # A `worker_init_fn` reaches the data set through `get_worker_info().dataset`, which is this.

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__slots__:
            object.__setattr__(self, name, value)
        else:
            setattr(self._original, name, value)

    def __len__(self) -> int:
        return len(self._original)

    def __getitem__(self, index: Any) -> Any:
        return self._original[index]

    def __reduce__(self) -> tuple[type, tuple[Any, Collater]]:
        return _BatchSource, (self._original, self.collater)


def _unwrap(dataset: Any) -> tuple[Any, list[Any]]:
    """The data set inside torch's Subsets, as `random_split` makes them, and their indices."""
    selections = []
    while type(dataset) is Subset:
        selections.append(dataset.indices)
        dataset = dataset.dataset
    return dataset, selections


def _state(dataset: Any, collater: Collater) -> tuple[list[Any], list[Any]]:
    """All that a plan rests on: objects to compare by identity, and counts of in-place writes."""
    dataset, objects = _unwrap(dataset)
    held = getattr(dataset, "__dict__", {})
    objects += [collater.follow_batch, collater.exclude_keys]
    objects += map(held.get, ("transform", "_indices", "_data", "_data_list", "slices"))
    versions: list[Any] = []
    if isinstance(data := held.get("_data"), Data) and isinstance(held.get("slices"), dict):
        fields = data._store._mapping
        values = [*fields.values(), *held["slices"].values()]
        objects += values
        versions += fields
        versions += [v._version for v in values if type(v) is torch.Tensor and not v.is_inference()]
    return objects, [*versions, len(objects)]


def _make_plan(dataset: Any, collater: Collater) -> BatchPlan:
    dataset, selections = _unwrap(dataset)
    require_plain_access(dataset)
    graphs = np.arange(dataset.len())
    for selection in (dataset.indices(), *reversed(selections)):
        if not len(selection):
            raise UnsupportedError("the data set is empty")
        if isinstance(selection, range):
            selection = np.arange(selection.start, selection.stop, selection.step)
        graphs = graphs.take(np.asarray(selection))
    plan = BatchPlan(dataset, graphs, collater.follow_batch or (), collater.exclude_keys or ())
    plan.batch([0])  # Compile now, so that forked workers need not each do it.
    return plan
