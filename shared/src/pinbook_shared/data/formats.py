"""Every table format as the same thing: numbered rows of text cells."""

import sys
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ..errors import InputError
from .delimited import Row, find_dialect, read_delimited
from .text_file import BLOCK_BYTES, TextFile, check_is_file

DELIMITED_SUFFIXES = (".csv", ".tsv")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls")
TABLE_SUFFIXES = (*DELIMITED_SUFFIXES, *JSON_SUFFIXES, *WORKBOOK_SUFFIXES, ".parquet")
MAX_WORKBOOK_BYTES = 2 << 30
MAX_JSON_ARRAY_CHARACTERS = 500_000_000
RECORDS_THAT_NAME_COLUMNS = 100
# python-calamine's last release for Python 3.10 takes no options, and reads #N/A as an empty cell.
CALAMINE_HAS_OPTIONS = sys.version_info >= (3, 11)


class Sheet(NamedTuple):
    """Rows as they are stored, titles and empty rows included."""

    source: str
    """The file, and the sheet's name if it has one, for messages."""
    rows: Callable[[], Iterator[Row]]
    """Starts at the top on each call. Rows are numbered as an editor shows them."""
    has_schema: bool = False
    """The format itself names the columns, and they are given as row 0."""
    separator: str | None = None
    text: TextFile | None = None
    """The file, if its rows are lines of text."""


def suffix_of(name: str) -> str:
    """The suffix that tells the format: ".csv" for "Reviews.CSV.gz"."""
    return Path(name.lower().removesuffix(".gz")).suffix


def read_sheets(path: Path, encoding: str | None) -> list[Sheet]:
    """A workbook's visible sheets, or the one sheet that any other file is."""
    check_is_file(path)
    suffix = suffix_of(path.name)
    if suffix in WORKBOOK_SUFFIXES:
        return _workbook_sheets(path)
    if suffix == ".parquet":
        return [Sheet(str(path), partial(_parquet_rows, path), has_schema=True)]
    file = TextFile(path, encoding)
    if suffix in JSON_SUFFIXES:
        return [_json_sheet(file)]
    dialect = find_dialect(file, default="\t" if suffix == ".tsv" else ",")
    rows = partial(read_delimited, file, dialect)
    return [Sheet(str(path), rows, separator=dialect.separator, text=file)]


def _cells(values: Iterable[object]) -> list[str]:
    return [value if type(value) is str else _spell(value) for value in values]


def _spell(value: object) -> str:
    """A typed value as it would stand in a CSV file."""
    if value is None:
        return ""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)


def _json_sheet(file: TextFile) -> Sheet:
    """JSON Lines, or one JSON array of objects."""
    with file.open() as text:
        is_array = text.read(BLOCK_BYTES).lstrip().startswith("[")
    if is_array and not file.fits(MAX_JSON_ARRAY_CHARACTERS, MAX_JSON_ARRAY_CHARACTERS):
        raise InputError(
            f"{file.path}: past the limit of {MAX_JSON_ARRAY_CHARACTERS:,} characters for a JSON "
            "array. Save it with one object a line."
        )
    rows = partial(_json_rows, file, is_array)
    return Sheet(str(file.path), rows, has_schema=True, text=None if is_array else file)


def _json_rows(file: TextFile, is_array: bool) -> Iterator[Row]:
    records = _json_records(file, is_array)
    first = list(islice(records, RECORDS_THAT_NAME_COLUMNS))
    filled = [record for _, record in first if record]
    if len(filled) == 1 and all(isinstance(value, dict | list) for value in filled[0].values()):
        raise InputError(
            f"{file.path}: this is one object that holds the whole table, and each row must be an "
            'object of its own. In pandas, save it with to_json(orient="records").'
        )
    names = list(dict.fromkeys(name for record in filled for name in record))
    yield 0, names
    for number, record in chain(first, records):
        yield number, _cells(map(record.get, names))


def _json_records(file: TextFile, is_array: bool) -> Iterator[tuple[int, dict[str, Any]]]:
    decoder = msgspec.json.Decoder(dict[str, Any])
    where = ""
    try:
        if is_array:
            with file.open() as text:
                records = msgspec.json.decode(text.read(), type=list[dict[str, Any]])
            yield from enumerate(records, 1)
            return
        for number, line in enumerate(file.lines(), 1):
            where = f", line {number}"
            yield number, decoder.decode(line) if line.strip() else {}
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(
            f"{file.path}{where}: expected one JSON object a line, or one array of them ({error})"
        ) from None


@contextmanager
def _parsing(path: Path, kind: str, advice: str = "") -> Iterator[None]:
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:  # The Rust libraries' panics do not derive from Exception.
        raise InputError(f"{path}: cannot be read as {kind} ({error}){advice}") from None


def _parquet_rows(path: Path) -> Iterator[Row]:
    from arro3.io import read_parquet

    with _parsing(path, "Parquet"), path.open("rb") as file:
        batches = read_parquet(file)
        yield 0, batches.schema.names
        number = 1
        for batch in batches:
            columns = [_cells(column.to_pylist()) for column in batch.columns]
            yield from enumerate(map(list, zip(*columns, strict=True)), number)
            number += batch.num_rows


def _workbook_sheets(path: Path) -> list[Sheet]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with _parsing(path, "an Excel workbook", ". If Excel opens it, save it again as .xlsx"):
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MAX_WORKBOOK_BYTES:
                    raise InputError(
                        f"{path}: past the limit of {MAX_WORKBOOK_BYTES >> 30} GiB unpacked. "
                        "Save it as CSV."
                    )
        options = {"load_merged_cells": False} if CALAMINE_HAS_OPTIONS else {}
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            sheets = [
                workbook.get_sheet_by_name(sheet.name, **options)
                for sheet in workbook.sheets_metadata
                if sheet.typ == SheetTypeEnum.WorkSheet
                and sheet.visible == SheetVisibleEnum.Visible
            ]
    return [
        Sheet(f"{path}, sheet {sheet.name!r}", partial(_worksheet_rows, sheet))
        for sheet in sheets
        if sheet.height
    ]


def _worksheet_rows(sheet: Any) -> Iterator[Row]:
    if not CALAMINE_HAS_OPTIONS:
        yield from enumerate(map(_cells, sheet.iter_rows()), 1)
        return
    from python_calamine import CellError

    for number, values in enumerate(sheet.iter_rows(preserve_errors=True), 1):
        yield number, _cells(cell.value if isinstance(cell, CellError) else cell for cell in values)
