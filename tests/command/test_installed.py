"""pinbook outside the checkout: installed from its wheel, and from a git address."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from pinbook.project import ROOT, all_recipes
from pinbook_shared.files import cache_dir, sha256_tree
from pinbook_shared.manifest import read_toml

PACKAGE = "pinbook_project"
LEFT_OVERS = [
    "runs/toy-mean/1/run.json",
    "recipes/toy-mean/runs/1/run.json",
    "recipes/toy-mean/my-run/model/weights",
    "recipes/toy-mean/customers.csv",
    "recipes/toy-mean/tests/runs/1/run.json",
    "recipes/toy-mean/tests/.hypothesis/examples",
    "shared/src/pinbook_shared/__pycache__/files.cpython-311.pyc",
    "docs/.env",
    ".tox/lint/pyvenv.cfg",
]
IMAGE_CHECKSUMS = """
from pinbook import image_inputs, project
for recipe in project.all_recipes():
    print(recipe.name, image_inputs.checksum(recipe.environment("cpu")))
"""
OUTSIDE = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def call(*command, variables=None):
    ran = subprocess.run(command, env=OUTSIDE | (variables or {}), capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


@pytest.fixture(scope="module")
def clone(project, tmp_path_factory):
    """The project with its recipes and the toy, committed."""
    clone = tmp_path_factory.mktemp("installed") / "clone"
    ignore = shutil.ignore_patterns("__pycache__", "runs")
    shutil.copytree(project.root, clone, ignore=ignore)
    shutil.copytree(ROOT / "recipes", clone / "recipes", ignore=ignore, dirs_exist_ok=True)
    shutil.copy(ROOT / "README.md", clone)
    git = ["git", "-C", clone, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add all", "--no-gpg-sign"]):
        call(*git, *step)
    return clone


@pytest.fixture(scope="module")
def wheel(clone, pip, tmp_path_factory):
    used = shutil.copytree(clone, tmp_path_factory.mktemp("used") / "clone")
    for name in LEFT_OVERS:
        (used / name).parent.mkdir(parents=True, exist_ok=True)
        (used / name).touch()
    call(*pip, "wheel", "--wheel-dir", used / "dist", used)
    (wheel,) = used.glob("dist/*")
    return wheel


@pytest.fixture(scope="module", params=["wheel", "git"])
def venv(request, clone, wheel, pip, tmp_path_factory):
    venv = tmp_path_factory.mktemp(request.param) / "my tools 工具" / ".venv"
    call(sys.executable, "-m", "venv", "--without-pip", venv)
    source = ["--no-index", wheel] if request.param == "wheel" else [f"git+{clone.as_uri()}"]
    call(*pip, "--python", venv, "install", "--no-compile", *source)
    return venv


@pytest.fixture(scope="module")
def cache(project):
    """The toy's cache, with the command's venv borrowed where the launcher has made one."""
    venvs = Path(project.variables["PINBOOK_CACHE"], "venvs")
    venvs.mkdir(parents=True, exist_ok=True)
    for ready in cache_dir("venvs").glob("command-*/ready"):
        if not (venvs / ready.parent.name).exists():
            (venvs / ready.parent.name).symlink_to(ready.parent)
    return {"PINBOOK_CACHE": str(venvs.parent)}


def test_the_wheel_holds_no_run_no_cache_and_no_data(wheel):
    held = zipfile.ZipFile(wheel).namelist()
    assert f"{PACKAGE}/.dockerignore" in held
    assert not {f"{PACKAGE}/{name}" for name in LEFT_OVERS} & set(held)


def test_nothing_else_is_installed(venv):
    assert [path.name[:8] for path in venv.glob("lib/*/site-packages/*.dist-info")] == ["pinbook-"]


def test_it_lists_and_runs_from_any_folder_and_writes_nothing_into_itself(venv, cache):
    before = sha256_tree([venv / "lib"])
    listing = call(venv / "bin" / "pinbook", "list", variables=cache)
    assert all(recipe.name in listing for recipe in all_recipes())

    call(venv / "bin" / "pinbook", "run", "toy-mean", "--runtime", "venv", variables=cache)

    (record,) = Path("runs", "toy-mean").glob("*/run.json")
    assert json.loads(record.read_text())["status"] == "finished"
    assert sha256_tree([venv / "lib"]) == before


def test_its_images_have_the_same_inputs_as_the_checkouts(project, venv, clone):
    """Where this fails for a recipe, name its new folder in pyproject.toml's `include`."""

    def checksums(root):
        path = {"PYTHONPATH": project.command_path(root)}
        return call(sys.executable, "-c", IMAGE_CHECKSUMS, variables=path).splitlines()

    (installed,) = venv.glob(f"lib/*/site-packages/{PACKAGE}")
    assert len(checksums(clone)) > len(all_recipes())
    assert checksums(installed) == checksums(clone)


def test_every_build_back_end_is_pinned_to_one_release():
    (hatchling, *its_needs) = read_toml(ROOT / "pyproject.toml")["build-system"]["requires"]
    assert all("==" in requirement for requirement in [hatchling, *its_needs])
    patterns = ["shared/pyproject.toml", "*/*/pyproject.toml", "cli/**/pyproject.toml.in"]
    files = [file for pattern in patterns for file in ROOT.glob(pattern)]
    assert len(files) > len(all_recipes())
    assert [file for file in files if f'requires = ["{hatchling}"]' not in file.read_text()] == []
