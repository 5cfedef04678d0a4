"""`new` from end to end, with real locks. tests/new has its parts."""

import copy
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]
NO_REGISTRY = {"PINBOOK_REGISTRY": "127.0.0.1:9"}


@pytest.fixture
def checkout(project, tmp_path):
    checkout = copy.copy(project)  # The other tests count on the toy being the only recipe.
    checkout.root = Path(shutil.copytree(project.root, tmp_path / "checkout"))
    checkout.variables = {**project.variables, "PYTHONPATH": project.command_path(checkout.root)}
    return checkout


def test_a_new_recipe_in_the_checkout_passes_every_check_untouched(checkout):
    root = checkout.root
    shutil.copy(TESTS / "test_layout.py", root / "tests")

    checkout("new", "first-steps", cwd=root / "docs")

    checkout("lock", "first-steps", "--check")
    assert "[testenv:first-steps-cpu]" in (root / "tox.ini").read_text()
    assert 'group "first-steps"' in (root / "docker-bake.hcl").read_text()
    for check in [
        ["ruff", "check", "recipes/first-steps"],
        ["ruff", "format", "--check", "recipes/first-steps"],
        ["pytest", "-q", "tests/test_layout.py", "-k", "first-steps"],
    ]:
        subprocess.run([sys.executable, "-m", *check], cwd=root, env=checkout.variables, check=True)
    checkout("suite", "first-steps", "--runtime", "venv")


@pytest.mark.parametrize("in_checkout", [True, False])
def test_a_copy_trains_with_its_own_code_and_passes_its_tests(in_checkout, checkout, tmp_path):
    root = checkout.root
    here = root if in_checkout else tmp_path
    folder = root / "recipes" / "my-mean" if in_checkout else tmp_path / "my-mean"

    checkout("new", "my-mean", "--like", "toy-mean", cwd=here)
    with (folder / "src" / "my_mean" / "training.py").open("a") as training:
        training.write("print('edited')\n")

    checkout("lock", "my-mean", "--check", cwd=here)
    ran = checkout("run", "my-mean", "--runtime=venv", cwd=here)
    assert "edited" in ran.stderr
    assert "passed" in ran.stdout
    if not in_checkout:
        assert "my-mean-venv: OK" in checkout("test", "my-mean", "--runtime=venv").stdout


def test_a_notebook_of_2019_is_revived_in_the_users_folder(project, tmp_path):
    tutorial = TESTS / "tutorials" / "line_fit.ipynb"
    project("new", "line", "--from", tutorial, "--as-of", "2019-10-01", variables=NO_REGISTRY)
    manifest = tmp_path / "line" / "recipe.toml"
    text = manifest.read_text().replace("# accuracy = 'accuracy", "loss = 'final loss")
    head, _, claim = text.partition("# [[")
    claim = (
        claim.replace("# ", "").replace("accuracy", "loss").replace("least = 0.9", "most = 0.02")
    )
    manifest.write_text(f"{head}[[{claim}")

    project("run", "line", "--runtime", "venv", "--out", "out")

    assert "numpy==1.17.2 \\\n    --hash=" in (tmp_path / "line/locks/script.txt").read_text()
    assert (tmp_path / "line/script/line_fit.ipynb").read_bytes() == tutorial.read_bytes()
    record = json.loads((tmp_path / "out/run.json").read_text())
    assert (record["metrics"], record["claims"][0]["status"]) == ({"loss": 0.0109}, "passed")
    assert "slope: 2.856" in (tmp_path / "out/executed.ipynb").read_text()
    assert (tmp_path / "out/figures/cell-007-1.png").read_bytes().startswith(b"\x89PNG")
    code = "import sys, numpy; print(sys.version[:3], numpy.__version__)"
    answer = project("exec", "line", "--runtime", "venv", "--", "python", "-c", code)
    assert answer.stdout == "3.7 1.17.2\n"
    project("suite", "line", "--runtime", "venv", "--", "-k", "record or printed or wrapped")
