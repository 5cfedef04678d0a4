"""Installing a lock: pinned build tools, and wheels that are named by their address."""

import io
import json
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path
from urllib.parse import quote

import pytest
from uv import find_uv_bin

from install import HEADER_PREFIX, InstallError, sync
from pinbook_shared.files import sha256_file

PROJECT = b'[build-system]\nrequires = ["toy-builder"]\nbuild-backend = "toy_builder"\n'
BUILDER = """
import shutil
def build_wheel(folder, *_, **__):
    open({mark!r}, "w").close()
    return shutil.copy({wheel!r}, folder).rpartition("/")[2]
"""


def wheel(folder, name, source, version="1"):
    path = Path(folder, f"{name}-{version}-py3-none-any.whl").resolve()
    with zipfile.ZipFile(path, "w") as file:
        file.writestr(f"{name}.py", source)
        info = f"{name}-{version}.dist-info"
        file.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        )
        file.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        file.writestr(f"{info}/RECORD", "")
    return path


def lock(name, package, file):
    Path(name).write_text(f"{package}==1 --hash=sha256:{sha256_file(file)}\n")
    return Path(name).resolve()


def test_a_back_end_that_the_build_lock_lacks_never_runs(tmp_path, monkeypatch):
    index, mark = tmp_path / "index", tmp_path / "ran"
    index.mkdir()
    built = wheel(".", "toy_source", "")
    builder = wheel(index, "toy_builder", BUILDER.format(mark=str(mark), wheel=str(built)))
    source = index / "toy_source-1.tar.gz"
    with tarfile.open(source, "w:gz") as tar:
        member = tarfile.TarInfo("toy_source-1/pyproject.toml")
        member.size = len(PROJECT)
        tar.addfile(member, io.BytesIO(PROJECT))
    monkeypatch.setenv("PIP_FIND_LINKS", str(index))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "cache"))
    uv, packages = find_uv_bin(), lock("lock.txt", "toy-source", source)
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, "venv"], check=True)

    for wrong in (lock("other.txt", "another", builder), lock("hash.txt", "toy-builder", built)):
        with pytest.raises(InstallError):
            sync(uv, packages, wrong, "--python", "venv")
        assert not mark.exists()

    sync(uv, packages, lock("build.txt", "toy-builder", builder), "--python", "venv")
    assert mark.exists()


@pytest.mark.parametrize(
    ("find_links", "offline", "source"),
    [
        ("{}/held/", "", "held"),
        ("{}/held/", "1", "held"),
        ("held", "1", None),
        ("{}/empty/", "", "maker"),
        ("empty", "", "maker"),
    ],
)
def test_a_wheel_with_an_address_is_sought_in_find_links_first(
    served, monkeypatch, find_links, offline, source
):
    for folder in ("held", "empty", "maker"):
        Path(folder).mkdir()
    file = wheel("maker", "toy_plugin", "", "1+cpu")
    shutil.copy(file, "held")
    wheels = [{"url": f"{served.url}/maker/{quote(file.name)}", "sha256": sha256_file(file)}]
    packages = Path("lock.txt").resolve()
    packages.write_text(HEADER_PREFIX + json.dumps({"wheels": wheels}))
    monkeypatch.setenv("PIP_FIND_LINKS", find_links.format(served.url))
    monkeypatch.setenv("PIP_NO_INDEX", offline)
    monkeypatch.setenv("UV_NO_CACHE", "1")

    sync(find_uv_bin(), packages, packages, "--python", sys.executable, "--target=target")

    assert Path("target/toy_plugin.py").exists()
    asked = {path.split("/")[1] for path in served.paths if path.endswith(".whl")}
    assert asked == ({source} if source else set())
