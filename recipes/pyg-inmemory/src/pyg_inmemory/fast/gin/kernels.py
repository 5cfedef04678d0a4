"""Loops over rows of nodes. Each does in one pass what takes torch several.

Rows are taken in runs that stay in the processor's cache. `turn` counts the runs that have been
taken, so several threads can make the same call, and the order of every sum stays the same.
"""

from pathlib import Path

import numba
import numpy as np
from llvmlite.binding import get_host_cpu_features

from pinbook_shared.compiling import cached_njit
from pinbook_shared.simd import as_floats, load, multiply_add, spread, store

from ..turns import take_turn

Array = np.ndarray
RUN_ROWS = 512
# Six rows of this many numbers fill most of the registers.
LANES = 64 if get_host_cpu_features().get("avx512f") else 16
_LANE_BYTES = 4 * LANES

_kernel = cached_njit(Path(__file__).parents[1], nogil=True, error_model="numpy")
_inner = numba.njit(error_model="numpy", no_cpython_wrapper=True, _nrt=False)


@_inner
def _multiply(left: Array, down: int, along: int, right: Array, out: Array) -> None:
    """`out[i] = sum(left[i * down + k * along] * right[k])`, so `left` may be transposed.

    BLAS takes twice as long for such narrow matrices, where it does not know the processor.
    """
    last, line = len(out) - 1, 4 * out.shape[1]
    for a in range(0, len(out), 6):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        e, f = min(a + 4, last), min(a + 5, last)
        for column in range(0, line, _LANE_BYTES):
            at_a = at_b = at_c = at_d = at_e = at_f = spread(np.float32(0), LANES)
            for k in range(len(right)):
                row, at = as_floats(load(right, k * line + column, _LANE_BYTES)), k * along
                at_a = multiply_add(left[np.uint64(a * down + at)], row, at_a)
                at_b = multiply_add(left[np.uint64(b * down + at)], row, at_b)
                at_c = multiply_add(left[np.uint64(c * down + at)], row, at_c)
                at_d = multiply_add(left[np.uint64(d * down + at)], row, at_d)
                at_e = multiply_add(left[np.uint64(e * down + at)], row, at_e)
                at_f = multiply_add(left[np.uint64(f * down + at)], row, at_f)
            store(out, a * line + column, at_a)
            store(out, b * line + column, at_b)
            store(out, c * line + column, at_c)
            store(out, d * line + column, at_d)
            store(out, e * line + column, at_e)
            store(out, f * line + column, at_f)


@_kernel
def on_a_line(memory: Array, rows: int, columns: int) -> Array:
    """A matrix that starts on a cache line, in `memory` with 16 numbers to spare."""
    start = -np.int64(memory.ctypes.data) // 4 % 16
    return memory[start : start + rows * columns].reshape(rows, columns)


@_kernel
def turned_sum(parts: Array, width: int) -> Array:
    """Each row of `parts` is a matrix of that width."""
    total = parts[0]
    for part in range(1, len(parts)):
        for at in range(len(total)):
            total[at] += parts[part, at]
    return _turned(total.reshape(-1, width))


@_kernel
def _turned(matrix: Array) -> Array:
    turned = on_a_line(np.empty(matrix.size + 16, np.float32), matrix.shape[1], len(matrix))
    for row in range(len(turned)):
        for column in range(len(matrix)):
            turned[row, column] = matrix[column, row]
    return turned


@_inner
def _next_run(turn: Array, count: int, rows: int) -> tuple[int, int, int]:
    """Its number, start and end. When none is left, the end is not past the start."""
    run = take_turn(turn)
    return run, run * rows, min((run + 1) * rows, count)


@_kernel
def add_rows(
    sums: Array, rows: Array, own: float, sources: Array, targets: Array, piece: int, turn: Array
) -> None:
    """Start from `own * rows`, or from 0, and add `rows[sources[i]]` to `sums[targets[i]]`."""
    _, first, end = _next_run(turn, len(sums), piece)
    while first < end:
        for row in range(first, end):
            for column in range(sums.shape[1]):
                sums[row, column] = np.float32(own) * rows[row, column] if own else np.float32(0)
        for at in range(len(sources)):
            source, target = np.uint64(sources[at]), np.uint64(targets[at])
            if source >= np.uint64(len(rows)) or target >= np.uint64(len(sums)):
                raise IndexError("an edge or a graph's number is out of range")
            if np.uint64(first) <= target < np.uint64(end):
                for column in range(sums.shape[1]):
                    sums[target, column] += rows[source, column]
        _, first, end = _next_run(turn, len(sums), piece)


@_kernel
def linear(
    inputs: Array, weight: Array, bias: Array, out: Array, moments: Array, turn: Array
) -> None:
    """With room for each run's `moments`, the bare products. Else, on through bias and ReLU."""
    flat, width, turned = inputs.reshape(-1), inputs.shape[1], _turned(weight)
    run, first, end = _next_run(turn, len(out), RUN_ROWS)
    while first < end:
        part = out[first:end]
        _multiply(flat[first * width :], width, 1, turned, part)
        for row in range(len(part)):
            if len(moments):
                for column in range(part.shape[1]):
                    value = np.float64(part[row, column])
                    moments[run, 0, column] += value
                    moments[run, 1, column] += value * value
            else:
                for column in range(part.shape[1]):
                    biased = part[row, column] + bias[column]
                    part[row, column] = np.float32(0) if biased < 0 else biased
        run, first, end = _next_run(turn, len(out), RUN_ROWS)


@_kernel
def statistics(
    moments: Array,
    count: int,
    bias: Array,
    running: tuple[Array, Array],
    momentum: float,
    eps: float,
) -> Array:
    """Each column's mean, and one over its deviation. It updates the running mean and variance."""
    found = np.empty((2, len(bias)), np.float32)
    for column in range(len(bias)):
        mean = square = 0.0
        for run in range(len(moments)):
            mean, square = (
                mean + moments[run, 0, column] / count,
                square + moments[run, 1, column] / count,
            )
        variance = abs(square - mean * mean)
        found[0, column], found[1, column] = mean, 1 / np.sqrt(variance + eps)
        running[0][column] += momentum * (mean + bias[column] - running[0][column])
        running[1][column] += momentum * (variance * count / (count - 1) - running[1][column])
    return found


@_kernel
def normalise(
    rows: Array, mean: Array, scale: Array, shift: Array, out: Array, turn: Array
) -> None:
    """ReLU of `(rows - mean) * scale + shift`. `rows` is left without its mean."""
    _, first, end = _next_run(turn, len(rows), RUN_ROWS)
    while first < end:
        for row in range(first, end):
            for column in range(rows.shape[1]):
                centred = rows[np.uint64(row), column] - mean[column]
                rows[np.uint64(row), column] = centred
                value = centred * scale[column] + shift[column]
                out[np.uint64(row), column] = np.float32(0) if value < 0 else value
        _, first, end = _next_run(turn, len(rows), RUN_ROWS)


@_kernel
def through_relu(
    gradient: Array, outputs: Array, centred: Array, out: Array, sums: Array, turn: Array
) -> None:
    """Takes `gradient` back, into `out`. Each run sums it, and its products with `centred`."""
    run, first, end = _next_run(turn, len(gradient), RUN_ROWS)
    while first < end:
        for row in range(np.uint64(first), np.uint64(end)):
            for column in range(gradient.shape[1]):
                value = gradient[row, column]
                out[row, column] = value if outputs[row, column] > 0 else np.float32(0)
            for column in range(gradient.shape[1]):
                sums[run, 0, column] += out[row, column]
                sums[run, 1, column] += out[row, column] * centred[row, column]
        run, first, end = _next_run(turn, len(gradient), RUN_ROWS)


@_kernel
def through_linear(
    gradient: Array,
    centred: Array,
    terms: Array,
    inputs: Array,
    weight: Array,
    of_inputs: Array,
    of_turned: Array,
    turn: Array,
) -> None:
    """First through the norm, if there are `terms`. `of_inputs` is empty if it is not wanted."""
    flat, width = inputs.reshape(-1), inputs.shape[1]
    run, first, end = _next_run(turn, len(gradient), RUN_ROWS)
    while first < end:
        for row in range(np.uint64(first), np.uint64(end if len(terms) else first)):
            for column in range(gradient.shape[1]):
                rest = centred[row, column] * terms[1, column] + terms[2, column]
                gradient[row, column] = gradient[row, column] * terms[0, column] + rest
        part = gradient[first:end]
        _multiply(flat[first * width :], 1, width, part, of_turned[run].reshape(width, -1))
        if len(of_inputs):
            _multiply(part.reshape(-1), part.shape[1], 1, weight, of_inputs[first:end])
        run, first, end = _next_run(turn, len(gradient), RUN_ROWS)
