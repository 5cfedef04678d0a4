"""The lesson runs, and each fault and repair is what its text says."""

import re

import pytest


def validation_scores(lesson, cell):
    return [float(each) for each in re.findall(r"Score: {'Accuracy': ([\d.]+)}", lesson.text(cell))]


def test_the_data_is_shown_and_is_sorted_by_label(lesson):
    labels = lesson.value("[label for _, label in rows]")
    assert labels == sorted(labels)
    assert sum(labels) / len(labels) == pytest.approx(0.5, abs=0.02)
    assert len(lesson.pictures("look")) == 1
    assert "<br />" in lesson.text("look")
    assert lesson.value("len(set(rows) & set(rows_of(reviews['test'])))") == 0


def test_only_the_repaired_tokens_have_both_ends(lesson):
    assert lesson.text("tokenizer").splitlines() == [
        "tutorial: the plot was dull . < br / >",
        "repaired: <bos> the plot was dull . <eos>",
    ]


def test_only_the_tutorials_split_leaks(lesson):
    assert lesson.value("leaked / len(other)") == pytest.approx(0.7, abs=0.15)
    assert lesson.value("len(set(train) & set(validation))") == 0


def test_only_a_full_buffer_mixes_the_labels(lesson):
    assert 0.3 < lesson.value("np.mean([label for _, label in one[:200]])") < 0.7
    small, full = lesson.value("list(shares.values())")
    assert (sum(small[:20]), min(small[-20:])) == (0, pytest.approx(1, abs=0.07))
    assert sum(full[:20]) / 20 == pytest.approx(0.5, abs=0.1)


def test_the_model_learns_unless_its_batches_are_sorted(lesson):
    assert lesson.value("accuracy.eval()") >= 0.9
    assert lesson.value("chance_of_good('The ending felt silly!')") < 0.2
    assert validation_scores(lesson, "train")[1] >= 0.85
    assert max(validation_scores(lesson, "edit")) < 0.6
