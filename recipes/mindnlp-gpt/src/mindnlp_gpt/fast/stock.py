"""Tell whether a cell still computes what MindNLP 0.3.1 made it compute."""

import inspect
import zlib
from collections.abc import Callable
from functools import cache, wraps
from types import FunctionType
from typing import Any

import mindspore
import numpy as np
from mindnlp._legacy.nn import Matmul
from mindnlp.injection import CustomDropout, Dense, Embedding, LayerNorm
from mindnlp.transformers.activations import gelu_new
from mindnlp.transformers.models.gpt.modeling_gpt import (
    MLP,
    Attention,
    Block,
    GPTForSequenceClassification,
    GPTModel,
)
from mindnlp.transformers.ms_utils import Conv1D
from mindspore import nn

# For each class: a checksum of its methods' source, and the cells that they call.
KNOWN: dict[type, tuple[int, dict[str, type]]] = {
    GPTForSequenceClassification: (0x0781711D, {"transformer": GPTModel, "score": Dense}),
    GPTModel: (
        0x778BCC84,
        {"tokens_embed": Embedding, "positions_embed": Embedding, "drop": CustomDropout},
    ),
    Block: (0x0078080A, {"attn": Attention, "ln_1": LayerNorm, "mlp": MLP, "ln_2": LayerNorm}),
    Attention: (
        0xDE0234E6,
        {
            "c_attn": Conv1D,
            "c_proj": Conv1D,
            "attn_dropout": CustomDropout,
            "resid_dropout": CustomDropout,
        },
    ),
    MLP: (0x621D7CB6, {"c_fc": Conv1D, "c_proj": Conv1D, "dropout": CustomDropout}),
    Conv1D: (0x75F1DBF0, {"matmul": Matmul}),
    Matmul: (0xCD57B0C6, {}),
    LayerNorm: (0x69528D1C, {}),
    CustomDropout: (0x59C284BC, {}),
    Embedding: (0xDC2AABA8, {}),
    Dense: (0xD583164D, {}),
}
# MindSpore acts on these around a cell's `construct`.
HOOKS = (
    "_lazy_forward_pre_hook",
    "_lazy_forward_hook",
    "_lazy_backward_pre_hook",
    "_lazy_backward_hook",
    "has_bprop",
    "mixed_precision_type",
)
_STAND_INS: set[Callable[..., Any]] = set()


def stands_in_for(kind: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Marks a function that equals this class's `construct`, and gives it the same signature."""

    def mark(function: Callable[..., Any]) -> Callable[..., Any]:
        _STAND_INS.add(wraps(kind.construct)(function))
        return function

    return mark


def has_stand_in(cell: nn.Cell) -> bool:
    return getattr(cell.construct, "__func__", None) in _STAND_INS


def is_stock_classifier(model: nn.Cell, width: int) -> bool:
    """For texts of up to `width` tokens. Hooks on the model itself have run by then."""
    if not _constructs_as(model, GPTForSequenceClassification):
        return False
    blocks = list(model.transformer.h)
    return len(blocks) == model.config.n_layer and all(
        _has_no_hook(block) and is_stock_block(block, width) for block in blocks
    )


def is_stock_block(block: nn.Cell, width: int) -> bool:
    return (
        _constructs_as(block, Block)
        and block.mlp.act is gelu_new
        and block.attn.scale
        and np.array_equal(
            block.attn.bias.asnumpy()[0, 0, :width, :width], np.tri(width, dtype=bool)
        )
        and all(
            norm.elementwise_affine and norm.layer_norm.begin_norm_axis == -1
            for norm in (block.ln_1, block.ln_2)
        )
    )


def has_own_methods(cell: nn.Cell, kind: type) -> bool:
    """Neither a subclass, nor a patch to the class or the cell, nor an edit to MindNLP's files."""
    if not isinstance(cell, kind):
        return False
    names = _method_names(kind)
    replaced = vars(cell).keys() & names
    if replaced and not (replaced == {"construct"} and has_stand_in(cell)):
        return False
    methods = (getattr(getattr(type(cell), name), "__code__", None) for name in names)
    return checksum(*methods) == KNOWN[kind][0]


@cache
def checksum(*methods: Any) -> int | None:
    try:
        return zlib.crc32("".join(map(inspect.getsource, methods)).encode())
    except (OSError, TypeError):
        return None


def _constructs_as(cell: nn.Cell, kind: type) -> bool:
    if not has_own_methods(cell, kind):
        return False
    parts, weights = cell._cells, cell._params.values()
    return all(each is None or each.dtype == mindspore.float32 for each in weights) and all(
        name in parts and _constructs_as(parts[name], part) and _has_no_hook(parts[name])
        for name, part in KNOWN[kind][1].items()
    )


def _has_no_hook(cell: nn.Cell) -> bool:
    return type(cell).__call__ is nn.Cell.__call__ and not any(map(vars(cell).__getitem__, HOOKS))


@cache
def _method_names(kind: type) -> tuple[str, ...]:
    methods = (name for name, each in vars(kind).items() if isinstance(each, FunctionType))
    return tuple(name for name in methods if name != "__init__")
