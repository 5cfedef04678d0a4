"""A file's format by its name, and the readers of JSON and Parquet."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, count, islice, repeat
from pathlib import Path
from typing import Any

import msgspec

from ..errors import InputError
from .cells import UNREAD, Row, Sheet, parsing, spell, spelled
from .delimited import find_dialect, read_delimited
from .text_file import BLOCK_CHARACTERS, TextFile, check_is_file
from .workbooks import read_workbook

DELIMITED_SUFFIXES = (".csv", ".tsv")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls")
TABLE_SUFFIXES = (*DELIMITED_SUFFIXES, *JSON_SUFFIXES, *WORKBOOK_SUFFIXES, ".parquet")
MAX_JSON_ARRAY_CHARACTERS = 500_000_000
RECORDS_THAT_NAME_COLUMNS = 100


def suffix_of(name: str) -> str:
    """The suffix that tells the format: ".csv" for "Reviews.CSV.gz"."""
    return Path(name.lower().removesuffix(".gz")).suffix


def read_sheets(path: Path, encoding: str | None) -> list[Sheet]:
    """A workbook's visible sheets, or the one sheet that any other file is."""
    check_is_file(path)
    suffix = suffix_of(path.name)
    if suffix in WORKBOOK_SUFFIXES:
        return read_workbook(path)
    if suffix == ".parquet":
        return [Sheet(str(path), partial(_parquet_rows, path), has_schema=True)]
    file = TextFile(path, encoding, MAX_JSON_ARRAY_CHARACTERS if suffix == ".json" else None)
    if suffix in JSON_SUFFIXES:
        return [_json_sheet(file)]
    dialect = find_dialect(file, default="\t" if suffix == ".tsv" else ",")
    return [
        Sheet(str(path), lambda _: read_delimited(file, dialect), False, dialect.separator, file)
    ]


def _json_sheet(file: TextFile) -> Sheet:
    """JSON Lines, or one JSON array of objects."""
    is_array = file.read(BLOCK_CHARACTERS).lstrip().startswith("[")
    if is_array and file.characters > MAX_JSON_ARRAY_CHARACTERS:
        raise InputError(
            f"{file.path}: past the limit of {MAX_JSON_ARRAY_CHARACTERS:,} characters for a JSON "
            "array. Save it with one object a line."
        )
    rows = partial(_json_rows, file, is_array)
    return Sheet(str(file.path), rows, has_schema=True, text=None if is_array else file)


def _json_rows(file: TextFile, is_array: bool, used: Sequence[int]) -> Iterator[Row]:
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
        cells = [value if type(value) is str else UNREAD for value in map(record.get, names)]
        for index in used:
            cells[index] = spell(record.get(names[index]))
        yield number, cells if cells[used[0]].strip() else spelled(map(record.get, names))


def _json_records(file: TextFile, is_array: bool) -> Iterator[tuple[int, dict[str, Any]]]:
    if is_array:
        records = _parse_json(file.read(), file, None)
    else:
        records = map(_parse_json, file.lines(), repeat(file), count(1))
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(f"{file.path}, row {number}: expected a JSON object")
        yield number, record


def _parse_json(text: str, file: TextFile, line: int | None) -> Any:
    try:
        try:
            return msgspec.json.decode(text)
        except msgspec.DecodeError:
            # Python's slower parser takes all that json.dumps writes: NaN, and half an emoji.
            value = json.loads(text.strip() or "{}")
            return _without_half_characters(value) if "\\ud" in text.lower() else value
    except (ValueError, RecursionError) as error:
        where = f"{file.path}, line {line}" if line else file.path
        raise InputError(
            f"{where}: expected one JSON object a line, or one array of them ({error})"
        ) from None


def _without_half_characters(value: Any) -> Any:
    content = json.dumps(value, ensure_ascii=False).encode("utf-16", "surrogatepass")
    return json.loads(content.decode("utf-16", "replace"))


def _parquet_rows(path: Path, used: Sequence[int]) -> Iterator[Row]:
    from arro3.core import DataType
    from arro3.io import read_parquet

    with parsing(path, "Parquet"), path.open("rb") as file:
        batches = read_parquet(file)
        yield 0, batches.schema.names
        is_text = (DataType.is_string, DataType.is_large_string, DataType.is_string_view)
        types = enumerate(batches.schema.types)
        read = {*used, *(index for index, kind in types if any(test(kind) for test in is_text))}
        start = 1
        for batch in batches:
            columns = [[UNREAD] * batch.num_rows] * batch.num_columns
            for index in read:
                columns[index] = spelled(batch.column(index).to_pylist())
            for place, cells in enumerate(map(list, zip(*columns, strict=True))):
                if not cells[used[0]].strip():
                    cells[:] = spelled(column[place].as_py() for column in batch.columns)
                yield start + place, cells
            start += batch.num_rows
