"""A small GPT as MindNLP makes it, to hold the stand-ins against."""

import mindspore
import numpy as np
from mindnlp.transformers import GPTConfig, GPTForSequenceClassification
from mindspore import Tensor, ops

from mindnlp_gpt.fast import make_room_for_kernels

random = np.random.default_rng(0)


def stock_model(kind=GPTForSequenceClassification, **changes):
    make_room_for_kernels()
    mindspore.set_seed(0)
    shape = {"vocab_size": 50, "n_embd": 24, "n_head": 3, "n_layer": 2, "pad_token_id": 0}
    model, draw = (
        kind(GPTConfig(**(shape | changes), initializer_range=0.3)),
        np.random.default_rng(1),
    )
    for weight in model.trainable_params():
        if weight.ndim == 1:  # Ones and zeros would hide a mistake.
            ops.assign(weight, Tensor(draw.uniform(0.5, 1.5, weight.shape), mindspore.float32))
    return model.set_train(False)


def batch(lengths):
    mask = (np.arange(max(lengths)) < np.array(lengths)[:, None]).astype(np.int32)
    return Tensor(random.integers(1, 50, mask.shape, dtype=np.int32) * mask), Tensor(mask)


def with_gradients(model, logits_of):
    def loss():
        logits = logits_of()
        return ops.sin(logits).sum(), logits

    differentiate = mindspore.value_and_grad(loss, None, model.trainable_params(), has_aux=True)
    (_, logits), gradients = differentiate()
    return [each.asnumpy().copy() for each in (logits, *gradients)]


def largest_error(found, expected):
    """In any array, as a share of that array's largest value."""
    pairs = zip(found, expected, strict=True)
    return max(np.abs(a - b).max() / max(np.abs(b).max(), 1e-6) for a, b in pairs)
