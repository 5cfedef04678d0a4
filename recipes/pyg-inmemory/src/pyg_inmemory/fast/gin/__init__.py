"""Quicker training of PyG's GIN layers and sums on the CPU, with the same results up to rounding.

A layer is looked at on every call. One that differs in any way from what these kernels compute
runs as it is written, and so does all scoring.
"""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.modules import module
from torch_geometric.nn import BatchNorm, GINConv, SumAggregation

from .kernels import LANES
from .passes import Layer, Sums, threads_for

_STEPS = ("forward", "propagate", "message", "aggregate", "update")


def train_quickly(model: nn.Module, threads: int) -> None:
    for layer in model.modules():
        if type(layer) is GINConv and "forward" not in vars(layer):
            layer.forward = partial(_convolve, layer, threads)
        elif type(layer) is SumAggregation:
            layer.reduce = partial(_pool, layer, threads)


def _convolve(layer: GINConv, threads: int, x: Any, edge_index: Any, size: Any = None) -> Tensor:
    suits = size is None and _suit(layer, x, edge_index) and edge_index.shape[:-1] == (2,)
    if not (suits and _only_adds(layer) and _fit(blocks := _blocks(layer.nn), x)):
        return GINConv.forward(layer, x, edge_index, size)
    parameters = [p for block in blocks for part in block if part for p in (part.weight, part.bias)]
    norms = [norm for _, norm in blocks]
    edges, own = edge_index.contiguous().numpy(), 1 + layer.eps.item()
    return Layer.apply(x, edges, own, norms, threads_for(x, threads), *parameters)


def _pool(
    layer: SumAggregation,
    threads: int,
    x: Any,
    index: Any,
    ptr: Any,
    count: Any,
    *how: Any,
    **named: Any,
) -> Tensor:
    is_usual = ptr is None and type(count) is int and (*how, *named.values()) == (-2, "sum")
    if is_usual and _suit(layer, x, index) and index.shape == x.shape[:1]:
        return Sums.apply(
            x, np.arange(len(x)), index.contiguous().numpy(), count, threads_for(x, threads)
        )
    return SumAggregation.reduce(layer, x, index, ptr, count, *how, **named)


def _suit(layer: nn.Module, rows: Any, index: Any) -> bool:
    return (
        layer.training
        and not torch.is_autocast_enabled("cpu")
        and all(type(x) is Tensor and x.is_cpu and x.layout is torch.strided for x in (rows, index))
        and (rows.dim(), rows.dtype, index.dtype) == (2, torch.float32, torch.int64)
        and len(rows) > 1
    )


def _only_adds(layer: GINConv) -> bool:
    own = vars(layer)
    hooks = (x for name, x in own.items() if name.startswith(_MESSAGE_HOOKS))
    return (
        not (any(hooks) or layer.explain or layer.eps.requires_grad)
        and not any(step in own for step in _STEPS[1:])
        and all(getattr(GINConv, step).__module__.startswith("torch_geometric") for step in _STEPS)
        and _is_plain(layer.aggr_module, SumAggregation)
        and (layer.flow, layer.node_dim) == ("source_to_target", -2)
    )


_MESSAGE_HOOKS = ("_propagate_forward", "_message_", "_aggregate_forward")


def _blocks(network: Any) -> list[tuple[nn.Linear, nn.BatchNorm1d | None]]:
    """Empty unless the network is only Linear layers, each with perhaps a norm, and then ReLU."""
    if not _is_plain(network, nn.Sequential):
        return []
    parts = [part for part in network if not _is_plain(part, nn.Identity)][::-1]
    blocks = []
    while parts:
        linear = parts.pop()
        norm = parts.pop().module if parts and _is_plain(parts[-1], BatchNorm) else None
        is_dense = _is_plain(linear, nn.Linear) and linear.bias is not None
        if not (is_dense and parts and _is_plain(parts.pop(), nn.ReLU) and _is_usual(norm)):
            return []
        blocks.append((linear, norm))
    return blocks


def _fit(blocks: list[tuple[nn.Linear, Any]], nodes: Tensor) -> bool:
    """The kernels check no shape, and make rows in whole vectors."""
    width = nodes.size(1)
    if nodes.requires_grad and width % LANES:
        return False
    for linear, norm in blocks:
        (outputs, inputs), others = linear.weight.shape, [linear.bias]
        others += [norm.weight, norm.bias, norm.running_mean, norm.running_var] if norm else []
        is_sound = all(x.shape == (outputs,) and x.dtype is torch.float32 for x in others)
        if inputs != width or outputs % LANES or not is_sound:
            return False
        width = outputs
    return bool(blocks)


def _is_usual(norm: Any) -> bool:
    return norm is None or (
        _is_plain(norm, nn.BatchNorm1d)
        and norm.training
        and norm.track_running_stats
        and all(x is not None for x in (norm.weight, norm.bias, norm.momentum))
    )


def _is_plain(part: Any, kind: type[nn.Module]) -> bool:
    return type(part) is kind and not (
        "forward" in vars(part)
        or part._forward_hooks
        or part._forward_pre_hooks
        or part._backward_hooks
        or part._backward_pre_hooks
        or module._has_any_global_hook()
    )
