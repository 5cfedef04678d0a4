"""Let the kernels stand in for a MindNLP GPT's blocks, and for its whole classifier."""

import inspect
from collections.abc import Sequence
from types import MethodType
from typing import Any

import mindspore
import numpy as np
from mindnlp.transformers.modeling_outputs import SequenceClassifierOutput
from mindnlp.transformers.models.gpt.modeling_gpt import Block, GPTForSequenceClassification
from mindspore import Tensor, nn, ops

from .machine import make_room_for_kernels
from .operators import AddAndNorm, CausalAttention, Dropout, Dropping, Gelu, Linear, Pack, Unpack
from .stock import has_own_methods, is_stock_block, is_stock_classifier, stands_in_for

_CLASSIFIER_TAKES = inspect.signature(GPTForSequenceClassification.construct)
_random = np.random.default_rng()


def accelerate(model: Any) -> Any:
    """Make a MindNLP GPT fast on a CPU, in place, and return it. On other devices it stays."""
    if mindspore.get_context("device_target") != "CPU":
        return model
    make_room_for_kernels()
    stand_ins = {Block: fast_block, GPTForSequenceClassification: fast_classifier}
    for _, cell in model.cells_and_names():
        for kind, stand_in in stand_ins.items():
            if has_own_methods(cell, kind):
                cell.construct = MethodType(stand_in, cell)
    _seed_kernels(mindspore.get_seed())
    return model


def seed_dropout(seed: Sequence[int]) -> None:
    """Both the kernels' masks and MindSpore's own."""
    _seed_kernels(seed)
    mindspore.set_seed(int(np.random.default_rng(seed).integers(1, 2**31)))


def _seed_kernels(seed: Sequence[int] | int | None) -> None:
    _random.bit_generator.state = np.random.PCG64(seed).state


@stands_in_for(Block)
def fast_block(
    block: Block,
    x: Tensor,
    attention_mask: Tensor | None = None,
    head_mask: Tensor | None = None,
    output_attentions: bool = False,
) -> list[Tensor]:
    """The padding is computed too, since whoever calls a block may read it."""
    lengths = _unmasked_lengths(x, attention_mask)
    plain = head_mask is not None or output_attentions or x.dtype != mindspore.float32
    if plain or lengths is None or not is_stock_block(block, x.shape[1]):
        return type(block).construct(block, x, attention_mask, head_mask, output_attentions)
    every = np.ones(x.shape[:2], bool)
    tokens = transform(block, Pack.apply(x, every), every.sum(axis=1).cumsum(), lengths)
    return [Unpack.apply(tokens, every)]


@stands_in_for(GPTForSequenceClassification)
def fast_classifier(model: Any, *arguments: Any, **options: Any) -> Any:
    """It skips what the logits do not depend on: padding, and most of the top block."""
    given = _CLASSIFIER_TAKES.bind(model, *arguments, **options).arguments
    given = {name: each for name, each in given.items() if each is not None and name != "self"}
    ids, mask, labels = (
        given.pop(name, None) for name in ("input_ids", "attention_mask", "labels")
    )
    lengths = None if given or not _gives_only_logits(model, labels) else _lengths(model, ids, mask)
    if lengths is None or not is_stock_classifier(model, ids.shape[1]):
        return type(model).construct(model, *arguments, **options)

    gpt, stored = model.transformer, vars(model).get("stored_states")
    found = stored.find(ids.asnumpy(), lengths) if stored else None
    tokens, first = (embed(gpt, ids, lengths), 0) if found is None else (found, stored.layers)
    *lower, top = list(gpt.h)[first:]
    for block in lower:
        tokens = transform(block, tokens, lengths.cumsum(), lengths)
    logits = model.score(transform(top, tokens, lengths.cumsum(), lengths, last_only=True))
    loss = None if labels is None else ops.cross_entropy(logits, labels.view(-1))
    return SequenceClassifierOutput(loss=loss, logits=logits)


def embed(gpt: nn.Cell, ids: Tensor, lengths: np.ndarray) -> Tensor:
    """What the first block gets: the real tokens of all texts, one in each row."""
    hidden = gpt.tokens_embed(ids) + gpt.positions_embed(gpt.position_ids[: ids.shape[1]])
    if gpt.drop.training:
        hidden = Dropout.apply(hidden, _draw(gpt.drop))
    return Pack.apply(hidden, np.arange(ids.shape[1]) < lengths[:, None])


def transform(
    block: Block, tokens: Tensor, ends: np.ndarray, lengths: np.ndarray, last_only: bool = False
) -> Tensor:
    """One block, on texts that end at the rows `ends`. Only `lengths` of each are attended to."""
    attn, mlp = block.attn, block.mlp
    layout = ends, lengths, attn.n_head, last_only
    mixed = CausalAttention.apply(_linear(attn.c_attn, tokens), layout, _draw(attn.attn_dropout))
    if last_only:
        tokens = Pack.apply(tokens, np.isin(np.arange(ends[-1]), ends - 1))
    tokens = _add_and_norm(block.ln_1, tokens, _linear(attn.c_proj, mixed), attn.resid_dropout)
    update = _linear(mlp.c_proj, Gelu.apply(_linear(mlp.c_fc, tokens)))
    return _add_and_norm(block.ln_2, tokens, update, mlp.dropout)


def _linear(layer: nn.Cell, x: Tensor) -> Tensor:
    return Linear.apply(x, layer.weight, layer.bias)


def _add_and_norm(norm: nn.Cell, x: Tensor, update: Tensor, dropout: nn.Cell) -> Tensor:
    epsilon = norm.layer_norm.epsilon
    return AddAndNorm.apply(x, update, norm.weight, norm.bias, epsilon, _draw(dropout))


def _draw(dropout: nn.Cell) -> Dropping:
    return (float(dropout.p), int(_random.integers(2**32))) if dropout.training else (0.0, 0)


def _gives_only_logits(model: Any, labels: Tensor | None) -> bool:
    """And with labels, their cross-entropy."""
    config = model.config
    if config.output_attentions or config.output_hidden_states or not config.use_return_dict:
        return False
    return labels is None or (
        config.problem_type in (None, "single_label_classification")
        and labels.dtype in (mindspore.int32, mindspore.int64)
        and model.num_labels > 1
    )


def _lengths(model: Any, ids: Tensor | None, mask: Tensor | None) -> np.ndarray | None:
    """Those of the texts, if the ids and the mask agree that all padding is on the right."""
    if ids is None or mask is None or ids.ndim != 2 or model.config.pad_token_id is None:
        return None
    real = ids.asnumpy() != model.config.pad_token_id
    return _leading(real) if np.array_equal(real, mask.asnumpy()) else None


def _unmasked_lengths(x: Tensor, additive_mask: Tensor | None) -> np.ndarray | None:
    if additive_mask is None:
        return np.full(len(x), x.shape[1])
    if additive_mask.shape != (len(x), 1, 1, x.shape[1]):
        return None
    added = additive_mask.asnumpy()[:, 0, 0]
    return _leading(added == 0) if (added[added != 0] < -1e9).all() else None


def _leading(real: np.ndarray) -> np.ndarray | None:
    """How many tokens of each text are real, if there are some, and they all come first."""
    return real.sum(axis=1) if real[:, 0].all() and (real[:, 1:] <= real[:, :-1]).all() else None
