"""The lesson's numbers are what its text says they are."""

import re

import pytest


def test_derivatives_matrices_and_back_ends(lesson):
    assert lesson.text("gradient") == "the slope at 1.0 is 4.0\nthe slope at 3.0 is 12.0\n"
    assert lesson.value("column_sums") == [12, 15, 18]
    assert lesson.text("backends").splitlines() == [
        "after the bare call: jax",
        "inside `with`: tensorflow-numpy",
        "the slope at 1.0 is 4.0",
    ]


def test_the_data_is_shown(lesson):
    assert lesson.value("n_train, n_test") == [1500, 500]
    assert lesson.value("encoder.decode(ids)") == "The plot is unwatchable"
    assert lesson.value("len(ids)") > 4
    assert 0 < lesson.value("np.mean(batch_ids == 0)") < 1
    assert lesson.pictures("pipeline")


def test_the_tutorials_model_learns_and_resumes(lesson):
    assert lesson.text("embedding") == "the table: (20, 32) the output: (15, 32)\n"
    assert float(re.search(r"60: eval .*Accuracy \| +(\S+)", lesson.text("train"))[1]) > 0.85
    assert "starts at step 60" in lesson.text("resume")


def test_padding_changes_the_answer_until_the_mean_is_repaired(lesson):
    as_written, repaired = lesson.value("as_written, repaired")
    assert as_written[0] > 0.95
    assert as_written[-1] < 0.75
    assert repaired[0] > 0.95
    assert repaired == pytest.approx([repaired[0]] * 5, abs=1e-5)
    assert lesson.pictures("compare")


@pytest.mark.parametrize("cell", ["program", "edit"])
def test_the_whole_program_labels_reviews(lesson, cell):
    accuracy, wonderful, dull = map(float, re.findall(r"([\d.]+)%", lesson.text(cell)))
    assert accuracy > 88
    assert dull < 50 < wonderful
