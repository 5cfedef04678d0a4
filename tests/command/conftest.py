"""A copy of the project whose only recipe is the toy, added as a user would add one."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from pinbook import engine
from pinbook.project import COMMAND_SOURCES

ROOT = Path(__file__).parents[2]
SPINE = ["cli", "shared", "extras", "images", "docs", "tests/contract"]
ROOT_FILES = ["pinbook", "pyproject.toml", "docker-bake.hcl", ".dockerignore"]
ROOT_FILES += ["tox.ini", "toxfile.py"]


def command_path(root):
    return ":".join(str(root / folder.relative_to(ROOT)) for folder in COMMAND_SOURCES)


class Project:
    command_path = staticmethod(command_path)

    def __init__(self, root, cache):
        self.root = root
        self.recipe = root / "recipes" / "toy-mean"
        self.variables = {
            **os.environ,
            "PYTHONPATH": command_path(root),
            "PINBOOK_CACHE": str(cache),
        }
        self.variables.pop("PINBOOK_DATA_MIRROR", None)

    def start(self, *arguments, variables=None, **options):
        command = [sys.executable, "-P", "-m", "pinbook", *map(str, arguments)]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        env = {**self.variables, **(variables or {})}
        return subprocess.Popen(command, env=env, text=True, **pipes, **options)

    def __call__(self, *arguments, status=0, stdin="", **options):
        process = self.start(*arguments, **options)
        stdout, stderr = process.communicate(stdin, timeout=900)
        assert process.returncode == status, stdout + stderr
        return subprocess.CompletedProcess(arguments, status, stdout, stderr)


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    place = tmp_path_factory.mktemp("project")
    project = Project(place / "pin book 项目", place / "cache")
    ignore = shutil.ignore_patterns("__pycache__")
    for folder in SPINE:
        shutil.copytree(ROOT / folder, project.root / folder, ignore=ignore)
    for name in ROOT_FILES:
        shutil.copy(ROOT / name, project.root)
    shutil.copytree(ROOT / "tests" / "toy-mean", project.recipe, ignore=ignore)
    project("lock", "toy-mean")
    return project


def toy_images():
    listing = engine.ask("images", "--format={{.Repository}}:{{.Tag}}", "pinbook/toy-mean")
    return set(listing.stdout.split())


@pytest.fixture(scope="session")
def docker():
    if os.environ.get("PINBOOK_TEST_RUNTIME") == "venv":
        pytest.skip("the venv runtime was asked for")
    if problem := engine.engine_problem():
        pytest.skip(problem.cause)
    before = toy_images()
    yield "docker"
    engine.ask("rmi", *toy_images() - before)


@pytest.fixture(params=["venv", "docker"])
def runtime(request):
    return request.getfixturevalue("docker") if request.param == "docker" else "venv"


@pytest.fixture(scope="session", autouse=True)
def _with_ctrl_c():
    """A shell's background job ignores SIGINT, and so would the commands that it starts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def pip(tmp_path_factory):
    """The command of plain pip, as it comes with Python."""
    venv = tmp_path_factory.mktemp("pip")
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    return [venv / "bin" / "python", "-I", "-m", "pip"]


class _Files(SimpleHTTPRequestHandler):
    def log_request(self, *_):
        self.server.paths.append(self.path)

    def log_message(self, *_):
        pass


@pytest.fixture
def served(tmp_path):
    """The test's folder, on loopback. `paths` are those that were asked for."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Files, directory=tmp_path)) as server:
        server.url, server.paths = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def only_loopback(monkeypatch):
    """Every other host lies behind a proxy that does not answer."""
    variables = dict.fromkeys(["http_proxy", "https_proxy"], "http://127.0.0.1:9")
    variables |= {"no_proxy": "127.0.0.1"}
    variables |= {name.upper(): value for name, value in variables.items()}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return variables
