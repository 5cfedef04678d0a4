"""Servers on the loopback: a package index with upload times, and an image registry."""

import hashlib
import io
import json
import os
import shutil
import socket
import subprocess
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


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


def forget_answers():
    from pinbook.locks import ask_uv  # The recipes' environments read this file, and lack it.

    ask_uv.cache_clear()


class Index(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Pages)
        self.listings, self.files, self.fetched = {}, {}, []
        self.gives_times = self.answers = True

    def release(self, name, version, day, code="", requires=(), python=">=3", files=None):
        files = files or {f"{name}/__init__.py": f"version = {version!r}\n{code}"}
        return self.add(name, *wheel(name, version, files, requires, python), day, python)

    def add(self, name, file, content, day, python=">=3"):
        forget_answers()
        self.files[file] = content
        entry = {
            "size": len(content),
            "filename": file,
            "url": f"/files/{file}",
            "requires-python": python,
        }
        entry["hashes"] = {"sha256": hashlib.sha256(content).hexdigest()}
        self.listings.setdefault(name, []).append((entry, f"{day}T12:00:00Z"))
        return file

    def yank(self, file):
        forget_answers()
        for entry, _ in self.listings[file.partition("-")[0]]:
            entry["yanked"] = entry["filename"] == file

    def spoil(self, file):
        """It resolves as before, and fails its checksum when it is installed."""
        forget_answers()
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
                entry | {"upload-time": day} if index.gives_times else entry
                for entry, day in index.listings[name]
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
    forget_answers()


@pytest.fixture
def cpu_torch(tmp_path):
    """Puts a CPU build in the wheel folder, which then stands in for the maker's page."""

    def add(version):
        file, content = wheel("torch", f"{version}+cpu", {"torch/__init__.py": ""})
        (tmp_path / "wheels" / file).write_bytes(content)

    return add


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    if not shutil.which("docker-registry"):
        pytest.skip("Debian's docker-registry is not installed")
    folder = tmp_path_factory.mktemp("registry")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    storage = {"filesystem": {"rootdirectory": str(folder)}}
    settings = {"version": "0.1", "storage": storage, "http": {"addr": f"127.0.0.1:{port}"}}
    (folder / "config.yml").write_text(json.dumps(settings))
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["docker-registry", "serve", folder / "config.yml"], **quiet) as server:
        try:
            while server.poll() is None:
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield f"127.0.0.1:{port}/owner"
        finally:
            server.kill()
