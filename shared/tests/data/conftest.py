import csv
import gzip
import io
import json

import pytest
import xlsxwriter
from arro3.core import Array, DataType, Table
from arro3.io import write_parquet


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    cache = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("PINBOOK_CACHE", str(cache))
    monkeypatch.setenv("no_proxy", "*")
    for name in ("PINBOOK_DATA_MIRROR", "HF_ENDPOINT", "SSL_CERT_FILE"):
        monkeypatch.delenv(name, raising=False)
    return cache


@pytest.fixture
def write(tmp_path):
    """Save text or bytes under a name, gzipped if the name says so."""

    def write(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = content.encode(encoding) if isinstance(content, str) else content
        path.write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return path

    return write


@pytest.fixture
def write_workbook(tmp_path):
    def write_workbook(name, sheets, corner=(0, 0)):
        with xlsxwriter.Workbook(tmp_path / name) as workbook:
            for title, rows in sheets.items():
                sheet = workbook.add_worksheet(title)
                for number, row in enumerate(rows):
                    sheet.write_row(corner[0] + number, corner[1], row)
        return tmp_path / name

    return write_workbook


@pytest.fixture
def write_table(tmp_path, write, write_workbook):
    """Save a header and rows in the format that the name says."""
    types = {str: DataType.string(), int: DataType.int64(), float: DataType.float64()}

    def write_table(name, rows, encoding="utf-8", **csv_options):
        suffix = name.lower().removesuffix(".gz").rpartition(".")[2]
        records = [dict(zip(rows[0], row, strict=False)) for row in rows[1:]]
        if suffix == "xlsx":
            return write_workbook(name, {"Sheet1": rows})
        if suffix == "parquet":
            columns = {
                title: Array(values, types[type(values[0])])
                for title, *values in zip(*rows, strict=True)
            }
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            write_parquet(Table.from_pydict(columns), tmp_path / name)
            return tmp_path / name
        if suffix == "json":
            return write(name, json.dumps(records, indent=1), encoding)
        if suffix == "jsonl":
            lines = (json.dumps(record, ensure_ascii=False) + "\n" for record in records)
            return write(name, "".join(lines), encoding)
        text = io.StringIO()
        options = {"delimiter": "," if suffix == "csv" else "\t"} | csv_options
        csv.writer(text, **options).writerows(rows)
        return write(name, text.getvalue(), encoding)

    return write_table
