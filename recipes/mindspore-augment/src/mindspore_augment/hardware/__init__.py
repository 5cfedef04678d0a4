"""What this recipe needs on cards, beside the helpers in `pinbook_shared.on_mindspore`."""

from collections import deque
from collections.abc import Callable, Iterator

import numpy as np
from mindspore import Tensor

from pinbook_shared.feeding import filled, one_behind
from pinbook_shared.on_mindspore import device

from ..loader.dataset import ImageLoader


def each_answer(
    answer: Callable[[Tensor], Tensor], loader: ImageLoader
) -> Iterator[tuple[np.ndarray, int]]:
    """Each image's row of `answer(batch)`, with its label. A card works one batch ahead."""
    # Where a new shape means a new compilation, the last batch is filled up.
    size = min(loader.get_batch_size(), len(loader.batches.images)) if device.fixed_shapes() else 0
    waiting: deque[list[int]] = deque()

    def inputs() -> Iterator[list[Tensor]]:
        for images, labels in loader:
            waiting.append(labels.asnumpy().tolist())
            yield [images if len(images) >= size else Tensor(filled(images.asnumpy(), size))]

    for rows in one_behind(answer(images) for (images,) in device.on_device(inputs())):
        labels = waiting.popleft()
        yield from zip(rows.asnumpy()[: len(labels)], labels, strict=True)
