"""A source package is built only by tools that a lock pins by hash."""

import io
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from uv import find_uv_bin

from install import InstallError, sync
from pinbook.uv_tool import find_python
from pinbook_shared.files import sha256_file

PROJECT = b'[build-system]\nrequires = ["toy-builder"]\nbuild-backend = "toy_builder"\n'
BUILDER = """
import shutil
def build_wheel(folder, *_, **__):
    open({mark!r}, "w").close()
    return shutil.copy({wheel!r}, folder).rpartition("/")[2]
"""


def wheel(folder, name, source):
    path = Path(folder, f"{name}-1-py3-none-any.whl").resolve()
    with zipfile.ZipFile(path, "w") as file:
        file.writestr(f"{name}.py", source)
        info = f"{name}-1.dist-info"
        file.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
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


def test_the_advice_for_a_missing_python_needs_no_uv_on_the_path():
    with pytest.raises(InstallError) as raised:
        find_python("3.99")
    assert find_uv_bin() in str(raised.value)
