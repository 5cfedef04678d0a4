"""Run the frozen layers once. Their output waits on disk, so memory does not limit the data."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from pinbook_shared.files import atomic

from .batches import Examples
from .model import Model, hidden_states


def above_frozen_layers(
    model: Model, examples: Examples, layers: int, file: Path, advance: Callable[[int], None]
) -> Examples:
    """The same texts, as hidden states. A resumed run finds the file, and computes nothing."""
    width = model.config.n_embd
    offsets = (examples.lengths.cumsum() - examples.lengths) * width * np.float32().itemsize
    if file.exists():
        advance(len(examples))
    else:
        model.set_train(False)
        file.parent.mkdir(parents=True, exist_ok=True)
        with atomic(file) as scratch, scratch.open("wb") as output:
            for rows in examples.by_length():
                states = hidden_states(model, *examples.batch(rows), 0, layers).asnumpy()
                for row, padded in zip(rows, states, strict=True):
                    output.seek(offsets[row])
                    output.write(padded[: examples.lengths[row]].tobytes())
                advance(len(rows))

    def read(row: int) -> np.ndarray:
        count = examples.lengths[row] * width
        return np.fromfile(file, np.float32, count, offset=offsets[row]).reshape(-1, width)

    return Examples(read, examples.lengths, examples.max_tokens, layers)
