"""`pinbook drift` from end to end, on a recipe in a user's own folder."""

import os
import signal
import time

import pytest

from pinbook.drift import scratch
from pinbook.project import RecipeFolder

PATCHES = "def round_up(): ...\ndef pad(): ...\ndef trim(): ...\ndef untested(): ...\n"
TESTS = """
import gadget, pytest, subprocess, sys, widget

def test_still_fine():
    assert gadget.version

def test_old_name():
    subprocess.check_call([sys.executable, "-c", "import gadget; gadget.old_name"])

def test_old_name_again():
    gadget.old_name

def test_widget():
    assert widget.version < "2"

@pytest.mark.upstream_fault("round_up")
def test_gadget_1_rounds_down():
    assert gadget.version.startswith("1")

@pytest.mark.upstream_fault("pad")
def test_widget_never_pads():
    assert not hasattr(widget, "pad")

@pytest.mark.upstream_fault("trim")
def test_the_old_name_has_spaces():
    assert " " in gadget.old_name
"""


def test_each_break_is_named_with_what_works_and_which_patches_can_go(index, recipe):
    for version, day in [("1.0", "2020-01-01"), ("1.1", "2021-01-01")]:
        index.release("gadget", version, day, "old_name = ' '")
    for version, day in [("2.0", "2022-03-04"), ("2.1", "2025-01-01")]:
        index.release("gadget", version, day)
    for version, day in [("1.0", "2023-01-01"), ("2.0", "2024-06-07")]:
        index.release("widget", version, day)
    recipe.edit("src/toy_mean/compat.py", PATCHES)
    recipe.edit("tests/test_it.py", TESTS)
    recipe.lock("gadget==1.0", "widget")

    report = recipe.drift("toy-mean", "--json", status=1)

    assert (report["status"], report["quick"]) == ("broken", "passed")
    assert report["tests"] == {"failed": 3, "passed": 1}
    assert report["metrics"]["mean"] == pytest.approx(5, abs=0.01)
    gadget, widget = report["breaks"]
    assert gadget == {
        "package": "gadget",
        "last_good": "1.1",
        "first_bad": "2.0",
        "date": "2022-03-04",
        "error": "AttributeError: module 'gadget' has no attribute 'old_name'",
        "checks": ["tests/test_it.py::test_old_name", "tests/test_it.py::test_old_name_again"],
        "together_with": [],
        "untested": [],
    }
    assert (widget["package"], widget["date"]) == ("widget", "2024-06-07")
    assert {patch["name"]: patch["status"] for patch in report["patches"]} == {
        "round_up": "no_longer_needed",
        "pad": "needed",
        "trim": "unknown",
        "untested": "unknown",
    }


def test_a_recipe_that_works_is_told_what_could_not_be_tried(index, recipe, cpu_torch):
    cpu_torch("1.0")
    for name in ("gadget", "torch"):
        index.release(name, "1.0", "2023-01-01")
        index.release(name, "2.0", "2024-05-05")
    index.release("gadget", "3.0", "2025-01-01", python=">=3.14")
    test = "import socket\ndef test_offline():\n    assert len(socket.if_nameindex()) == 1\n"
    recipe.edit("tests/test_it.py", test if scratch.without_network() else "def test_it(): ...")
    pages = '[variants.cpu]\nwheel_pages = { torch = "unused" }'
    recipe.edit("recipe.toml", lambda text: text.replace("[variants.cpu]", pages))
    recipe.lock("gadget<2", "torch==1.0+cpu")

    said = recipe.drift(status=0)

    assert said.startswith("toy-mean: works on the newest releases")
    assert "Tests: 1 passed\n" in said
    assert "Against the lock: gadget 1.0 -> 2.0\n" in said
    assert "gadget 3.0, which needs Python 3.14. Used 2.0" in said
    assert "torch 2.0, which has no CPU build within reach. Used 1.0+cpu" in said


def test_a_crash_on_import_and_a_missed_claim_are_breaks(index, recipe):
    index.release("gadget", "1", "2023-01-01")
    index.release("gadget", "2", "2024-02-02", "import os; os.abort()")
    index.release("widget", "1", "2023-01-01", "scale = 1")
    index.release("widget", "2", "2024-03-03", "scale = 1e9")
    recipe.edit("tests/test_it.py", "import gadget\ndef test_it(): ...")
    scaled = '"error": __import__("widget").scale * '
    recipe.edit("src/toy_mean/training.py", lambda text: text.replace('"error": ', scaled))
    recipe.lock("gadget", "widget")

    said = recipe.drift(status=1)

    assert "Broken by gadget 2, released 2024-02-02. Last good: 1\n    ended by a signal" in said
    assert "Broken by widget 2, released 2024-03-03. Last good: 1\n    the claim about" in said


def test_a_failure_on_the_lock_or_by_chance_blames_no_release(index, recipe, tmp_path):
    index.release("gadget", "1", "2023-01-01")
    index.release("gadget", "2", "2024-02-02")
    tests = f"""
import pathlib
def test_always(): assert False
def test_once():
    tried = pathlib.Path({str(tmp_path / "tried")!r})
    assert tried.exists() or tried.touch()
"""
    recipe.edit("tests/test_it.py", tests)
    recipe.lock("gadget")

    report = recipe.drift("--json", status=1)

    assert (report["status"], report["breaks"]) == ("inconclusive", [])
    assert [each["verdict"] for each in report["failures"]] == ["fails_on_lock", "not_repeatable"]


@pytest.mark.parametrize("fault", ["index", "wheel"])
def test_a_fault_of_the_index_or_the_install_is_no_break(index, recipe, fault):
    index.release("gadget", "1", "2023-01-01")
    recipe.lock("gadget")
    index.spoil(index.release("gadget", "2", "2024-02-02"))
    index.answers = fault != "index"

    report = recipe.drift("--json", status=1)

    assert (report["status"], report["failures"], report["breaks"]) == ("inconclusive", [], [])
    assert {"index": "503", "wheel": "Hash mismatch"}[fault] in report["problem"]


def test_an_unknown_recipe_and_a_stale_lock_are_bad_usage(recipe):
    recipe.lock()
    recipe.drift("toy-man", status=2)
    assert "Did you mean 'toy-mean'" in recipe.stderr
    recipe.edit("pyproject.toml", lambda text: text.replace("toolbox", "toolbox>0"))
    recipe.drift("toy-mean", status=2)
    assert "stale" in recipe.stderr


def test_ctrl_c_ends_the_check_and_removes_the_scratch(recipe, tmp_path):
    told = tmp_path / "pid"
    wait = f"os.symlink(str(os.getpid()), {str(told)!r}); time.sleep(900)"
    recipe.edit("tests/test_it.py", f"import os, time\ndef test_it(): {wait}")
    recipe.lock()
    process = recipe.start()
    while process.poll() is None and not told.is_symlink():
        time.sleep(0.05)

    process.send_signal(signal.SIGTERM)

    process.communicate(timeout=300)
    assert process.returncode == 130
    assert recipe.leftovers() == []
    with pytest.raises(ProcessLookupError):
        os.kill(int(told.readlink().name), 0)


def test_a_recipes_python_moves_only_when_asked(index, recipe, tmp_path):
    index.release("gadget", "1", "2020-01-01")
    index.release("gadget", "2", "2024-08-09", python=">=3.12")
    recipe.lock("gadget")
    for asked, python in [(False, "3.11"), (True, "3.12")]:
        timeline = scratch.Scratch(RecipeFolder(recipe.path), tmp_path, 1, asked).timeline
        assert timeline.on(None).python == python


def test_a_check_that_hangs_is_ended(recipe):
    recipe.edit("tests/conftest.py", "import time\ntime.sleep(900)")
    recipe.lock()
    report = recipe.drift("--json", "--timeout=1", status=1)
    assert report["failures"][0] == {
        "check": "tests",
        "error": "still running after 1 s",
        "verdict": "fails_on_lock",
    }


def wrap(recipe, index, code, more=""):
    for name in ("setuptools", "wheel"):
        index.release(name, "1", "2010-01-01")
    script = 'file = "script/old.py"\npython = "3.11"\nas_of = "2020-06-01"\n'
    table = (
        f'[script]\n{script}requirements = ["gadget"]\n{more}\n[profiles.quick]\ndescription = ""'
    )
    recipe.edit("recipe.toml", lambda text: text.partition("[addons.peers]")[0] + table)
    recipe.edit("script/old.py", code)
    package = "from pinbook_shared.script import ScriptRecipe\nrecipe = ScriptRecipe(__name__)\n"
    recipe.edit("src/toy_mean/__init__.py", package)
    recipe.lock()


def test_a_wrapped_script_moves_with_its_python(index, recipe):
    index.release("gadget", "1", "2020-01-01", "old_name = 1")
    index.release("gadget", "2", "2023-11-01", "old_name = 1", python=">=3.12")
    index.release("gadget", "3", "2024-08-09", python=">=3.12")
    wrap(recipe, index, "import gadget\nprint(gadget.old_name)\n")

    said = recipe.drift(status=1)

    assert "Broken by gadget 3, released 2024-08-09. Last good: 2\n    AttributeError" in said
    assert "python 3.11 -> 3.12, gadget 1 -> 3" in said


def test_a_failed_download_of_an_online_script_is_no_break(index, recipe):
    index.release("gadget", "1", "2020-01-01")
    index.release("gadget", "2", "2023-11-01", "raise ConnectionResetError('by peer')")
    wrap(recipe, index, "import gadget\n", "online = true")

    report = recipe.drift("--json", status=1)

    assert (report["status"], report["breaks"]) == ("inconclusive", [])
    assert "by peer" in report["problem"]
