"""What a run does with the user's data: load it first, watch it, and never score what it saw."""

import json
import os
import sys
from pathlib import Path

import pytest

from pinbook_shared.errors import InputError, RunFailed
from pinbook_shared.run import Run, read_record

RUN, DATA = Path("run"), Path("data")


def folder_of(text):
    Path("other").mkdir()
    Path("other/b.txt").write_text(text)
    return Path("other")


def test_bad_data_is_refused_before_the_framework_loads(words):
    with pytest.raises(InputError, match="no words"):
        words.recipe.run(workdir=RUN, data=folder_of(""))
    assert "words.training" not in sys.modules
    assert not RUN.exists()


def test_own_data_takes_the_profile_that_the_recipe_names_for_it(words):
    assert words.recipe.run(data=DATA).profile == "hasty"
    assert words.recipe.run(data=DATA, profile="quick").profile == "quick"


def test_evaluate_scores_only_what_the_model_has_not_seen(words):
    record = words.recipe.run(workdir=RUN, data=DATA)
    counts = {"test_examples": 1, "seen_examples": 3}
    assert words.recipe.evaluate(RUN, DATA) == {**record.metrics, **counts}
    found = words.recipe.evaluate(RUN, folder_of("bb ddd ddd a"))
    assert found == {"letters": 6, "test_examples": 2, "seen_examples": 2}
    assert b"bb" not in (RUN / "seen.bin").read_bytes()


def test_evaluate_refuses_data_that_was_all_seen(words):
    words.recipe.run(workdir=RUN, data=DATA)
    with pytest.raises(InputError, match="other: the model has seen all 2 examples"):
        words.recipe.evaluate(RUN, folder_of("a bb"))


def test_a_damaged_list_of_seen_examples_is_not_trusted(words):
    words.recipe.run(workdir=RUN, data=DATA)
    os.truncate(RUN / "seen.bin", 8)
    with pytest.raises(InputError, match=r"seen\.bin is missing or damaged"):
        words.recipe.evaluate(RUN, DATA)
    (RUN / "seen.bin").unlink()
    words.recipe.run(workdir=RUN, data=DATA, resume=True)
    assert words.recipe.evaluate(RUN, DATA)["letters"] == 4


def test_a_run_without_that_list_recognises_its_own_data(words):
    words.recipe.run(workdir=RUN, data=DATA)
    record = json.loads((RUN / "run.json").read_text())
    del record["seen"]
    (RUN / "run.json").write_text(json.dumps(record))
    (RUN / "seen.bin").unlink()
    assert words.recipe.evaluate(RUN, DATA)["letters"] == 4
    assert words.recipe.evaluate(RUN, folder_of("bb ddd")) == {"letters": 5}
    assert json.loads((RUN / "run.json").read_text()) == record


def test_a_setting_that_would_change_nothing_is_refused(words):
    recipe = words.recipe
    recipe.run(workdir=RUN, data=DATA)
    for action, name in [
        ("predict", "log_every"),
        ("predict", "label_column"),
        ("evaluate", "log_every"),
    ]:
        with pytest.raises(InputError, match=f"`{action}` does not use the setting {name}"):
            getattr(recipe, action)(RUN, DATA, **{name: "7"})
    assert recipe.evaluate(RUN, DATA, label_column="other")["letters"] == 4
    assert list(recipe.predict(RUN, DATA, threads="3", log_every="1")) == [{"threads": 3}]


@pytest.mark.parametrize(
    "change",
    [
        lambda: Path("data/a.txt").write_text("x yy x zzzz"),
        lambda: Path("data/b.txt").write_text("more"),
        lambda: Path("data/a.txt").unlink(),
    ],
    ids=["edited", "added", "deleted"],
)
def test_data_that_changes_fails_the_run(words, change):
    words.meanwhile = change
    with pytest.raises(RunFailed, match="data changed during the run"):
        words.recipe.run(workdir=RUN, data=DATA)
    record = read_record(RUN)
    assert (record.status, record.metrics) == ("crashed", {})


def test_files_that_change_beside_the_data_do_not(words):
    def meanwhile():
        Path("data/a.txt").write_text("a  bb a cccc\n")
        Path("data/log").write_text("step 1")
        Path("data/loop").symlink_to(".")

    words.meanwhile = meanwhile
    assert words.recipe.run(workdir=DATA / "run", data=DATA).status == "finished"


def test_a_recipe_with_a_plain_train_is_watched_too(toy, monkeypatch):
    numbers = Path("numbers.txt")
    numbers.write_text("1 2 3")
    monkeypatch.setattr(Run, "identify_device", lambda *_: numbers.write_text("1 2 3 4"))
    with pytest.raises(RunFailed, match=r"numbers\.txt changed during the run"):
        toy.run(toy.Settings(steps=2), RUN, data=numbers)


def test_checkpoints_from_another_split_are_not_resumed(words):
    words.recipe.run(workdir=RUN, data=DATA)
    record = json.loads((RUN / "run.json").read_text())
    record |= {"status": "running", "data": {**record["data"], "train": 4}}
    (RUN / "run.json").write_text(json.dumps(record))
    (RUN / "checkpoints/step-00000005").mkdir(parents=True)
    (RUN / "checkpoints/step-00000005/state").write_text("trained on the test word too")
    assert words.recipe.run(workdir=RUN, resume=True).data["train"] == 3
    assert not list(RUN.glob("checkpoints/*"))


def test_a_model_that_was_edited_after_the_run_is_named(words, capsys):
    model = Path(words.__file__).with_name("model.py")
    model.write_text("layers = 1")
    words.recipe.run(workdir=RUN, data=DATA)
    words.recipe.evaluate(RUN, DATA)
    assert "model.py" not in capsys.readouterr().err
    model.write_text("layers = 2")
    words.recipe.evaluate(RUN, DATA)
    assert "model.py has changed" in capsys.readouterr().err
