"""The examples print what the tutorial prints."""

import re

import numpy as np

from trax_sentiment.examples import data_pipeline, gradients, layers, matrices, training_loop
from trax_sentiment.sample import write_archive


def test_the_gradient_on_both_back_ends(capsys):
    gradients.main()
    assert capsys.readouterr().out.splitlines() == [
        "jax: grad(2x^2) at 1 = 4.0",
        "tensorflow-numpy: grad(2x^2) at 1 = 4.0",
    ]


def test_the_matrices_on_both_back_ends(capsys):
    matrices.main()
    values = (
        "matrix =\n[[1 2 3]\n [4 5 6]\n [7 8 9]]\nvector = [1. 1. 1.]\n"
        "product = [12. 15. 18.]\ntanh(product) = [1. 1. 1.]\n"
    )
    expected = f"jax gives ArrayImpl\n{values}tensorflow-numpy gives EagerTensor\n{values}"
    assert capsys.readouterr().out == expected


def test_the_embedding_the_model_and_its_fault(capsys):
    layers.main()
    printed = capsys.readouterr().out
    assert "x = [ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14]\nshape of y = (15, 32)\n" in printed
    assert "Serial[\n  Embedding_8192_256\n  Mean\n  Dense_2\n  LogSoftmax\n]\n" in printed
    as_written, repaired = re.findall(r"(\S+) alone, (\S+) padded", printed)
    assert as_written[0] != as_written[1]
    assert repaired[0] == repaired[1]


def test_tfds_gives_the_archives_reviews_and_the_tutorials_batch(tmp_path):
    labels = ["negative", "positive"]
    reviews = [(f"{labels[n % 3 > 0]} {n}" + " a b" * 300, labels[n % 3 > 0]) for n in range(12)]
    data_pipeline.prepare(tmp_path, str(write_archive(tmp_path / "影评.tar.gz", reviews)))

    for train, expected in [
        (True, [r for n, r in enumerate(reviews) if n % 4]),
        (False, reviews[4::4]),
    ]:
        stream = data_pipeline.reviews(tmp_path, train=train)
        found = [next(stream) for _ in expected]
        assert sorted((text.decode(), labels[label]) for text, label in found) == sorted(expected)

    stream = data_pipeline.reviews(tmp_path, train=True)
    ids, batch_labels, weights = next(data_pipeline.pipeline(tmp_path)(stream))
    assert (ids.shape, batch_labels.shape) == ((4, 1024), (4,))
    assert weights.dtype == np.float32
    assert weights.tolist() == [1, 1, 1, 1]


def test_traxs_own_loop_learns_resumes_and_detokenizes(capsys):
    training_loop.main()
    printed = capsys.readouterr().out
    assert "Resumed at step 25" in printed
    assert float(re.search(r"Step +50: eval +WeightedCategoryAccuracy \| +(\S+)", printed)[1]) > 0.8
    assert re.search(
        r"^review: [A-Z][\w ,.!]+[.!]\nprobabilities: \[\[\S+ +\S+ *\]\]", printed, re.M
    )
