"""Excel workbooks, read by calamine."""

import io
import re
import sys
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product, repeat, zip_longest
from pathlib import Path
from string import ascii_uppercase
from typing import IO, Any, NamedTuple

from ..errors import InputError
from .cells import Merged, Row, Sheet, is_blank, parsing, spelled

MAX_WORKBOOK_BYTES = 2 << 30
# python-calamine's last release for Python 3.10 takes no options, and reads #N/A as an empty cell.
CALAMINE_HAS_OPTIONS = sys.version_info >= (3, 11)
# calamine takes 32 bytes for every cell, empty or not, up to the furthest row and column.
WASTED_CELLS = 1_000_000
WIDEST_GAP = 3
ROW = re.compile(rb'<row\b(?: r="(\d+))?')
COLUMN = re.compile(rb'<c\b(?: r="([A-Z]+))?')
PLACE = re.compile(rb'<c r="([A-Z]+)(\d+)')


class Packing(NamedTuple):
    """Where a workbook's cells are, once most empty rows and columns are taken out."""

    row_numbers: Sequence[int] = range(1, sys.maxsize)
    """The number that Excel shows for each row that is left."""
    columns: dict[int, int] | None = None
    """From a column's old position to its new one."""


def read_workbook(path: Path) -> list[Sheet]:
    """The visible sheets that are not empty."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    advice = ". If Excel opens it, save it again as .xlsx"
    with parsing(path, "an Excel workbook", advice), path.open("rb") as file:
        content, packing = _pack(path) or (file, Packing())
        options = {"load_merged_cells": True} if CALAMINE_HAS_OPTIONS else {}
        with CalamineWorkbook.from_filelike(content) as workbook:
            sheets = [
                workbook.get_sheet_by_name(sheet.name, **options)
                for sheet in workbook.sheets_metadata
                if sheet.typ == SheetTypeEnum.WorkSheet
                and sheet.visible == SheetVisibleEnum.Visible
            ]
    return [
        Sheet(f"{path}, sheet {sheet.name!r}", partial(_rows, sheet, packing))
        for sheet in sheets
        if sheet.height
    ]


def _rows(sheet: Any, packing: Packing, _used: Sequence[int]) -> Iterator[Row]:
    """A merged cell's value is in each of its rows, in the first of its columns."""
    merged_from, last_merged = defaultdict(list), 0
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        column = (packing.columns.get(left, -1) if packing.columns else left) - sheet.start[1]
        if 0 <= column < sheet.width:
            merged_from[top + 1].append((column, range(top + 2, bottom + 2)))
            last_merged = max(last_merged, bottom + 1)
    carried: dict[int, dict[int, str]] = defaultdict(dict)
    rows = zip_longest(_stored_rows(sheet, packing), range(last_merged))
    for number, (cells, _) in enumerate(rows, 1):
        if not cells:
            cells = [""] * sheet.width if number <= last_merged else []
        for column, value in carried.pop(number, {}).items():
            cells[column] = value
        for column, below in merged_from.get(number, ()):
            for row in below:
                carried[row][column] = Merged(cells[column])
        yield number, cells


def _stored_rows(sheet: Any, packing: Packing) -> Iterator[list[str] | None]:
    """Every row down to the last one that holds something, with None for an empty one."""
    if CALAMINE_HAS_OPTIONS:
        from python_calamine import CellError

        rows = (
            [cell.value if isinstance(cell, CellError) else cell for cell in values]
            for values in sheet.iter_rows(preserve_errors=True)
        )
    else:
        rows = sheet.iter_rows()
    last = 0
    for number, cells in zip(packing.row_numbers, map(spelled, rows), strict=False):
        if not is_blank(cells):
            yield from repeat(None, number - last - 1)
            yield cells
            last = number


def _pack(path: Path) -> tuple[IO[bytes], Packing] | None:
    """A copy with its cells moved together, if a stray one would cost calamine much memory."""
    if not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise InputError(
                f"{path}: past the limit of {MAX_WORKBOOK_BYTES >> 30} GiB unpacked. "
                "Save it as CSV."
            )
        sheets = [name for name in archive.namelist() if name.startswith("xl/worksheets/")]
        rows, letters = set(), set()
        for xml in map(archive.read, sheets):
            rows.update(ROW.findall(xml))
            letters.update(COLUMN.findall(xml))
        if not letters or b"" in rows | letters:  # Cells that state no place cannot be moved.
            return None
        names = [
            bytes(name) for n in (1, 2, 3) for name in product(ascii_uppercase.encode(), repeat=n)
        ]
        old = {name: column for column, name in enumerate(names) if name in letters}
        packing = Packing(sorted(map(int, rows)), columns := _close_gaps(list(old.values())))
        area = packing.row_numbers[-1] * (max(columns) + 1)
        if area < len(rows) * (max(columns.values()) + 1) + WASTED_CELLS:
            return None
        new_rows = {number: new for new, number in enumerate(packing.row_numbers, 1)}

        def move(cell: re.Match[bytes]) -> bytes:
            return b'<c r="%b%d' % (names[columns[old[cell[1]]]], new_rows[int(cell[2])])

        with zipfile.ZipFile(copy := io.BytesIO(), "w") as packed:
            for name in archive.namelist():
                content = archive.read(name)
                packed.writestr(name, PLACE.sub(move, content) if name in sheets else content)
    copy.seek(0)
    return copy, packing


def _close_gaps(columns: list[int]) -> dict[int, int]:
    moved, last = {}, -1
    for before, column in zip([-1, *columns], columns, strict=False):
        moved[column] = last = last + min(column - before, WIDEST_GAP + 1)
    return moved
