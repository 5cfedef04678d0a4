"""A layer's forward and backward passes, as steps of torch's autograd."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..gathering import MAX_THREADS, Copies
from . import kernels
from .kernels import RUN_ROWS, Array

ROWS_FOR_A_THREAD = 8000
_NO_ROWS, _NO_MOMENTS = np.empty((0, 0), np.float32), np.empty((0, 0, 0))


def threads_for(rows: Tensor, most: int) -> int:
    return min(1 + len(rows) // ROWS_FOR_A_THREAD, most, MAX_THREADS)


def _call(kernel: Callable[..., None], threads: int, *arguments: Any) -> None:
    job = partial(kernel, *arguments, np.zeros(1, np.int64))
    if threads == 1:
        job()
    else:
        calls = Copies()
        calls.start(job, threads)
        calls.finish()


def _empty(rows: int, columns: int) -> Array:
    """From NumPy, which asks for huge pages."""
    return kernels.on_a_line(np.empty(rows * columns + 16, np.float32), rows, columns)


def _array(values: Tensor) -> Array:
    return np.ascontiguousarray(values.data.numpy())


def _sums(
    rows: Array, sources: Array, targets: Array, count: int, threads: int, own: float = 0.0
) -> Array:
    sums = _empty(count, rows.shape[1])
    # Each piece reads all the edges, so there is only one for each thread.
    _call(kernels.add_rows, threads, sums, rows, own, sources, targets, -(-count // threads))
    return sums


class Sums(torch.autograd.Function):
    """Row `sources[i]` is added to row `targets[i]` of the result, which has `count` rows."""

    @staticmethod
    def forward(
        context: Any, rows: Tensor, sources: Array, targets: Array, count: int, threads: int
    ) -> Tensor:
        context.way_back = targets, sources, len(rows), threads
        return torch.from_numpy(_sums(_array(rows), sources, targets, count, threads))

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return torch.from_numpy(_sums(_array(gradient), *context.way_back)), None, None, None, None


class _Block(NamedTuple):
    """What Linear, perhaps batch norm, and ReLU leave for the way back."""

    inputs: Array
    weight: Array
    outputs: Array
    centred: Array
    norm: tuple[Array, Array] | None
    """One over each column's deviation, and that times the norm's weight."""


def _forward(
    inputs: Array, threads: int, norm: Any, weight: Array, bias: Array, *affine: Array
) -> _Block:
    count, width = len(inputs), len(weight)
    products = _empty(count, width)
    moments = _NO_MOMENTS if norm is None else np.zeros((-(-count // RUN_ROWS), 2, width))
    _call(kernels.linear, threads, inputs, weight, bias, products, moments)
    if norm is None:
        return _Block(inputs, weight, products, products, None)
    norm.num_batches_tracked.numpy()[...] += 1
    running = norm.running_mean.numpy(), norm.running_var.numpy()
    mean, narrowing = kernels.statistics(moments, count, bias, running, norm.momentum, norm.eps)
    scale, outputs = affine[0] * narrowing, _empty(count, width)
    _call(kernels.normalise, threads, products, mean, scale, affine[1], outputs)
    return _Block(inputs, weight, outputs, products, (narrowing, scale))


def _backward(
    block: _Block, gradient: Array, threads: int, goes_on: bool
) -> tuple[Array, list[Array]]:
    """The gradient of its inputs, and those of its parameters."""
    (count, width), runs = gradient.shape, -(-len(gradient) // RUN_ROWS)
    sums = np.zeros((runs, 2, width), np.float32)
    passed = _empty(count, width)
    _call(kernels.through_relu, threads, gradient, block.outputs, block.centred, passed, sums)
    total, with_centred = sums.sum(0)
    terms, others = _NO_ROWS, [total]
    if block.norm:
        narrowing, scale = block.norm
        of_weight, share = with_centred * narrowing, scale / -count
        terms = np.array([scale, share * narrowing * of_weight, share * total])
        others = [np.zeros_like(total), of_weight, total]  # The norm takes Linear's bias away.
    of_inputs = _empty(*block.inputs.shape) if goes_on else _NO_ROWS
    of_turned = _empty(runs, block.weight.size)
    given = passed, block.centred, terms, block.inputs, block.weight
    _call(kernels.through_linear, threads, *given, of_inputs, of_turned)
    return of_inputs, [kernels.turned_sum(of_turned, width), *others]


class Layer(torch.autograd.Function):
    """The neighbours' sum plus `own` times the node, through one block for each of `norms`."""

    @staticmethod
    def forward(
        context: Any,
        nodes: Tensor,
        edges: Array,
        own: float,
        norms: Sequence[Any],
        threads: int,
        *parameters: Tensor,
    ) -> Tensor:
        rows = _sums(_array(nodes), edges[0], edges[1], len(nodes), threads, own)
        left, blocks = [_array(each) for each in parameters], []
        for norm in norms:
            taken = 2 if norm is None else 4
            blocks.append(_forward(rows, threads, norm, *left[:taken]))
            rows, left = blocks[-1].outputs, left[taken:]
        context.way_back = blocks, edges, own, threads
        outputs = torch.from_numpy(rows)
        context.save_for_backward(outputs, *parameters)
        return outputs

    @staticmethod
    @once_differentiable
    def backward(context: Any, of_outputs: Tensor) -> tuple[Tensor | None, ...]:
        _ = context.saved_tensors  # torch checks here that none was changed in place.
        blocks, edges, own, threads = context.way_back
        gradient = _array(of_outputs)
        found: list[Tensor] = []
        needs_nodes = context.needs_input_grad[0]
        for block in reversed(blocks):
            gradient, of_block = _backward(
                block, gradient, threads, needs_nodes or block is not blocks[0]
            )
            found = [*map(torch.from_numpy, of_block), *found]
        of_nodes = None
        if needs_nodes:
            of_nodes = torch.from_numpy(
                _sums(gradient, edges[1], edges[0], len(gradient), threads, own)
            )
        return of_nodes, None, None, None, None, *found
