"""Workbooks' merged and stray cells, and the parts of a file that are not used."""

import json
import tracemalloc

import numpy as np
import pytest
import xlsxwriter
from arro3.core import Array, DataType, Table, fixed_size_list_array
from arro3.io import write_parquet

from pinbook_shared.data import iter_texts, read_labelled_text, read_numeric_table
from pinbook_shared.errors import InputError


@pytest.fixture
def write_cells(tmp_path):
    def write_cells(cells):
        with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
            sheet = workbook.add_worksheet()
            for place, value in cells.items():
                (sheet.merge_range if ":" in place else sheet.write)(place, value)
        return tmp_path / "a.xlsx"

    return write_cells


@pytest.mark.parametrize("stray", [{}, {"XFD1048576": " "}], ids=["alone", "with a stray cell"])
@pytest.mark.parametrize(
    ("cells", "texts"),
    [
        ({"A1": "text", "A2:A3": "a", "A4": "b", "A5:A7": "c"}, [*"aabccc"]),
        ({"K3:K4": "text", "K5": "a", "K7": "text"}, ["a", "", "text"]),
        ({"A1:B1": "Text", "A2": "id", "B2": "text", "A3:A4": 1, "B3": "a", "B4": "b"}, [*"ab"]),
        ({"A1:B1": "who", "A2": "id", "B2": "age", "C1:C2": "text", "C3": "a"}, ["a"]),
        ({"A1": "text", "A2": "a", "A3": "b", "B1:B3": "a note"}, [*"ab"]),
    ],
    ids=["texts", "header", "title", "header of two rows", "note"],
)
def test_text_n_is_row_n_with_merged_cells(write_cells, cells, texts, stray):
    assert list(iter_texts(write_cells(cells | stray))) == texts


def test_a_merged_label_or_number_holds_for_each_of_its_rows(write_cells):
    numbers = {f"A{row}": row for row in range(2, 8)}
    path = write_cells({"A1": "text", "B1": "label", "B2:B5": 0, "B6:B7": 1} | numbers)
    assert read_numeric_table(path).values[:, 1].tolist() == [0, 0, 0, 0, 1, 1]
    data = read_labelled_text(path)
    assert sorted([*data.train.labels, *data.test.labels]) == [0, 0, 0, 0, 1, 1]


@pytest.mark.parametrize("stray", [{"XFD1048576": " "}, {"XFD3": "x", "F90000": 7}, {"F3": "x"}])
def test_a_stray_cell_changes_nothing(write_cells, stray):
    # Laid out whole, the first two would take 550 GB and 47 GB.
    table = {"B2": "a", "C2": "b", "B3": 1, "C3": 2, "B7": 3, "C7": 4}
    read = read_numeric_table(write_cells(table | stray))
    assert (read.columns, read.values.tolist()) == (["a", "b"], [[1, 2], [3, 4]])
    with pytest.raises(InputError, match="row 7, column 'b': 'none'"):
        read_numeric_table(write_cells(table | stray | {"C7": "none"}))


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize("odd", [float("nan"), float("inf"), "cut \ud83d", 10**30], ids=ascii)
def test_another_json_field_may_hold_anything(write, name, odd):
    records = [{"text": "a", "other": odd}, {"text": "b", "other": {"inner": [odd]}}]
    content = json.dumps(records) if name == "a.json" else "\n".join(map(json.dumps, records))
    assert list(iter_texts(write(name, content))) == ["a", "b"]


def test_a_parquet_column_of_embeddings_is_not_read(tmp_path):
    embeddings = fixed_size_list_array(Array.from_numpy(np.zeros(500 * 768, "float32")), 768)
    texts = Array(["good"] * 499 + [None], DataType.string())
    write_parquet(
        Table.from_pydict({"embedding": embeddings, "text": texts}), tmp_path / "a.parquet"
    )
    next(iter_texts(tmp_path / "a.parquet"))
    tracemalloc.start()
    read = list(iter_texts(tmp_path / "a.parquet"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert read == ["good"] * 499 + [""]
    assert peak < 500 * 768
