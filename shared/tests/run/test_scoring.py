import numpy as np
import pytest
from scipy import stats

from pinbook_shared.run.claims import describe_scores
from pinbook_shared.run.scoring import score_classes, score_values


def answers(labels, classes, certainty=0.9):
    rest = (1 - certainty) / (classes - 1)
    return np.eye(classes)[labels] * (certainty - rest) + rest


def test_a_classifiers_scores():
    truth = [0] * 6 + [1] * 3 + [2]
    probabilities = answers([0, 0, 0, 0, 0, 1, 1, 1, 0, 0], 4)
    probabilities[9] = [1, 0, 0, 0]
    metrics, scores, details = score_classes(truth, probabilities, "abcd", trained_on=[1, 1, 0])
    # F1 is 10/13, 4/6 and 0. Nothing is known of d, which is neither tested nor answered.
    assert metrics == pytest.approx(
        {"test_accuracy": 0.7, "baseline_accuracy": 0.3, "test_macro_f1": (10 / 13 + 4 / 6) / 3}
    )
    assert scores.interval == pytest.approx(tuple(stats.binomtest(7, 10).proportion_ci()))
    assert (scores.examples, scores.trivial_answer) == (10, "b")
    assert [each.name for each in scores.weakest] == ["c", "b", "a"]
    assert (details.classes[0].precision, details.classes[0].recall) == (5 / 7, 5 / 6)
    assert details.cells == [[0, 0, 5], [0, 1, 1], [1, 0, 1], [1, 1, 2], [2, 0, 1]]
    assert [mistake.position for mistake in details.mistakes] == [9, 5, 8]


@pytest.mark.parametrize(("found", "is_better"), [(0, False), (4, False), (5, True)])
def test_at_99_to_1_a_high_accuracy_is_not_enough(found, is_better):
    truth = np.array([1] * 10 + [0] * 990)
    given = (np.arange(1000) < found).astype(int)
    metrics, scores, _ = score_classes(truth, answers(given, 2), ["ok", "fraud"], truth)
    assert metrics["test_accuracy"] >= metrics["baseline_accuracy"] == 0.99
    assert scores.beats_trivial == is_better
    text = " ".join(describe_scores(scores))
    assert ("no better than the trivial answer" in text) != is_better
    assert f"{found} of 10 found" in text


def test_a_model_that_one_constant_answer_matches_does_not_beat_the_trivial_one():
    truth = [0] * 10 + [1] * 50
    metrics, scores, _ = score_classes(truth, [[0.4, 0.6]] * 60, "ab", trained_on=[0, 0, 1])
    assert (scores.beats_trivial, scores.trivial_answer) == (False, "b")
    assert (metrics["baseline_accuracy"], scores.trivial_score) == (10 / 60, 50 / 60)


def test_the_interval_of_r2_usually_holds_the_true_value():
    random, held = np.random.default_rng(0), 0
    for _ in range(40):
        predicted = random.normal(1e9, 1, 200)
        truth = predicted + random.normal(0, 1, 200)
        metrics, scores, _ = score_values(truth, predicted, truth)
        assert metrics["test_r2"] == pytest.approx(1 - metrics["test_rmse"] ** 2 / truth.var())
        assert scores.beats_trivial
        assert scores.interval[1] - scores.interval[0] < 0.35
        held += scores.interval[0] < 0.5 < scores.interval[1]
    assert held >= 35


def test_noise_is_no_better_than_the_mean_and_the_largest_errors_come_first():
    truth, predicted = np.random.default_rng(0).normal(0, [[1], [0.01]], (2, 5000))
    truth[7] = -9
    _, scores, details = score_values(truth, predicted, trained_on=[-1, 1])
    assert (scores.beats_trivial, scores.trivial_answer) == (False, "0")
    assert details.mistakes[0].position == 7
    assert sum(count for *_, count in details.cells) == 5000


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("truth", [[3.0], [3.0] * 50, [1.0, 2.0, 4.0]])
def test_a_tiny_or_constant_test_has_no_interval(truth):
    assert score_values(truth, np.add(truth, 0.1), [0, 1])[1].interval is None
