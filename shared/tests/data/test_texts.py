import tracemalloc

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pinbook_shared.data import iter_texts, text_file
from pinbook_shared.errors import InputError


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_text_n_is_line_n(write, end):
    lines = ["", "one\x85still one\u2028and on", " ", '"two", with\ta tab', "text"]
    path = write("reviews.txt", end.join([*lines, "", ""]))
    assert list(iter_texts(path, text_column="review")) == [line.strip() for line in lines]


@pytest.mark.parametrize("name", ["a.csv", "a.tsv.gz", "a.jsonl", "a.json", "a.xlsx", "a.parquet"])
def test_text_n_is_row_n(write_table, name):
    rows = [["id", "Review"], ["a", "good, really"], ["b", ""], ["", ""], ["d", "two\nlines"]]
    assert list(iter_texts(write_table(name, rows))) == ["good, really", "", "", "two\nlines"]


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.csv", 'text\n"a, b"\nc; d\ne; f\ng | h\n', ["a, b", "c; d", "e; f", "g | h"]),
        ("a.csv", "My reviews\n\ntext\ngood\ncontent\n", ["good", "content"]),
        ("a.csv", "Details,Values\ntext,label\ngood,1\n", ["good"]),
        ("a.csv", "sep=;\nid;text\n1;a, b\n", ["a, b"]),
        ("a.csv", "text,id\none,1\ntext,id\ntwo,2\n", ["one", "text", "two"]),
        ("a.csv", '\ufeff"text",id\none,1\n\ufeff"text",id\ntwo,2\n', ["one", "text", "two"]),
        ("a.csv", "text ,id\none,1\ntext ,id\ntwo,2\n", ["one", "text", "two"]),
        ("a.csv", "comment\ngood\ncomment\nbad\n", ["good", "comment", "bad"]),
        ("a.csv", ",text\n0,comment\n1,text\n2,good\n", ["comment", "text", "good"]),
        ("a.csv", "text,id\n\na,1\n,\n,3\n\n", ["", "a", "", ""]),
        ("a.csv", "text,,,\na,,,\n,,,a note\n", ["a"]),
        ("a.txt", "内容,标签\n不好,0\n", ["不好"]),
        ("a.txt", "text\ngood\n", ["text", "good"]),
        ("a.jsonl", '{"text": NaN, "id": 1}\n{"text": "cut \\ud83d"}', ["", "cut \ufffd"]),
        ("a.jsonl", '\ufeff{"text": "one"}\n\ufeff{"text": "two"}\n', ["one", "two"]),
        ("a.txt", "\nid\ttext\n1\tgood\n", ["good"]),
        ("a.txt", "id,text\n1,good\n", ["good"]),
        ("a.txt", "Plot, content, cast\ngood\n", ["Plot, content, cast", "good"]),
        ("a.tsv", 'id\ttext\n1\t"Great" film\n2\t5" disk\n', ['"Great" film', '5" disk']),
        ("a.tsv", 'id\ttext\n1\t"open\n2\tclose"\n3\t"a" b\n', ['"open', 'close"', '"a" b']),
        ("a.tsv", 'text\tid\n"open\t1\nnever closed\t2\n', ['"open', "never closed"]),
        ("a.tsv", 'text\tid\n"a, b\t1\nc, d\t2\ne, f\t3\n', ['"a, b', "c, d", "e, f"]),
        ("a.csv", "A title\nits second line\na third\nid;text\n1;good\n", ["good"]),
        ("a.tsv", 'id\ttext\n1\t"a ""b""\nc"\n', ['a "b"\nc']),
        ("a.jsonl", '{"text": "a"}\n\n{"text": 12}\n', ["a", "", "12"]),
    ],
)
def test_tables_as_people_save_them(write, name, content, texts):
    assert list(iter_texts(write(name, content))) == texts


@pytest.mark.parametrize(
    ("name", "content", "column"),
    [
        ("a.txt", "1\t很好\n0\t2\n", "2"),
        ("a.txt", "很好\n2\n", "2"),
        ("a.csv", "很好\n2\n", "1"),
    ],
)
def test_a_column_by_number_keeps_the_first_row(write, name, content, column):
    assert list(iter_texts(write(name, content), text_column=column)) == ["很好", "2"]


def test_rows_above_the_header_are_named(write, capsys):
    assert list(iter_texts(write("a.csv", "很好\n\n评价\n不错\n"))) == ["不错"]
    assert "above the table: '很好'" in capsys.readouterr().err


@settings(
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.text("a1 ,;|\"\n'好", max_size=12), min_size=1), st.sampled_from(",;\t|"))
def test_whatever_a_spreadsheet_writes_comes_back(write_table, texts, separator):
    texts = [*texts, "last"]
    path = write_table("a.csv", [("id", "text"), *enumerate(texts)], delimiter=separator)
    assert list(iter_texts(path)) == [text.strip() for text in texts]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "", "is empty"),
        ("a.txt", " \n\n", "is empty"),
        ("a.txt", "这部电影很好看".encode("utf-16")[:-1], "damaged"),
        ("a.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1", "not UTF-8 text"),
        ("a.txt", b"\x1f\x8b\x08\0\0\0\0\0\0\0cut", "gzip data is damaged"),
        ("a.txt", "内容,很好\n不好,很差\n", "could be a header or a text"),
        ("a.csv", "很好\n评价\n不错\n", "no text column among '很好'"),
        ("a.jsonl", '{"text": "a"}\n12\n', "row 2: expected a JSON object"),
        ("a.zip", b"PK", "archive"),
        ("a.xlsx", "text\ngood\n", "cannot be read as an Excel workbook"),
        ("a.parquet", "text\ngood\n", "cannot be read as Parquet"),
        ("a.jsonl", '{"text": "a"}\n{"text": "b"\n', "line 2"),
        ("a.json", '{"text": {"0": "good", "1": "bad"}}', "holds the whole table"),
        ("a.json", '{"text": ["good", "bad"]}', "holds the whole table"),
        ("a.csv", "good\nbad\nugly\ntext\nmore\n", "no text column"),
        ("a.csv", "text\ngood\nbad, very\n", "row 3: expected 1 cells and found 2"),
        ("a.csv", 'id,text\n1,ok\n2,"open\n3,lost\n', "line 3: a quotation mark"),
        ("a.tsv", 'id\ttext\n1\t"open\n2\tmiddle\n3\tclose"\n', "line 2: the quotation mark"),
        ("a.csv", "review,comment\na,b\n", "could be any of 'review', 'comment'"),
        ("a.csv", "id,text\n1,\n2,\n", "every text is empty"),
    ],
)
def test_bad_files_are_refused_with_the_cause(write, name, content, cause):
    path = write(name, content)
    with pytest.raises(InputError, match=cause) as raised:
        list(iter_texts(path))
    assert str(path) in str(raised.value)


@pytest.mark.parametrize("limit", ["MAX_LINE_CHARACTERS", "MAX_TEXT_CHARACTERS"])
@pytest.mark.parametrize("line", ["a" * 1000, "好" * 1000], ids=["ascii", "chinese"])
def test_limits(write, monkeypatch, limit, line):
    monkeypatch.setattr(text_file, limit, 100)
    monkeypatch.setattr(text_file, "BLOCK_CHARACTERS", 10)
    with pytest.raises(InputError, match=r"longer than|past the limit"):
        list(iter_texts(write("a.txt.gz", line)))


@pytest.mark.parametrize("name", ["a.txt", "a.tsv"])
def test_memory_does_not_grow_with_the_file(write, name):
    path = write(name, "text\n" + ("word " * 100 + "\n") * 20_000)
    next(iter_texts(path))
    tracemalloc.start()
    count = sum(1 for _ in iter_texts(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count >= 20_000
    assert peak < path.stat().st_size / 10


def test_a_txt_file_of_columns_is_never_read_as_lines(write):
    export = write("a.txt", "十月反馈\r\n序号\t用户反馈\r\n1\t垃圾\r\n2\t很好\r\n", "utf-16")
    assert list(iter_texts(export, text_column="用户反馈")) == ["垃圾", "很好"]
    for column in (None, "用户反溃"):
        with pytest.raises(InputError, match="'用户反馈'"):
            list(iter_texts(export, text_column=column))


def test_stray_tabs_do_not_make_a_table(write):
    lines = write("a.txt", "\tgood\n\tnot\tbad\nfine\t\n")
    assert list(iter_texts(lines, text_column="review")) == ["good", "not\tbad", "fine"]


def test_a_named_column_is_found_right_below_a_title(write):
    path = write("a.csv", "My reviews\ntext\ngood\ntext\n")
    assert list(iter_texts(path, text_column="text")) == ["good", "text"]
