"""Input past each limit is refused before it takes much memory."""

import gzip
import json
import os
import tarfile
import tracemalloc
import zipfile

import pytest

from pinbook_shared.data import (
    archives,
    download,
    fetch,
    formats,
    iter_numeric_table,
    iter_texts,
    labelled_text,
    layouts,
    numeric,
    read_labelled_text,
    read_numeric_table,
    tables,
    text_file,
    unpack,
    workbooks,
)
from pinbook_shared.errors import InputError

MIB = 1 << 20


def peak_memory(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def assert_refused(read, path, cause, memory=16 * MIB):
    def refuse():
        with pytest.raises(InputError, match=cause) as raised:
            read(path)
        assert path.name in str(raised.value)

    assert peak_memory(refuse) < memory


def count_texts(path):
    return sum(1 for _ in iter_texts(path))


def repeated(path, head, block, times):
    """A small gzip file that holds a great deal."""
    path.write_bytes(gzip.compress(head.encode()) + gzip.compress(block.encode()) * times)
    return path


def test_a_text_file_is_refused_by_its_size(write):
    path = write("a.csv", "text\n" * 1000)
    os.truncate(path, text_file.MAX_TEXT_CHARACTERS + 1)
    assert_refused(count_texts, path, "past the limit of 8 GB")


@pytest.mark.parametrize("piece", ["aaaa", "好a"], ids=["ascii", "chinese"])
def test_a_line_without_an_end(tmp_path, monkeypatch, piece):
    monkeypatch.setattr(text_file, "MAX_LINE_CHARACTERS", MIB)
    path = repeated(tmp_path / "a.txt.gz", "", piece * (MIB // 4), 9000)
    assert_refused(count_texts, path, "a line is longer than")


def test_too_many_columns(tmp_path):
    path = repeated(tmp_path / "a.csv.gz", "", "1," * 10 * tables.MAX_COLUMNS + "1\n", 200)
    assert_refused(read_numeric_table, path, "100,000 columns", memory=100 * MIB)


def test_very_long_rows_are_not_held_together(tmp_path):
    path = repeated(tmp_path / "a.csv.gz", "text,label\n", "a" * MIB + ",1\n", 60)
    assert peak_memory(lambda: next(iter_texts(path))) < 30 * MIB


def test_too_many_labelled_texts(tmp_path):
    rows = labelled_text.MAX_ROWS // 100
    path = repeated(tmp_path / "a.csv.gz", "text,label\n", "a,1\n" * rows, 101)
    assert_refused(read_labelled_text, path, "past the limit of 20,000,000 texts")


def test_too_much_labelled_text(tmp_path, monkeypatch):
    monkeypatch.setattr(labelled_text, "MAX_CHARACTERS", 30 * MIB)
    path = repeated(tmp_path / "a.csv.gz", "text,label\n", ("a" * 1021 + ",1\n") * 1024, 31)
    assert_refused(read_labelled_text, path, "past the limit of .* characters")


def test_too_many_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr(numeric, "MAX_CELLS", 4_000_000)
    path = repeated(tmp_path / "a.csv.gz", "a,b\n", "1,2\n" * 100_000, 21)
    assert_refused(read_numeric_table, path, "past the limit")


def test_formats_without_lines_are_counted_as_they_are_read(write_table, monkeypatch):
    monkeypatch.setattr(labelled_text, "MAX_ROWS", 3)
    monkeypatch.setattr(numeric, "MAX_CELLS", 3)
    path = write_table("a.parquet", [("text", "label"), *[(n, n % 2) for n in range(9)]])
    assert_refused(read_labelled_text, path, "past the limit of 3 texts")
    assert_refused(read_numeric_table, path, "past the limit of 3 numbers")


def test_a_json_array_has_a_limit_of_its_own(write, monkeypatch):
    monkeypatch.setattr(text_file, "MAX_LINE_CHARACTERS", 100)
    path = write("a.json", json.dumps([{"text": "good"}] * 50))
    assert count_texts(path) == 50
    monkeypatch.setattr(formats, "MAX_JSON_ARRAY_CHARACTERS", 500)
    assert_refused(count_texts, path, "500 characters for a JSON array")


def test_one_text_of_a_class_folder(write, tmp_path):
    write("set/neg/a.txt", "bad")
    os.truncate(write("set/pos/film.txt", "good"), layouts.MAX_DOCUMENT_BYTES + 1)
    assert_refused(read_labelled_text, tmp_path / "set", r"film\.txt: past the limit of 64 MiB")


@pytest.mark.parametrize(
    ("name", "read", "size"),
    [
        ("a.zip", unpack, archives.MAX_UNPACKED_BYTES),
        ("a.xlsx", count_texts, workbooks.MAX_WORKBOOK_BYTES),
    ],
)
def test_an_unpacked_size_is_refused_from_the_listing(tmp_path, name, read, size):
    with zipfile.ZipFile(tmp_path / name, "w") as archive:
        archive.writestr("member", "")
        archive.filelist[0].file_size = size + 1
    assert_refused(read, tmp_path / name, "GiB unpacked")


def test_a_tar_archives_folders_count(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_MEMBERS", 5)
    folder = tarfile.TarInfo("folder")
    folder.type = tarfile.DIRTYPE
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        for _ in range(6):
            archive.addfile(folder)
    assert_refused(unpack, tmp_path / "a.tar", "past the limit of 5 files")


def test_a_mirror_folders_file_is_not_copied_past_the_limit(write, monkeypatch):
    path = write("mirror/data.bin", "x" * 100)
    monkeypatch.setattr(download, "MAX_DOWNLOAD_BYTES", 99)
    monkeypatch.setenv("PINBOOK_DATA_MIRROR", str(path.parent))
    with pytest.raises(InputError, match="PINBOOK_DATA_MIRROR: larger than the limit"):
        fetch("nowhere:/data.bin", "0" * 64)


def test_a_wide_table_is_not_searched_for_every_column(write, monkeypatch):
    names = [f"gene{number}" for number in range(50)]
    path = write("a.csv", ",".join(names) + "\n" + ",".join(["1.5"] * 50))
    monkeypatch.setattr(tables, "find_column", None)
    monkeypatch.setattr(numeric, "find_column", None)
    assert read_numeric_table(path).columns == names
    assert read_numeric_table(path, columns=names[::-1]).columns == names[::-1]


@pytest.mark.parametrize(
    ("name", "head", "line", "read"),
    [
        ("a.csv", "id,text\n", "1,很好\n", iter_texts),
        ("a.jsonl", "", '{"text": "good"}\n', iter_texts),
        ("a.csv", "a,b\n", "1.5,2\n", iter_numeric_table),
        ("a.jsonl", "", '{"a": 1.5}\n', iter_numeric_table),
    ],
    ids=["csv texts", "jsonl texts", "csv numbers", "jsonl numbers"],
)
def test_streaming_takes_no_more_memory_for_more_rows(write, monkeypatch, name, head, line, read):
    def peak(rows):
        path = write(name, head + line.replace("\n", " " * 200 + "\n") * rows)
        return peak_memory(lambda: sum(1 for _ in read(path)))

    monkeypatch.setattr(numeric, "BLOCK_CELLS", 100)
    peak(10)  # The first use imports and loads things.
    assert peak(6000) < 1.2 * peak(1500)
