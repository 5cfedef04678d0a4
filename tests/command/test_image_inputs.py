"""Which edits change an image, and which change a run's `source`. No engine is needed."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

IDENTITIES = """
import json, toy_mean
from pinbook import image_inputs, project
image = image_inputs.checksum(project.find_recipe("toy-mean").environment("cpu"))
print(json.dumps([image, toy_mean.recipe._environment()["source"]]))
"""
TOY = "recipes/toy-mean"
KERNEL = "extras/script/src/pinbook_shared/script/kernel.py"
SUPERVISOR = "extras/ranks/src/pinbook_shared/launch/supervisor.py"


@pytest.fixture
def changes(project):
    """Edits files, and says which of the two has changed."""
    root = Path(shutil.copytree(project.root, "copy")).resolve()
    variables = {"PYTHONPATH": f"{project.command_path(root)}:{root / TOY / 'src'}"}

    def identities():
        printed = subprocess.check_output([sys.executable, "-B", "-c", IDENTITIES], env=variables)
        return dict(zip(["image", "source"], json.loads(printed), strict=True))

    known = identities()

    def edit(*names, first_line="# A comment."):
        for file in (root / name for name in names):
            file.write_text(f"{first_line}\n{file.read_text() if file.exists() else ''}")
        before = dict(known)
        known.update(identities())
        return {name for name in known if known[name] != before[name]}

    return edit


def test_what_the_variant_does_not_run_changes_neither(changes):
    pages = [f"{TOY}/{name}" for name in ("README.md", "lesson.ipynb", "bench.py")]
    locks = [f"{TOY}/locks/{name}.txt" for name in ("cuda", "cpu.arm64", "cpu-peers")]
    tests = [f"{TOY}/tests/test_toy.py", "extras/testing/src/pinbook_shared/testing.py"]
    others = [KERNEL, SUPERVISOR, "cli/pinbook/main.py", f"{TOY}/src/toy_mean/.DS_Store"]
    assert changes(*pages, *locks, *tests, *others) == set()


def test_what_it_runs_changes_them(changes):
    assert changes(f"{TOY}/src/toy_mean/training.py") == {"image", "source"}
    assert changes("shared/src/pinbook_shared/files.py") == {"image", "source"}
    assert changes(f"{TOY}/locks/cpu.txt") == {"image"}
    assert changes("images/install.py") == {"image"}
    assert changes(f"{TOY}/recipe.toml", first_line='launcher = "msrun"') == {"image", "source"}
    assert changes(SUPERVISOR) == {"image", "source"}
    assert changes(KERNEL) == set()
