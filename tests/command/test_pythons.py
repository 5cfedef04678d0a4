"""The Pythons that pinbook brings, and the channel that they come from."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from install import InstallError
from pinbook import pythons
from pinbook.channel import channel_address
from pinbook.new.dating import PYTHONS
from pinbook.project import MACHINES, all_recipes
from pinbook_shared.errors import InputError

LIBRARIES_IN_USE = """
import ctypes, pyexpat, sqlite3, ssl, sys
ctypes.CDLL("libgomp.so.1"), ctypes.CDLL("libstdc++.so.6")
mapped = {line.split(None, 5)[-1].strip() for line in open("/proc/self/maps")}
print(sys.base_prefix, *mapped, sep="\\n")
"""


@pytest.fixture
def new_machine(tmp_path, monkeypatch):
    """It has no Python but python3, and its channel is on a closed port."""

    def arrive():
        monkeypatch.setenv("PINBOOK_CACHE", str(tmp_path / "my cache 缓存"))
        monkeypatch.setenv("CONDA_CHANNEL_ALIAS", "http://me:hunter2@127.0.0.1:9")
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.delenv("PINBOOK_DATA_MIRROR", raising=False)
        monkeypatch.setattr(pythons, "hosts_python", lambda version: None)
        return pythons.find_python.__wrapped__

    return arrive


def test_a_mirror_supplies_a_python_that_has_its_own_libraries(new_machine, served, monkeypatch):
    for path, file in zip(
        pythons.pinned_files("3.11"), pythons.fetch_packages("3.11"), strict=True
    ):
        Path("conda-forge", path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, Path("conda-forge", path))
    find_python = new_machine()
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", served.url)

    python = find_python("3.11")

    prefix, *used = subprocess.check_output(
        [python, "-c", LIBRARIES_IN_USE], text=True
    ).splitlines()
    assert "my cache 缓存" in prefix
    for library in ("libgomp.so", "libstdc++.so", "libssl.so", "libexpat.so"):
        assert [Path(file).parent for file in used if library in file] == [Path(prefix, "lib")]
    served.paths.clear()
    assert (find_python("3.11"), served.paths) == (python, [])


def test_a_package_with_other_bytes_is_not_unpacked(new_machine, served, monkeypatch):
    first = Path("conda-forge", next(iter(pythons.pinned_files("3.11"))))
    first.parent.mkdir(parents=True)
    first.write_text("other bytes")
    find_python = new_machine()
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", served.url)
    with pytest.raises(InstallError, match="wrong checksum"):
        find_python("3.11")
    assert not pythons.python_folder("3.11").exists()


def test_a_channel_out_of_reach_is_named_without_its_password(new_machine):
    with pytest.raises(InstallError, match=r"no connection.*CONDA_CHANNEL_ALIAS") as raised:
        new_machine()("3.11")
    assert "hunter2" not in str(raised.value)


def test_a_mirror_is_not_advised_for_a_python_that_is_not_pinned(new_machine):
    with pytest.raises(InstallError, match=r"Install Python 3\.5, so that"):
        new_machine()("3.5")


def test_the_machines_python_stands_in_where_the_channel_is_out_of_reach(
    new_machine, monkeypatch, capsys
):
    hosts_python = pythons.hosts_python
    find_python = new_machine()
    monkeypatch.setattr(pythons, "hosts_python", hosts_python)
    Path("python3.11").symlink_to(Path(sys.executable).resolve())
    assert Path(find_python("3.11")).resolve() == Path(sys.executable).resolve()
    assert "the pinned Python cannot be had" in capsys.readouterr().err


@pytest.mark.parametrize(
    "condarc",
    [
        "channel_alias: http://m.example/cloud/",
        "channels: [defaults]\ncustom_channels:\n  conda-forge: http://m.example/cloud",
        "channels:\n  - http://m.example/pkgs/main/\n  - http://m.example/cloud/conda-forge/",
        "\ufeffchannels:\r\ncustom_channels:\r\nchannel_alias: http://m.example/cloud\r\n",
    ],
)
def test_the_mirror_in_a_condarc_is_taken(monkeypatch, condarc):
    Path("condarc").write_text(condarc)
    monkeypatch.setenv("CONDARC", "condarc")
    monkeypatch.delenv("CONDA_CHANNEL_ALIAS", raising=False)
    assert channel_address() == "http://m.example/cloud/conda-forge"
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", "http://other.example")
    assert channel_address() == "http://other.example/conda-forge"


@pytest.mark.parametrize("condarc", ["channels: [http://me:hunter2@m.example", "- conda-forge"])
def test_a_broken_condarc_is_named(monkeypatch, condarc):
    Path("condarc").write_text(condarc)
    monkeypatch.setenv("CONDARC", "condarc")
    with pytest.raises(InputError, match=r"^condarc (is|does) not [\w ]+$"):
        channel_address()


def test_every_python_that_is_needed_is_pinned_by_hash_and_by_no_address():
    needed = {(x.python, x.platform) for recipe in all_recipes() for x in recipe.environments()}
    pinned = {(x, platform) for platform in MACHINES for x in pythons.pinned_versions(platform)}
    assert needed | {(version, "amd64") for version in PYTHONS} <= pinned
    for version, platform in pinned:
        for line in pythons.python_lock(version, platform).read_text().splitlines()[2:]:
            assert re.fullmatch(r"(noarch|linux-[a-z]*64)/[\w.+-]+ [0-9a-f]{64}", line)
