import fcntl
import os
import shutil

import pytest

from pinbook import storage
from pinbook.pythons import python_folder
from pinbook.venvs import venv_key

DOWNLOAD = f"downloads/{'a' * 64}/data.zip"
OLD_VENV = "venvs/toy-mean-cpu-0123456789ab/pinbook.lock"
OLD_PYTHON = "venvs/python-3.11-0123456789ab/pinbook.lock"
RUN = ["derived/toy-mean/first/run.json", "derived/toy-mean/first/metrics.jsonl"]
STRANGERS = ["venvs/my-project/pyvenv.cfg", "downloads/holiday/photo.jpg", "notes.txt"]
STRANGERS += ["derived/images/thesis.png", "derived/drift-analysis/plot.png"]
STRANGERS += ["venvs/api-202601151030/pyvenv.cfg"]
ANOTHER_FOLDERS_VENV = "venvs/my-blog-script-0123456789ab/pinbook.lock"

# Stands for docker: a real one would remove the images that other tests are using.
MOCK_DOCKER = """#!/bin/sh
echo "$@" >> "$0.log"
case "$1 $2" in
"images pinbook/*")
  echo '{"Repository": "pinbook/toy-mean", "Tag": "cpu", "Size": "1.5GB"}'
  echo '{"Repository": "pinbook/toy-mean", "Tag": "cpu-mine", "Size": "1.6GB"}'
  echo '{"Repository": "pinbook/stand-in-base", "Tag": "3.11", "Size": "278MB"}' ;;
"rmi $REFUSED") echo "a container is using it" >&2; exit 1 ;;
"buildx du")
  echo '{"ID": "top", "Parents": ["venv"], "Description": "WORKDIR /out", "Size": "4kB"}'
  echo '{"ID": "venv", "Parents": ["base"], "Description": "/opt/pinbook", "Size": "361.5MB"}'
  echo '{"ID": "other", "Parents": ["base"], "Description": "RUN make", "Size": "1GB"}'
  echo '{"ID": "base", "Parents": null, "Description": "", "Size": "64MB"}' ;;
esac
"""


@pytest.fixture
def cache(project, tmp_path):
    current = f"venvs/toy-mean-cpu-{venv_key(project.recipe / 'locks' / 'cpu.txt')}/pinbook.lock"
    python = f"venvs/{python_folder('3.11').name}/pinbook.lock"
    venvs = OLD_VENV, OLD_PYTHON, ANOTHER_FOLDERS_VENV, current, python
    for name in [DOWNLOAD, *venvs, "derived/kernels/one", *RUN, *STRANGERS]:
        (tmp_path / "cache" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "cache" / name).write_bytes(bytes(2000))
    return tmp_path / "cache"


@pytest.fixture
def clean(project, cache, tmp_path):
    (tmp_path / "docker").write_text(MOCK_DOCKER)
    (tmp_path / "docker").chmod(0o755)
    variables = {"PINBOOK_CACHE": str(cache), "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    return lambda *kinds, **options: project("clean", *kinds, variables=variables, **options)


def files(cache):
    return {str(x.relative_to(cache)) for x in cache.rglob("*") if x.is_file()} - {"in-use.lock"}


def test_alone_it_shows_sizes_and_removes_nothing(clean, cache, tmp_path):
    before = files(cache)
    rows = [line.replace("│", " ").split()[:4] for line in clean().stdout.splitlines()]
    assert ["images", "1", "1.5", "GB"] in rows
    assert ["derived", "2", "6.0", "kB"] in rows
    assert files(cache) == before
    assert "rmi" not in (tmp_path / "docker.log").read_text()


def test_it_removes_only_the_kinds_named(clean, cache):
    before = files(cache)
    clean("old-venvs", "downloads")
    assert before - files(cache) == {OLD_VENV, OLD_PYTHON, DOWNLOAD}


def test_all_leaves_runs_and_what_is_not_ours(clean, cache, tmp_path):
    assert "holds a run" in clean("all").stderr
    assert files(cache) == {*RUN, *STRANGERS}
    calls = (tmp_path / "docker.log").read_text().splitlines()
    assert [call for call in calls if "rmi" in call or "prune" in call] == [
        "rmi pinbook/toy-mean:cpu",
        "buildx prune --force --all --filter=id~=venv|top",
    ]


def test_one_refusal_does_not_stop_the_rest(clean, tmp_path):
    (tmp_path / "docker").write_text(MOCK_DOCKER.replace("$REFUSED", "pinbook/toy-mean:cpu"))
    assert "a container is using it" in clean("images", "build-cache", status=1).stderr
    assert "prune" in (tmp_path / "docker.log").read_text()


def test_an_interruption_leaves_no_half_of_a_folder_to_train_on(clean, cache, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setenv("PINBOOK_CACHE", str(cache))
    (kernels,) = [item for item in storage._derived() if item.name == "kernels"]
    monkeypatch.setattr(shutil, "rmtree", interrupt)
    with pytest.raises(KeyboardInterrupt):
        kernels.remove()
    monkeypatch.undo()
    assert not (cache / "derived/kernels").exists()
    clean("derived")
    assert not list(cache.rglob("one"))


def test_a_command_that_enters_no_recipe_holds_the_cache_too(project, cache):
    project("list", variables={"PINBOOK_CACHE": str(cache)})
    assert (cache / "in-use.lock").exists()


def test_it_takes_nothing_from_under_a_job(clean, cache):
    before = files(cache)
    with (cache / "in-use.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        assert "is using" in clean("all", status=2).stderr
    assert files(cache) == before
