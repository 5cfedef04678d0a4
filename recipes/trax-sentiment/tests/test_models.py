from itertools import cycle, islice

import jax
import numpy as np
import pytest

from trax_sentiment.compat import trax
from trax_sentiment.examples.data_pipeline import pipeline as tutorial_pipeline
from trax_sentiment.kernels import ProjectFirst
from trax_sentiment.models import mean_model
from trax_sentiment.pipeline import MAX_LENGTH, Pipeline
from trax_sentiment.subwords import Subwords

tl = trax.layers


@pytest.mark.parametrize("n_classes", [2, 7])
def test_the_quick_kernel_is_the_tutorials_model_on_unpadded_text(n_classes):
    random = np.random.default_rng(0)
    ids = random.integers(1, 50, (3, 6))
    shapes = [(50, 16), (16, n_classes), (n_classes,)]
    arrays = [random.normal(size=shape).astype(np.float32) for shape in shapes]

    def loss_and_gradients(model, ids):
        weights, state = model.weights_and_state_signature(trax.shapes.signature(ids))

        def loss(arrays):
            weights_now = jax.tree.structure(weights).unflatten(arrays)
            return model.pure_fn(ids, weights_now, state, None)[0][:, 0].sum()

        return jax.tree.leaves(jax.jit(jax.value_and_grad(loss))(arrays))

    quick = mean_model(50, 16, n_classes)
    plain = tl.Serial(tl.Embedding(50, 16), tl.Mean(axis=1), tl.Dense(n_classes), tl.LogSoftmax())
    assert isinstance(quick, ProjectFirst)
    expected = loss_and_gradients(plain, ids)
    padded = np.pad(ids, [(0, 0), (0, 9)])
    for model in (quick, tl.Serial(quick.sublayers)):
        for found, wanted in zip(loss_and_gradients(model, padded), expected, strict=True):
            np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-5)


def test_the_batches_are_those_of_traxs_own_pipeline(tmp_path, reviews):
    texts = [" ".join([text] * (1 + row % 9)) for row, (text, _) in enumerate(reviews[:200])]
    labels = np.arange(len(texts))
    subwords = Subwords.learn(texts)
    subwords.save(tmp_path)

    def first_batches(stream):
        np.random.seed(0)
        return [
            ([np.trim_zeros(row).tolist() for row in ids], labels.tolist(), weights.tolist())
            for ids, labels, weights in islice(stream, 30)
        ]

    ours = first_batches(Pipeline(subwords.encode(texts), labels, None).batches())
    assert {len(batch[1]) for batch in ours} >= {4, 16, 64}
    stream = cycle(zip(texts, labels, strict=True))
    assert ours == first_batches(tutorial_pipeline(tmp_path)(stream))


def test_no_token_of_a_long_text_is_dropped():
    text = np.arange(1, 2 * MAX_LENGTH + 100, dtype=np.int32)
    ids, labels, _ = next(Pipeline([text], np.array([1]), batch_size=64).batches())
    assert set(ids.ravel()) - {0} == set(text)
    assert set(labels) == {1}


def test_rare_classes_weigh_more():
    texts, labels = [np.ones(5, np.int32)] * 10, np.array([0] + [1] * 9)
    _, found, weights = next(Pipeline(texts, labels, batch_size=256).batches())
    assert weights[found == 0][0] == pytest.approx(3 * weights[found == 1][0])


def test_steps_follow_the_data_but_small_data_gets_enough():
    def steps(count, n_classes=2):
        return Pipeline([np.ones(5, np.int32)] * count, np.zeros(count, int), 8).steps(2, n_classes)

    assert (steps(10), steps(4000), steps(400, n_classes=200)) == (100, 1000, 600)
