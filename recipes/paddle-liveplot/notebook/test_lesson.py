import pytest


def costs_of(lesson, model):
    return lesson.value(
        f"float(cost({model}(train_x), train_y)), float(cost({model}(test_x), test_y))"
    )


def test_the_tutorials_import_fails_and_ours_draws(lesson):
    assert "No module named 'paddle.utils.plot'" in lesson.text("fault")
    assert "step 19: made-up cost" in lesson.text("repair")


@pytest.mark.parametrize(
    "cell", ["repair", "data", "training", "own", "waiting", "mistake", "edit"]
)
def test_a_cell_that_draws_leaves_one_picture(lesson, cell):
    (picture,) = lesson.pictures(cell)
    assert picture.startswith(b"\x89PNG")


def test_the_line_comes_near_the_best_one(lesson):
    train, test = costs_of(lesson, "line")
    assert 1 <= train / lesson.value("best_cost") < 1.05
    assert test < 0.7
    assert f"train cost {train:.3f}" in lesson.text("score")


def test_turning_the_small_ploter_off_changes_only_the_pictures(lesson):
    assert lesson.text("disabling") == "0 pictures instead of 30\n"
    drawn, silent = lesson.value("[each.curves['train cost'].value for each in (small, silent)]")
    assert drawn == silent
    assert drawn[-1] < drawn[0] / 2


def test_a_large_rate_fails_and_a_hidden_layer_overfits(lesson):
    best, (_, line_test) = lesson.value("best_cost"), costs_of(lesson, "line")
    assert costs_of(lesson, "jumpy")[0] > 1.3 * best
    train, test = costs_of(lesson, "network")
    assert train < 0.8 * best
    assert test > line_test
