"""The loops that fill a batch."""

from pathlib import Path

import numpy as np
import torch

from pinbook_shared.compiling import cached_njit

from .streaming import LINE_BYTES, finish_streaming, stream_line
from .turns import take_turn

_compiled = cached_njit(Path(__file__).parent, nogil=True)

TURNS = 32
"""The pieces of a copy: enough for threads to end together, and too few for them to queue."""


@_compiled
def _next_graphs(turn: np.ndarray, count: int) -> range:
    size = -(-count // TURNS)
    first = take_turn(turn) * size
    return range(first, min(first + size, count))


@_compiled
def copy_runs(
    out: np.ndarray,
    source: np.ndarray,
    width: int,
    starts: np.ndarray,
    bounds: np.ndarray,
    shifts: np.ndarray,
    turn: np.ndarray,
) -> None:
    """In each row, copy the graphs from `starts` to `bounds`, adding their shift.

    Positions count items of `width` numbers. `shifts` has one row, or one for each row of `out`.
    `turn` counts the pieces that have been taken, so several threads can make the same call.
    """
    for _ in range(TURNS):
        for graph in _next_graphs(turn, len(starts)):
            begin, end = bounds[graph] * width, bounds[graph + 1] * width
            start = starts[graph] * width
            for row in range(len(out)):
                shift = shifts[row if len(shifts) > 1 else 0, graph]
                # On slices that start at 0, the compiler can use vector instructions.
                target, run = out[row, begin:end], source[row, start : start + end - begin]
                for at in range(len(target)):
                    target[at] = run[at] + shift


@_compiled
def stream_runs(
    out: np.ndarray,
    source: np.ndarray,
    width: int,
    starts: np.ndarray,
    bounds: np.ndarray,
    shifts: np.ndarray,
    turn: np.ndarray,
) -> None:
    """`copy_runs` for a large batch, from a contiguous source."""
    lanes = LINE_BYTES // out.itemsize
    for _ in range(TURNS):
        for graph in _next_graphs(turn, len(starts)):
            begin, end = bounds[graph] * width, bounds[graph + 1] * width
            start = starts[graph] * width
            for row in range(len(out)):
                shift = shifts[row if len(shifts) > 1 else 0, graph]
                target, run = out[row, begin:end], source[row, start : start + end - begin]
                to_next_line = int(-np.int64(target.ctypes.data) % LINE_BYTES)
                head = min(to_next_line // out.itemsize, len(target))
                tail = len(target) - (len(target) - head) % lanes
                for at in range(head):
                    target[at] = run[at] + shift
                for at in range(head, tail, lanes):
                    stream_line(target, run, at, shift)
                for at in range(tail, len(target)):
                    target[at] = run[at] + shift
    finish_streaming()


@_compiled
def copy_pairs(
    out: np.ndarray,
    pairs: np.ndarray,
    width: int,
    starts: np.ndarray,
    bounds: np.ndarray,
    shifts: np.ndarray,
    turn: np.ndarray,
) -> None:
    """`copy_runs` for two rows that are stored interleaved, as a store has its edges."""
    for _ in range(TURNS):
        for graph in _next_graphs(turn, len(starts)):
            begin, end, start = bounds[graph], bounds[graph + 1], starts[graph]
            sources, targets = out[0, begin:end], out[1, begin:end]
            run = pairs[2 * start : 2 * (start + end - begin)]
            source_shift, target_shift = shifts[0, graph], shifts[-1, graph]
            for at in range(len(sources)):
                sources[at] = run[2 * at] + source_shift
                targets[at] = run[2 * at + 1] + target_shift


@_compiled
def fill_runs(out: np.ndarray, bounds: np.ndarray) -> None:
    """Write each graph's number over its run."""
    for graph in range(len(bounds) - 1):
        out[bounds[graph] : bounds[graph + 1]] = graph


def graph_numbers(bounds: np.ndarray) -> torch.Tensor:
    out = np.empty(bounds[-1], np.int64)
    fill_runs(out, bounds)
    return torch.from_numpy(out)
