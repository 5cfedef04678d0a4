import mindspore
import numpy as np
import pytest
from mindnlp.transformers import GPTConfig, GPTForSequenceClassification
from mindspore import Tensor, ops

from mindnlp_gpt import accelerate
from mindnlp_gpt.fast import machine
from mindnlp_gpt.fast.cells import FastBlock, make_room_for_kernels, seed_dropout
from mindnlp_gpt.fast.operators import CausalAttention, Dropout, Gelu, product
from mindnlp_gpt.model import classify, freeze, hidden_states

random = np.random.default_rng(0)


def stock_model(**changes):
    make_room_for_kernels()
    mindspore.set_seed(0)
    shape = {"vocab_size": 50, "n_embd": 24, "n_head": 3, "n_layer": 2, "pad_token_id": 0}
    model = GPTForSequenceClassification(GPTConfig(**(shape | changes), initializer_range=0.3))
    for weight in model.trainable_params():
        if weight.ndim == 1:  # Ones and zeros would hide a mistake.
            ops.assign(weight, Tensor(random.uniform(0.5, 1.5, weight.shape), mindspore.float32))
    return model.set_train(False)


def batch(lengths):
    mask = (np.arange(max(lengths)) < np.array(lengths)[:, None]).astype(np.int32)
    return random.integers(1, 50, mask.shape, dtype=np.int32) * mask, mask


def with_gradients(model, logits_of):
    def loss():
        logits = logits_of()
        return ops.sin(logits).sum(), logits

    differentiate = mindspore.value_and_grad(loss, None, model.trainable_params(), has_aux=True)
    (_, logits), gradients = differentiate()
    return [each.asnumpy().copy() for each in (logits, *gradients)]


# No batch is one token wide: if the first is, MindSpore 2.10 gets the later gradients of MindNLP's
# own attention wrong. With <bos> and <eos>, the recipe's are at least two.
@pytest.mark.parametrize("cores", [1, 5])
@pytest.mark.parametrize("lengths", [[2], [3, 64, 65, 1], [512, 130]])
def test_logits_and_gradients_equal_mindnlps_own(lengths, cores, monkeypatch):
    monkeypatch.setattr(machine, "usable_cores", lambda: cores)
    monkeypatch.setattr(machine, "_WORTH_A_THREAD", 1)
    model, (ids, mask) = stock_model(), batch(lengths)
    ways = [
        lambda: model(Tensor(ids), attention_mask=Tensor(mask)).logits,
        lambda: classify(model, ids, mask),
    ]
    expected, on_other_devices = (with_gradients(model, way) for way in ways)
    names = list(model.parameters_dict())

    accelerate(model)

    assert all(isinstance(block, FastBlock) for block in model.transformer.h)
    assert list(model.parameters_dict()) == names
    found = [on_other_devices, *(with_gradients(model, way) for way in ways)]
    errors = [
        max(np.abs(a - b).max() / np.abs(b).max() for a, b in zip(each, expected, strict=True))
        for each in found
    ]
    assert errors == pytest.approx([0, 0, 0], abs=1e-4)


def test_gradients_above_frozen_layers_equal_mindnlps_own():
    model, (ids, mask) = stock_model(n_layer=3), batch([3, 64, 65])
    _, *whole = with_gradients(
        model, lambda: model(Tensor(ids), attention_mask=Tensor(mask)).logits
    )
    expected = dict(zip([each.name for each in model.trainable_params()], whole, strict=True))

    freeze(accelerate(model), 1)
    stored = hidden_states(model, ids, mask, 0, 1).asnumpy()
    _, *found = with_gradients(model, lambda: classify(model, stored, mask, first_layer=1))

    assert 0 < len(found) < len(whole)
    for weight, gradient in zip(model.trainable_params(), found, strict=True):
        reference = expected[weight.name]
        assert np.abs(gradient - reference).max() < 1e-4 * np.abs(reference).max()


def test_gradients_use_the_dropout_masks_of_the_forward_pass():
    model = accelerate(stock_model(attn_pdrop=0.3, resid_pdrop=0.3)).set_train(True)
    ids, mask = batch([70, 9])

    def logits():
        seed_dropout(model, 1)
        return classify(model, ids, mask)

    _, *gradients = with_gradients(model, logits)
    for weight, gradient in zip(model.trainable_params(), gradients, strict=True):
        start, size, ends = weight.asnumpy().copy(), np.linalg.norm(gradient), []
        for step in (3e-3, -3e-3, 0):
            ops.assign(weight, Tensor(start + np.float32(step / size) * gradient))
            ends.append(np.sin(logits().asnumpy()).sum())
        assert (ends[0] - ends[1]) / 6e-3 == pytest.approx(size, rel=0.02, abs=1e-3)


def test_dropout_acts_only_in_training_and_follows_its_seed():
    model, (ids, mask) = accelerate(stock_model()), batch([20])

    def logits(training, seed):
        seed_dropout(model.set_train(training), seed)
        return classify(model, ids, mask).asnumpy().tolist()

    assert logits(False, 1) == logits(False, 2) != logits(True, 1)
    assert logits(True, 1) == logits(True, 1) != logits(True, 2)


def test_dropout_masks_have_their_rate_and_no_pattern():
    ones = Tensor(np.ones((500, 400), np.float32))
    one, other = (Dropout.apply(ones, (0.1, seed)).asnumpy() for seed in (7, 8))
    assert np.unique(one).tolist() == pytest.approx([0, 1 / 0.9])
    assert np.mean(one == 0) == pytest.approx(0.1, abs=0.003)
    for a, b in [(one, other), (one[1:], one[:-1]), (one[:, 1:], one[:, :-1])]:
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.01


def test_gelu_is_right_far_from_zero_too():
    x = np.r_[np.linspace(-12, 12, 997), -1e4, 1e4, 0].astype(np.float32)[None]
    exact = x.astype(float)
    exact *= (1 + np.tanh(np.sqrt(2 / np.pi) * (exact + 0.044715 * exact**3))) / 2
    np.testing.assert_allclose(Gelu.apply(Tensor(x)).asnumpy(), exact, rtol=1e-6, atol=1e-6)


def test_attention_survives_huge_scores():
    qkv = 300 * random.standard_normal((70, 24), np.float32)
    queries, keys, values = np.split(qkv.astype(float), 3, axis=1)
    winners = np.where(np.tri(70), queries @ keys.T, -np.inf).argmax(axis=1)
    found = CausalAttention.apply(Tensor(qkv), (np.array([70]), 1, False), (0.0, 0)).asnumpy()
    np.testing.assert_allclose(found, values[winners], atol=1e-3)


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 5, 3), (4, 1, 3), (4, 5, 1), (300, 200, 400)])
def test_products_of_plain_and_transposed_matrices(shape):
    a, b = random.random(shape[:2], np.float32), random.random(shape[1:], np.float32)
    for left, right in [(a, b), (np.asfortranarray(a), b), (a, np.asfortranarray(b))]:
        np.testing.assert_allclose(product(left, right), np.einsum("ij,jk", a, b), rtol=1e-5)


def test_attention_maps_can_still_be_asked_for():
    ids, _ = batch([6])
    maps = accelerate(stock_model())(Tensor(ids), output_attentions=True).attentions
    np.testing.assert_allclose(maps[1].asnumpy().sum(axis=-1), np.ones((1, 3, 6)), atol=1e-5)


def test_another_activation_is_left_to_mindnlp():
    assert not isinstance(accelerate(stock_model(afn="silu")).transformer.h[0], FastBlock)
