"""PyG's DataLoader, with another way from a list of indices to a batch."""

import copy
import operator
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import Subset
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.loader.dataloader import Collater

from pinbook_shared.errors import InputError

from .joining import join
from .plan import BatchPlan
from .survey import UnsupportedError, require_plain_access
from .transfer import transferred

RESIDENT_SHARE = 0.25
"""Of a card's free memory. The rest is left to the model."""


class _Home(NamedTuple):
    """Where a loader would keep its graphs."""

    device: torch.device
    only_if_they_fit: bool

    def takes(self, plan: BatchPlan) -> bool:
        if not self.only_if_they_fit:
            return True
        free, _ = torch.get_device_module(self.device).mem_get_info(self.device)
        return plan.resident_bytes() <= RESIDENT_SHARE * free


class GraphLoader(DataLoader):
    """Takes the arguments of PyG's DataLoader and gives its batches, in its order.

    Samplers, workers and pinning remain torch's own. Where the fast path cannot promise PyG's
    result, the graphs are fetched one by one, and `fallback_reason` says why.

    With `device`, the batches arrive there. `resident` says whether the graphs are kept there and
    batched there too; by default they are on a GPU that has room, unless there are workers.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = False,
        follow_batch: list[str] | None = None,
        exclude_keys: list[str] | None = None,
        *,
        device: torch.device | str | None = None,
        resident: bool | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(dataset, batch_size, shuffle, follow_batch, exclude_keys, **kwargs)
        self.device = None if device is None else torch.device(device)
        self.resident = resident
        if resident and (self.device is None or self.num_workers):
            raise InputError("resident=True needs a device, and num_workers=0")

    def __iter__(self) -> Any:
        batches = super().__iter__()
        if self.device is None or self.device.type == "cpu":
            return batches
        return transferred(batches, self.device)

    @property
    def is_resident(self) -> bool:
        """Whether the graphs are on `device`. Asking puts them there, as a first batch would."""
        plan = self._plan()
        return isinstance(plan, BatchPlan) and plan.resident is not None

    @property
    def fallback_reason(self) -> str | None:
        plan = self._plan()
        return plan if isinstance(plan, str) else None

    def _batches_as_pyg_does(self) -> bool:
        return self._auto_collation and type(self.collate_fn) is Collater

    def _plan(self) -> BatchPlan | str:
        if not self._batches_as_pyg_does():
            return "the loader does not batch with PyG's Collater"
        source, home = vars(self).get("_source"), self._home()
        if source is None or source.collater is not self.collate_fn or source.home != home:
            source = self._source = _BatchSource(self.dataset, self.collate_fn, home)
        source.notice_edited_selections()
        return source.plan()

    def _home(self) -> _Home | None:
        # A worker process cannot use its parent's card.
        if self.device is None or self.num_workers:
            return None
        wanted = self.device.type == "cuda" if self.resident is None else self.resident
        return _Home(self.device, only_if_they_fit=self.resident is None) if wanted else None

    def _get_iterator(self) -> Any:
        plan = self._plan()
        if not self._batches_as_pyg_does():
            return super()._get_iterator()
        # The iterator fetches from the twin's data set, and `self.dataset` stays the caller's.
        twin = copy.copy(self)
        if isinstance(plan, str):
            twin.collate_fn = partial(join, self.collate_fn)
        else:
            twin.__dict__.update(dataset=self._source, collate_fn=_unchanged)
            twin.pin_memory = self.pin_memory and plan.resident is None
        return DataLoader._get_iterator(twin)


def _unchanged(batch: Any) -> Any:
    return batch


class _BatchSource:
    """Stands in for the data set, and answers a list of indices with a finished batch."""

    __slots__ = ("_original", "_plan", "_selections", "_state", "collater", "home")

    def __init__(self, dataset: Any, collater: Collater, home: _Home | None = None) -> None:
        self._original, self.collater, self.home = dataset, collater, home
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
            self._plan = ""  # The old graphs leave the card before the new ones come.
            self._state = ([], [])
            try:
                self._plan = _make_plan(self._original, self.collater, self.home)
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
        tensors = [value for value in values if type(value) is torch.Tensor]
        versions += [tensor._version for tensor in tensors if not tensor.is_inference()]
        versions += [tensor.data_ptr() for tensor in tensors if tensor.layout is torch.strided]
    return objects, [*versions, len(objects)]


def _make_plan(dataset: Any, collater: Collater, home: _Home | None) -> BatchPlan:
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
    if home and home.takes(plan):
        plan.keep_on(home.device)
    else:
        plan.batch([0])  # Compile now, so that forked workers need not each do it.
    return plan
