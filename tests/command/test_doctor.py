"""doctor, on a machine from which only loopback can be reached."""

import os
import re
import shutil
from pathlib import Path

import pytest

from pinbook import doctor
from pinbook.project import ROOT, RecipeFolder

CLOSED_PORT = "127.0.0.1:9"
NO_ENGINE = {"DOCKER_HOST": "unix:///nonexistent/docker.sock"}
DOWNLOADS = """
[sources.weights]
url = "https://huggingface.co/maker/model/resolve/1/weights.bin"
sha256 = "{zeros}"
credit = ""

[sources.moved]
url = "{url}/old/moved.txt"
also_at = ["{url}/new/moved.txt"]
sha256 = "{zeros}"
credit = ""

[variants.cuda]
wheel_pages = {{ torch = "{url}/torch/" }}
wheels = [{{ url = "{url}/plugin-1-py3-none-any.whl" }}]
"""

pytestmark = pytest.mark.usefixtures("only_loopback")


@pytest.fixture
def report(project, only_loopback):
    def run(status, **variables):
        ran = project("doctor", variables=only_loopback | variables, status=status)
        assert "hunter2" not in ran.stdout + ran.stderr
        return ran.stdout

    return run


def test_it_names_a_missing_engine_and_what_cannot_be_reached(report):
    said = report(
        1,
        **NO_ENGINE,
        PIP_INDEX_URL=f"http://user:hunter2@{CLOSED_PORT}/simple",
        CONDA_CHANNEL_ALIAS=f"http://user:hunter2@{CLOSED_PORT}",
        PINBOOK_DATA_MIRROR="absent",
        PINBOOK_CACHE="cache",
    )
    for line in ["missing  engine", "missing  package index", "absent does not", "disk space at"]:
        assert line in said
    assert "missing  digits.txt: PINBOOK_DATA_MIRROR: no such" in said
    assert re.search(r"Python 3\.11: .*127\.0\.0\.1: no connection", said)


def test_it_asks_for_makers_wheels_and_for_each_download(served, monkeypatch):
    folder = Path(shutil.copytree(ROOT / "tests" / "toy-mean", "toy-mean")).resolve()
    with (folder / "recipe.toml").open("a") as manifest:
        manifest.write(DOWNLOADS.format(url=served.url, zeros="0" * 64))
    monkeypatch.setattr(doctor, "all_recipes", lambda: [RecipeFolder(folder)])
    monkeypatch.setenv("HF_ENDPOINT", f"{served.url}/hub")
    monkeypatch.setenv("PINBOOK_CACHE", "cache")
    for name in ("PINBOOK_DATA_MIRROR", "PIP_FIND_LINKS", "PIP_NO_INDEX"):
        monkeypatch.delenv(name, raising=False)

    def missing():
        return {found.subject.split(",")[0] for found in doctor._downloads("cuda") if found.problem}

    wheel = "plugin-1-py3-none-any.whl"
    assert missing() == {"torch", wheel, "digits.txt", "weights.bin", "moved.txt"}
    for name in ("torch/index.html", "hub/maker/model/resolve/1/weights.bin", "new/moved.txt"):
        Path(name).parent.mkdir(parents=True)
        Path(name).touch()
    assert missing() == {wheel, "digits.txt"}
    Path("held").mkdir()
    for name in (wheel, "digits.txt"):
        Path("held", name).touch()
    monkeypatch.setenv("PIP_FIND_LINKS", "held")
    monkeypatch.setenv("PINBOOK_DATA_MIRROR", "held")
    assert missing() == set()


def test_it_names_an_unreachable_registry(report, docker):
    said = report(1, PINBOOK_BASE="", PINBOOK_REGISTRY=CLOSED_PORT, PINBOOK_CACHE="cache")
    assert "ok       buildx" in said
    assert f"missing  base image {CLOSED_PORT}/library/python" in said
    assert "stand-in base" in said
    assert "The default runtime here is venv" in said


def test_it_names_a_missing_buildx(report, docker, tmp_path):
    wrapper = tmp_path / "docker"
    wrapper.write_text(
        f'#!/bin/sh\n[ "$1" = buildx ] && echo "unknown command" >&2 && exit 1\n'
        f'exec {shutil.which("docker")} "$@"\n'
    )
    wrapper.chmod(0o755)
    assert "missing  buildx" in report(1, PATH=f"{tmp_path}:{os.environ['PATH']}")
