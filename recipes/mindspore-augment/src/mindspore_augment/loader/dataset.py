"""The batches as a MindSpore dataset, with each pass over it a new epoch."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from mindspore.dataset import GeneratorDataset

from pinbook_shared.errors import InputError, RunFailed

from .batches import Batches


class _Epochs:
    """Hands out epochs when an iterator is made.

    Counting passes instead would depend on timing: MindSpore starts the next one before it
    knows that it is wanted. It also copies a dataset for each iterator, all but its source,
    which is why this state lives here.
    """

    def __init__(self, batches: Batches) -> None:
        self.batches = batches
        self.next_epoch = self.series = 0
        self.failure: Exception | None = None

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[Any]:
        return self.batches.epoch(self.next_epoch, self.series)

    def reserve(self, count: int) -> "_Passes":
        self.batches.crew()  # Forked here, and not in MindSpore's thread while this one computes.
        passes = _Passes(self, self.next_epoch, self.series)
        if count >= 0:
            self.next_epoch += count
        else:
            # This iterator may use any number of epochs, so later ones get their own series.
            self.series += 1
        return passes


class _Passes:
    """One iterator's source."""

    def __init__(self, epochs: _Epochs, first: int, series: int) -> None:
        self._epochs, self._next, self._series = epochs, first, series

    def __iter__(self) -> Iterator[Any]:
        self._next += 1
        try:
            yield from self._epochs.batches.epoch(self._next - 1, self._series)
        except (InputError, RunFailed) as error:
            self._epochs.failure = type(error)(*error.args)
            raise


class _ClearErrors:
    """An iterator that raises our own errors, which MindSpore buries in a page of its own text."""

    def __init__(self, iterator: Any, epochs: _Epochs) -> None:
        self._iterator, self._epochs = iterator, epochs

    def __getattr__(self, name: str) -> Any:
        return getattr(self._iterator, name)

    def __deepcopy__(self, memo: Any) -> "_ClearErrors":
        return self

    def __iter__(self) -> "_ClearErrors":
        return self

    def __next__(self) -> Any:
        try:
            return next(self._iterator)
        except RuntimeError:
            failure, self._epochs.failure = self._epochs.failure, None
            if failure:
                raise failure from None
            raise


class ImageLoader(GeneratorDataset):
    source: Any

    def __init__(self, batches: Batches) -> None:
        # The workers are ours: MindSpore's would copy each batch.
        columns = ["image", "label"]
        super().__init__(_Epochs(batches), columns, shuffle=False, python_multiprocessing=False)
        self.dataset_size = len(batches)
        self._epochs_wanted = -1

    @property
    def batches(self) -> Batches:
        """The same epochs as NumPy arrays. Reading them uses up none of this dataset's."""
        return self.source.batches

    @property
    def classes(self) -> list[str]:
        """The class names, in the order of their labels."""
        return list(self.batches.images.classes)

    def set_epoch(self, epoch: int) -> None:
        """Start the next iterator at `epoch`, counted from 0, as when resuming a run."""
        self.source.next_epoch, self.source.series = epoch, 0

    def get_batch_size(self) -> int:
        return self.batches.options.batch_size * self.batches.pipeline.splits

    def num_classes(self) -> int:
        return self.batches.options.num_classes

    def get_class_indexing(self) -> dict[str, int]:
        return {name: label for label, name in enumerate(self.classes)}

    def create_tuple_iterator(
        self, columns: Any = None, num_epochs: int = -1, *args: Any, **kwargs: Any
    ) -> Any:
        create = partial(super().create_tuple_iterator, columns, num_epochs, *args, **kwargs)
        return self._iterate(create, num_epochs)

    def create_dict_iterator(self, num_epochs: int = -1, *args: Any, **kwargs: Any) -> Any:
        create = partial(super().create_dict_iterator, num_epochs, *args, **kwargs)
        return self._iterate(create, num_epochs)

    def _iterate(self, create: Callable[[], Any], num_epochs: int) -> _ClearErrors:
        self._epochs_wanted = num_epochs
        try:
            return _ClearErrors(create(), self.source)
        finally:
            self._epochs_wanted = -1

    def pre_parse(self, getter_mode: bool) -> None:
        """MindSpore calls this on an iterator's own copy. Asking for shapes uses up no epoch."""
        super().pre_parse(getter_mode)
        self.source = self.source.reserve(0 if getter_mode else self._epochs_wanted)
