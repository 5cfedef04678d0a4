import io
import random
import stat
import sys
import tarfile
import zipfile

import pytest

from pinbook_shared.data import archives, unpack
from pinbook_shared.errors import InputError

FILES = {"set/a.txt": b"one", "set/猫/b.txt": random.Random(0).randbytes(20_000)}


def pack(path, files):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return path
    with tarfile.open(path, "w" if path.suffix == ".tar" else f"w:{path.suffix[1:]}") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return path


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.suffix != ".lock")
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


@pytest.fixture(params=["a.zip", "a.tar", "a.tar.gz", "a.tar.xz"])
def path(request, tmp_path):
    return tmp_path / request.param


def test_an_archive_is_unpacked_once_for_each_content(path):
    folder = unpack(pack(path, FILES))
    assert contents(folder) == FILES
    first = folder.stat().st_ino
    assert unpack(path).stat().st_ino == first
    assert contents(unpack(pack(path, {"new": b""}))) == {"new": b""}


@pytest.mark.parametrize("name", ["../out", "{}/out", "set/../../out", "..\\out"])
def test_a_name_that_leaves_the_folder_is_refused(path, private_cache, name):
    with pytest.raises(InputError, match="points outside"):
        unpack(pack(path, FILES | {name.format(private_cache): b"x"}))
    assert not contents(private_cache)


def test_links_are_refused(tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        archive.addfile(link)
    entry = zipfile.ZipInfo("link")
    entry.external_attr = stat.S_IFLNK << 16
    for path in (tmp_path / "a.tar", pack(tmp_path / "a.zip", {entry: str(tmp_path)})):
        with pytest.raises(InputError, match="is a link"):
            unpack(path)


@pytest.mark.parametrize("kept", [0, 100, 1024, 10_000])
def test_an_archive_that_was_cut_short_leaves_nothing(path, private_cache, kept):
    path.write_bytes(pack(path, FILES).read_bytes()[:kept])
    with pytest.raises(InputError, match="damaged"):
        unpack(path)
    assert not contents(private_cache)


def test_a_changed_byte_in_a_gzipped_archive_is_noticed(tmp_path):
    content = bytearray(pack(tmp_path / "a.tar.gz", FILES).read_bytes())
    content[10_000] ^= 1
    (tmp_path / "a.tar.gz").write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        unpack(tmp_path / "a.tar.gz")


@pytest.mark.parametrize("limit", ["MAX_MEMBERS", "MAX_UNPACKED_BYTES"])
def test_limits(path, monkeypatch, limit):
    monkeypatch.setattr(archives, limit, 1)
    with pytest.raises(InputError, match="past the limit"):
        unpack(pack(path, FILES))


@pytest.mark.parametrize("encoding", ["gbk", "utf-8"], ids=["Windows", "macOS"])
def test_chinese_names_in_a_zip_that_does_not_state_their_encoding(tmp_path, encoding):
    name = "好评/第一条.txt".encode(encoding)
    path = pack(tmp_path / "a.zip", {"x" * len(name): b"text"})
    path.write_bytes(path.read_bytes().replace(b"x" * len(name), name))
    assert contents(unpack(path)) == {"好评/第一条.txt": b"text"}


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: (folder / "set/a.txt").unlink(),
        lambda folder: (folder / "set/a.txt").write_text("two"),
        lambda folder: (folder / "set/c.txt").write_text("more"),
    ],
    ids=["thinned", "changed", "added to"],
)
def test_an_unpacked_archive_is_checked_and_made_again(tmp_path, damage):
    damage(unpack(pack(tmp_path / "a.zip", FILES)))
    assert contents(unpack(tmp_path / "a.zip")) == FILES


@pytest.mark.parametrize("classes", [("猫", "狗"), ("正面", "负面"), ("好评", "差评")], ids=ascii)
def test_short_chinese_class_names_above_many_numbered_files(tmp_path, classes):
    names = [f"{name}/{number:02}.txt" for name in classes for number in range(20)]
    stand_ins = {f"{n:x>{len(name.encode('gbk'))}}": name for n, name in enumerate(names)}
    path = pack(tmp_path / "a.zip", dict.fromkeys(stand_ins, b"text"))
    for stand_in, name in stand_ins.items():
        path.write_bytes(path.read_bytes().replace(stand_in.encode(), name.encode("gbk")))
    assert contents(unpack(path)) == dict.fromkeys(names, b"text")


def test_a_missing_package_is_not_called_damage(tmp_path, monkeypatch):
    path = pack(tmp_path / "a.zip", {"xxxx": b"text"})
    path.write_bytes(path.read_bytes().replace(b"xxxx", "好评".encode("gbk")))
    monkeypatch.setitem(sys.modules, "chardet", None)
    with pytest.raises(ImportError):
        unpack(path)
