"""A package index on the loopback, with upload times, and recipes that are locked against it."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from pinbook import locks
from pinbook.project import ROOT, RecipeFolder
from pinbook_shared.files import cache_dir

LOCK_DAY = "2024-01-01"


def wheel(name, version, files, requires=(), python=">=3"):
    info = f"{name}-{version}.dist-info"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    metadata += [f"Requires-Python: {python}", *(f"Requires-Dist: {each}" for each in requires)]
    files = files | {
        f"{info}/METADATA": "\n".join(metadata),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return f"{name}-{version}-py3-none-any.whl", packed.getvalue()


class Index(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Pages)
        self.listings, self.files, self.fetched = {}, {}, []
        self.gives_times = self.answers = True

    def release(self, name, version, day, code="", requires=(), python=">=3", files=None):
        files = files or {f"{name}/__init__.py": f"version = {version!r}\n{code}"}
        return self.add(name, *wheel(name, version, files, requires, python), day, python)

    def add(self, name, file, content, day, python=">=3"):
        self.files[file] = content
        entry = {"filename": file, "url": f"/files/{file}", "requires-python": python}
        entry["hashes"] = {"sha256": hashlib.sha256(content).hexdigest()}
        self.listings.setdefault(name, []).append((entry, f"{day}T12:00:00Z"))
        return file

    def spoil(self, file):
        """It resolves as before, and fails its checksum when it is installed."""
        for entry, _ in self.listings[file.partition("-")[0]]:
            if entry["filename"] == file:
                entry["hashes"] = {"sha256": "0" * 64}


class Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        index, name = self.server, self.path.strip("/").rpartition("/")[2]
        index.fetched.append(name)
        if not index.answers or name not in index.listings | index.files:
            self.send_error(404 if index.answers else 503)
            return
        body = index.files.get(name)
        if body is None:
            files = [
                entry | {"upload-time": time} if index.gives_times else entry
                for entry, time in index.listings[name]
            ]
            body = json.dumps({"meta": {"api-version": "1.1"}, "files": files}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def index(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    (tmp_path / "wheels").mkdir()
    with Index() as server:
        monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{server.server_port}/simple")
        monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "wheels"))
        monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
        monkeypatch.setenv("UV_HTTP_RETRIES", "0")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def cpu_torch(tmp_path):
    """Puts a CPU build in the wheel folder, which then stands in for the maker's page."""

    def add(version):
        file, content = wheel("torch", f"{version}+cpu", {"torch/__init__.py": ""})
        (tmp_path / "wheels" / file).write_bytes(content)

    return add


class OwnRecipe:
    """The toy in a user's folder. Its one real dependency lends it pytest and shared's needs."""

    def __init__(self, place, index):
        self.place, self.path = place, place / "my work 项目" / "toy-mean"
        lent = sysconfig.get_path("purelib")
        index.release("toolbox", "1", "2010-01-01", files={"toolbox.pth": lent})
        ignore = shutil.ignore_patterns("__pycache__", "test_*")
        shutil.copytree(ROOT / "tests" / "toy-mean", self.path, ignore=ignore)
        self.edit("recipe.toml", lambda text: text.replace("2026-12-31", LOCK_DAY))

    def edit(self, name, change):
        file = self.path / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(change(file.read_text()) if callable(change) else change)

    def lock(self, *dependencies):
        listed = json.dumps(["toolbox", *dependencies])
        self.edit("pyproject.toml", f"[project]\ndependencies = {listed}\n")
        for lock, inputs in locks.locks_of(RecipeFolder(self.path).environment("cpu")):
            locks.write_lock(lock, inputs)

    def start(self, *arguments):
        (self.place / "tmp").mkdir(exist_ok=True)
        if not (self.place / "cache").exists():  # It borrows the Pythons.
            (self.place / "cache").mkdir()
            (self.place / "cache" / "venvs").symlink_to(cache_dir("venvs"))
        variables = {"PYTHONPATH": os.environ["PYTHONPATH"], "DISABLE_PLOT": "1"}
        variables |= {"PINBOOK_CACHE": self.place / "cache", "TMPDIR": self.place / "tmp"}
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "pinbook", "drift", *arguments],
            cwd=self.path.parent,
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def drift(self, *arguments, status):
        before = self.contents()
        process = self.start(*arguments)
        stdout, self.stderr = process.communicate(timeout=900)
        assert process.returncode == status, stdout + self.stderr
        assert "Traceback" not in self.stderr, self.stderr
        assert self.contents() == before
        assert self.leftovers() == []
        return json.loads(stdout) if "--json" in arguments else stdout

    def contents(self):
        return {path: path.is_file() and path.read_bytes() for path in self.path.parent.rglob("*")}

    def leftovers(self):
        return [*Path(self.place, "cache").glob("derived/*"), *Path(self.place, "tmp").iterdir()]


@pytest.fixture
def recipe(tmp_path, index):
    return OwnRecipe(tmp_path, index)
