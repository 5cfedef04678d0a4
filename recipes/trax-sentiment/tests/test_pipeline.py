from itertools import cycle, islice

import numpy as np
import pytest

from trax_sentiment.compat import trax
from trax_sentiment.pipeline import MAX_LENGTH, Pipeline
from trax_sentiment.subwords import Subwords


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
    tutorials = trax.data.Serial(
        trax.data.Tokenize(vocab_dir=str(tmp_path), vocab_file=Subwords.FILE, keys=[0]),
        trax.data.Shuffle(),
        trax.data.FilterByLength(max_length=2048, length_keys=[0]),
        trax.data.BucketByLength([32, 128, 512, 2048], [256, 64, 16, 4, 1], length_keys=[0]),
        trax.data.AddLossWeights(),
    )
    assert ours == first_batches(tutorials(stream))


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
