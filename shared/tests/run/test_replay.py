import io
import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import pytest
from msgspec.structs import replace
from rich.console import Console

from pinbook_shared.errors import InputError
from pinbook_shared.files import sha256_tree
from pinbook_shared.run import Recipe, Sensitive, read_record
from pinbook_shared.run.comparing import compare
from pinbook_shared.run.identity import processor_in
from pinbook_shared.run.replay import replay

RUN = Path("run")
DATA = Path("data.txt")


@pytest.fixture
def again(toy):
    DATA.write_text("4 8")
    toy.run(toy.Settings(steps=20, pause=0), RUN, data=DATA, seed=3)

    def again(recipe=toy.recipe, **options):
        console = Console(file=io.StringIO(), markup=False)
        options = {"data": None, "out": None, "overrides": {}, "resume": False, **options}
        return replay(recipe, RUN, console, **options), console.file.getvalue()

    return again


def edit(**changes):
    record = json.loads((RUN / "run.json").read_text())
    for name, value in changes.items():
        record[name] = {**record[name], **value} if isinstance(value, dict) else value
    (RUN / "run.json").write_text(json.dumps(record))


def test_a_replay_matches_and_leaves_the_original_alone(again):
    before = sha256_tree([RUN])
    matches, said = again(out=Path("new"))
    assert matches
    assert "Match: metrics and weights: bit-identical" in said
    assert "Differs" not in said
    assert (read_record(Path("new")).seed, sha256_tree([RUN])) == (3, before)


@pytest.mark.parametrize("content", ["4 9", ""])
def test_other_data_is_named_and_never_trained_on(again, content):
    DATA.write_text(content)
    matches, said = again()
    assert not matches
    assert "Differs in data" in said
    assert not Path("runs").exists()


def test_data_that_has_moved_is_asked_for(again):
    moved = DATA.rename("moved.txt")
    with pytest.raises(InputError, match="new place with --data"):
        again()
    assert again(data=moved)[0]


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({}, "Only the numbers differ"),
        ({"source": "0" * 64}, "Differs in source"),
        ({"lock": "0" * 64}, "Differs in lock"),
        ({"seed": 4}, "Differs in settings: run.json was edited"),
        ({"settings": {"retired": 1}}, "Differs in settings: retired is no setting now"),
    ],
)
def test_a_mismatch_says_what_differs(again, changes, named):
    edit(weights="0" * 64, **changes)
    matches, said = again()
    assert not matches
    edited = changes.keys() & {"seed", "settings"}
    assert ("from other settings" if edited else "other weights on the same hardware") in said
    assert named in said


def test_a_finished_run_is_only_compared(again, toy):
    toy.run(toy.Settings(steps=20, pause=0), "same", data=DATA, seed=3)
    toy.run(toy.Settings(steps=20, pause=0), "other", seed=3)
    assert again(out=Path("same"), resume=True)[0]
    matches, said = again(out=Path("other"), resume=True)
    assert not matches
    assert "Differs in data" in said


def test_a_copy_of_the_run_is_no_replay(again):
    shutil.copytree(RUN, "copy")
    with pytest.raises(InputError, match="a copy of the run itself"):
        again(out=Path("copy"), resume=True)


def test_the_tolerance_excuses_no_change_of_settings(again):
    edit(hardware={"processor": "another"})
    matches, said = again(overrides={"rate": "0.1001"})
    assert not matches
    assert "other results, from other settings" in said


def test_processors_of_one_name_or_none_are_told_apart(again):
    arm = "processor\t: 0\nCPU implementer\t: 0x48\nCPU part\t: 0xd01\n\n"
    assert processor_in(arm * 2)["processor_model"] == "0x48 0xd01"
    epyc = "cpu family\t: 23\nmodel\t\t: 1\nmodel name\t: AMD EPYC\n\n"
    assert processor_in(epyc * 2) == {"processor": "AMD EPYC", "processor_model": "23 1"}
    edit(weights="0" * 64, hardware={"processor_model": "a later one"})
    assert "Match: on other hardware, within" in again()[1]


def test_a_changed_setting_is_named(again):
    matches, said = again(overrides={"rate": "0.2"})
    assert not matches
    assert "Differs in settings: rate=0.1, now 0.2" in said


def test_other_code_that_gives_the_same_bits_matches(again):
    edit(source="0" * 64)
    matches, said = again()
    assert matches
    assert "Differs in source" in said


@pytest.mark.parametrize(
    ("processor", "shift", "matches", "words"),
    [
        (None, 1e-12, False, "other metrics on the same hardware"),
        ("another", 0.009, True, "on other hardware, within the recipe's tolerance of mean ± 0.01"),
        ("another", 0.011, False, "on other hardware, outside"),
    ],
)
def test_the_tolerance_is_only_for_other_hardware(again, processor, shift, matches, words):
    edit(metrics={"mean": read_record(RUN).metrics["mean"] + shift})
    if processor:
        edit(hardware={"processor": processor})
    found, said = again()
    assert found == matches
    assert words in said


def test_what_cannot_be_compared_never_matches(again):
    run = read_record(RUN)
    elsewhere = replace(run, weights="other", hardware={**run.hardware, "cores": 999})
    assert not compare(run, elsewhere, {}).matches
    assert not compare(run, replace(elsewhere, metrics={"mean": None}), {"mean": 1}).matches
    silent = replace(run, weights=None, metrics={})
    assert not compare(silent, silent, {}).matches
    script = replace(silent, printed="a")
    assert compare(script, script, {}).matches
    assert not compare(script, replace(silent, printed="b"), {}).matches


def test_a_card_gets_the_tolerance_only_without_deterministic_mode(again):
    fixed = replace(
        read_record(RUN), variant="cuda", hardware={"device": "H100", "deterministic": True}
    )
    assert not compare(fixed, replace(fixed, weights="other"), {"mean": 0.1}).matches
    for hardware in [{"device": "H100"}, {"device": "H100", "deterministic": False}]:
        earlier = {
            "variant": "cuda",
            "hardware": hardware,
            "source": fixed.source,
            "lock": fixed.lock,
        }
        for original in [replace(fixed, hardware=hardware), replace(fixed, resumed_from=[earlier])]:
            verdict = compare(original, replace(fixed, weights="other"), {"mean": 0.1})
            assert verdict.matches
            assert "without deterministic mode" in verdict.reason


def test_a_run_that_moved_gets_the_tolerance(again):
    run = read_record(RUN)
    moved = replace(run, resumed_from=[{"hardware": {"processor": "another"}}])
    assert compare(moved, replace(run, weights="other"), {"mean": 0.1}).matches


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"status": "crashed"}, "no results to compare"),
        ({"recipe": "os"}, "not of toy-mean"),
        ({"profile": "--out=elsewhere"}, "unknown profile"),
        ({"ranks": 2}, "no mode for several ranks"),
        ({"data": {"path": "/"}}, "give it with --data"),
        ({"data": {"path": "data.txt"}}, "is not there"),
        ({"data": {"path": ["a"]}}, "is not there"),
        ({"data": {"fingerprint": None}}, "no fingerprint"),
        ({"settings": {"steps": "many"}}, "setting steps=many"),
    ],
)
def test_a_record_that_cannot_be_replayed_writes_nothing(again, changes, cause):
    edit(**changes)
    with pytest.raises(InputError, match=cause):
        again()
    assert not Path("runs").exists()


def test_nothing_is_written_inside_the_original(again):
    for out in (RUN, RUN / "again"):
        with pytest.raises(InputError, match="writes nothing inside"):
            again(out=out, resume=True)


def test_a_records_text_does_not_steer_the_terminal(again):
    edit(metrics={"\x1b[2J": 1.0}, source="\x1b[2J", weights="\x1b[2J")
    assert "\x1b" not in again()[1]


def test_a_sensitive_setting_must_be_typed(again, toy):
    @dataclass(frozen=True)
    class Settings(toy.Settings):
        arguments: Annotated[str, Sensitive] = ""

    recipe = Recipe("toy_mean", Settings)
    edit(settings={"arguments": "--save notes.txt"})
    with pytest.raises(InputError, match="repeat it with --set arguments"):
        again(recipe)
    assert again(recipe, overrides={"arguments": "--save notes.txt"})[0]
