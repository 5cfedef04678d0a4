"""A bundle's round trip through a real engine."""

import json
import os
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

from pinbook import engine

IMAGE = "pinbook/toy-mean:cpu"
# With no base and no registry, any build would fail.
FAR_AWAY = {"PINBOOK_BASE": "", "PINBOOK_REGISTRY": "127.0.0.1:9"}


@pytest.fixture(scope="module")
def bundle(project, docker, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    (folder / "digits.txt").write_text("1 2 3 4 5 6 7 8 9\n")
    file = folder / "toy, 玩具.tar"
    # A cache of its own, since other tests need the download to be missing from the project's.
    variables = {"PINBOOK_DATA_MIRROR": str(folder), "PINBOOK_CACHE": str(folder / "cache")}
    project("bundle", "toy-mean", "--profile", "hasty", "-o", file, variables=variables)
    return file


def test_after_loading_a_run_neither_builds_nor_downloads(project, bundle):
    packed = engine.image_id(IMAGE)
    assert engine.problem("rmi", IMAGE) is None
    far = {**FAR_AWAY, "PINBOOK_CACHE": str(Path("cache").resolve())}

    assert "Run it with" in project("bundle", "--load", bundle, variables=far).stderr
    ran = project("run", "toy-mean", "--profile=hasty", "--out=run", variables=far, status=1)

    assert "Building" not in ran.stderr
    record = json.loads(Path("run/run.json").read_text())
    assert record["image"]["id"] == packed
    assert record["claims"][0]["status"] == "failed"  # It applies, so these were the right data.


def test_the_plain_commands_need_only_docker(bundle):
    engine.ask("rmi", IMAGE)
    here = Path("a, b: 远方")
    here.mkdir()
    subprocess.run(["tar", "-xf", bundle], cwd=here, check=True)
    ran = subprocess.run(["sh", "toy-mean-cpu-bundle/run.sh", "--out", "mine"], cwd=here)
    record = json.loads((here / "out/mine/run.json").read_text())
    assert (ran.returncode, record["profile"]) == (1, "hasty")
    assert record["claims"][0]["status"] == "failed"


@pytest.mark.parametrize(
    "command", [["bundle", "-o", "new"], ["release", "--registry=127.0.0.1:9"]]
)
def test_private_files_in_the_recipes_folder_are_not_handed_out(project, docker, command):
    shutil.copytree(project.root, "copy")
    copy = type(project)(Path("copy").resolve(), Path("cache").resolve())
    (copy.root / ".gitignore").write_text("*.csv\n__pycache__\n")
    for step in (["init", "-q"], ["add", "."]):
        subprocess.run(["git", *step], cwd=copy.root, check=True)
    for name in ("src/客户.csv", "left-out.csv", "src/.DS_Store", "src/__pycache__/a.pyc"):
        (copy.recipe / name).parent.mkdir(exist_ok=True)
        (copy.recipe / name).touch()
    assert "toy-mean/src/客户.csv, which" in copy(*command, "toy-mean", status=2).stderr


def test_a_bundle_of_other_source_is_installed_and_said_to_go_unused(project, docker):
    try:
        loaded = project("bundle", "--load", Path(__file__).with_name("format-1.bundle"))
        assert engine.image_id("pinbook/fixture:cpu")
    finally:
        engine.ask("rmi", "pinbook/fixture:cpu")
    assert "will not use it" in loaded.stderr
    assert "sh fixture-cpu-bundle/run.sh" in loaded.stderr


def test_a_bundle_appears_whole_or_not_at_all_and_replaces_nothing(project, bundle):
    Path("taken").write_text("mine")
    assert "exists" in project("bundle", "toy-mean", "-o", "taken", status=2).stderr
    assert "not a folder" in project("bundle", "toy-mean", "-o", "no/such", status=2).stderr

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20 << 20, 20 << 20))

    failed = project("bundle", "toy-mean", "-o", "new", preexec_fn=fill_the_disk, status=1)
    assert "File too large" in failed.stderr
    assert os.listdir() == ["taken"]  # noqa: PTH208
    assert Path("taken").read_text() == "mine"


@pytest.mark.parametrize("arguments", [[], ["toy-mean"], ["toy-mean", "--load", __file__]])
def test_packing_and_loading_do_not_mix(project, arguments):
    assert "either" in project("bundle", *arguments, status=2).stderr
