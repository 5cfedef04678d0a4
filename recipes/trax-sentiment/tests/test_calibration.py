import random

import numpy as np
import pytest

import trax_sentiment
from pinbook_shared.data import read_labelled_text
from trax_sentiment import Classifier, Settings
from trax_sentiment.calibration import assign_folds, fit_scale_and_slopes
from trax_sentiment.data import Encoded, split_validation
from trax_sentiment.sample import write_table


def tickets(count, seed, one_in=8):
    """Texts easy to learn by heart: mostly noise, with two words that hint at the class."""
    draw = random.Random(seed)

    def ticket(label):
        hints = [label if draw.random() < 0.8 else draw.choice(["rare", "usual"]) for _ in "ab"]
        words = [f"w{draw.randrange(3000)}" for _ in range(40)]
        return " ".join(words + [f"{hint}{draw.randrange(6)}" for hint in hints]), label

    return [ticket("usual" if row % one_in else "rare") for row in range(count)]


def trained(folder, settings, **parts):
    (folder / "data").mkdir(parents=True)
    for name, rows in {"train": tickets(400, 0), "test": tickets(8, 1), **parts}.items():
        write_table(folder / "data" / f"{name}.csv", rows)
    trax_sentiment.run(settings, folder / "run", data=folder / "data")
    return Classifier.load(folder / "run/model")


def rare_probabilities(classifier):
    texts, labels = zip(*tickets(2000, 2), strict=True)
    scores = classifier.log_probabilities(classifier.vocabulary.encode(texts))
    return np.exp(scores[:, classifier.classes.index("rare")]), np.array(labels) == "rare"


def test_a_rare_class_is_found_in_little_data(tmp_path):
    before, is_rare = rare_probabilities(trained(tmp_path / "a", Settings(calibrate=False)))
    after, _ = rare_probabilities(trained(tmp_path / "b", Settings()))

    assert np.mean(after[is_rare] > 0.5) > np.mean(before[is_rare] > 0.5) + 0.2
    assert np.mean((after > 0.5) == is_rare) > np.mean((before > 0.5) == is_rare)


def test_probabilities_follow_the_training_shares_whatever_the_validation_files_are(tmp_path):
    classifier = trained(tmp_path, Settings(favour_rare=0), validation=tickets(600, 3, one_in=2))
    found, is_rare = rare_probabilities(classifier)
    assert found.mean() == pytest.approx(is_rare.mean(), abs=0.02)
    assert list(classifier.predict([""])) == [
        {"label": "usual", "probability": pytest.approx(7 / 8)}
    ]


def test_a_known_scale_and_slopes_are_recovered():
    draw = np.random.default_rng(0)
    scores, lengths = draw.normal(scale=8, size=(20_000, 3)), draw.uniform(0, 20, 20_000)
    prior = np.log([0.1, 0.2, 0.7])
    logits = 0.2 * scores + np.outer(lengths, [0.1, 0, -0.1]) + prior
    labels = np.argmax(logits + draw.gumbel(size=scores.shape), axis=1)

    scale, slopes = fit_scale_and_slopes(scores, lengths, prior, labels, np.ones(len(labels)))

    assert scale == pytest.approx(0.2, abs=0.01)
    np.testing.assert_allclose(slopes, [0.1, 0, -0.1], atol=0.006)


def test_little_evidence_gives_a_modest_correction_that_never_reverses_the_model():
    scores = np.log([[0.9, 0.1], [0.1, 0.9]])
    right, wrong = (
        fit_scale_and_slopes(scores, np.ones(2), np.zeros(2), np.array(labels), np.ones(2))[0]
        for labels in ([0, 1], [1, 0])
    )
    assert 0 < wrong < 1 < right < 2


def test_every_fold_leaves_each_class_something_to_learn_from():
    labels = np.array([0, 0, 0, 0, 0, 0, 1, 1, 2])
    texts = list(np.arange(9)[:, None])
    assert assign_folds(Encoded(texts, labels)).tolist() == [0, 0, 1, 1, 2, 2, 0, 1, -1]


def test_copies_of_a_text_share_a_fold():
    texts = list(np.array([1, 1, 1, 1, 2, 3, 1, 4, 4])[:, None])
    labels = np.array([0, 0, 0, 0, 0, 0, 1, 2, 2])
    assert assign_folds(Encoded(texts, labels)).tolist() == [0, 0, 0, 0, 1, 2, 0, -1, -1]


def test_no_validation_text_is_also_trained_on(tmp_path):
    rows = tickets(400, 0) + [("Great!", "usual")] * 400
    data = read_labelled_text(write_table(tmp_path / "repeats.csv", rows))
    training, validation = split_validation(data, 0.2, seed=0)
    assert "Great!" in training.texts
    assert validation.texts
    assert not set(validation.texts) & set(training.texts)
