from pathlib import Path

import pytest

from pinbook_shared.errors import InputError
from pinbook_shared.manifest import read_manifest


def verdict(record):
    (claim,) = record.claims
    return claim.status, claim.reason


def test_a_claim_passes_on_its_own_data_and_settings(toy):
    assert verdict(toy.run()) == ("passed", None)


def test_data_is_recognised_by_content(toy):
    Path("same.txt").write_text("9\n8\n7\n6\n5\n4\n3\n2\n1.0\n")
    assert verdict(toy.run(data="same.txt")) == ("passed", None)


def test_a_missed_bound_fails(toy):
    Path("same.txt").write_text("1 2 3 4 5 6 7 8 9")
    record = toy.run(profile="hasty", data="same.txt")
    assert verdict(record) == ("failed", None)
    assert record.claim_failed


def test_other_data_is_not_judged(toy):
    Path("other.txt").write_text("1 2 3")
    assert verdict(toy.run(data="other.txt")) == ("not_applicable", "other data")


def test_changed_settings_are_not_judged_unless_neutral(toy):
    assert verdict(toy.run(toy.Settings(steps=1))) == ("not_applicable", "changed steps")
    assert verdict(toy.run(toy.Settings(pause=0))) == ("passed", None)


@pytest.mark.parametrize("metrics", [{"error": float("nan")}, {"error": -float("inf")}, {}])
def test_a_metric_that_is_missing_or_not_finite_fails(toy, monkeypatch, metrics):
    from toy_mean import training

    train = training.train
    monkeypatch.setattr(training, "train", lambda *arguments: train(*arguments) and metrics)
    assert verdict(toy.run()) == ("failed", None)


@pytest.mark.parametrize(
    ("right", "wrong"), [("at_most", "atmost"), ("quick.claims", "quick.claim")]
)
def test_a_misspelt_claim_is_an_error(toy, right, wrong):
    text = (Path(toy.__file__).parents[2] / "recipe.toml").read_text()
    Path("recipe.toml").write_text(text.replace(right, wrong))
    with pytest.raises(InputError, match=r"recipe\.toml.*unknown field"):
        read_manifest(Path("recipe.toml"))
