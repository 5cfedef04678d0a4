"""CSV and its relatives: which separator a file uses, and what its quotes mean."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from ..errors import InputError
from .decoding import MAX_LINE_CHARACTERS, TextFile
from .numbers import looks_like_number

Row = tuple[int, list[str]]

SPACES = " "
# On a tie the earlier one wins, because a comma may also be a decimal mark.
SEPARATORS = ("\t", ";", "|", SPACES, ",")
SAMPLE_LINES = 200
EXCEL_SEPARATOR_LINE = re.compile(r"sep=(.)\s*", re.IGNORECASE)


class Dialect(NamedTuple):
    separator: str
    quoted: bool = True


def find_dialect(file: TextFile, default: str) -> Dialect:
    """The separator that cuts the most rows into the same number of cells."""
    # The csv module's limit is one for the whole process, and lower than a long document.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    sample = list(islice(filter(str.strip, file.lines()), SAMPLE_LINES))
    if sample and (declared := EXCEL_SEPARATOR_LINE.fullmatch(sample[0])):
        separator = declared[1]
    else:
        scores = {separator: _regularity(sample, separator) for separator in SEPARATORS}
        separator = max(scores, key=scores.__getitem__) if any(scores.values()) else default
    return Dialect(separator, quoted=separator != "\t" or _quotes_enclose_cells(file))


def read_delimited(file: TextFile, dialect: Dialect) -> Iterator[Row]:
    """Rows, each under the number of its first line."""
    if dialect.separator == SPACES:
        yield from enumerate(map(_split_at_spaces, file.lines()), 1)
        return
    reader = csv.reader(
        file.lines(),
        delimiter=dialect.separator,
        quoting=csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{file.path}, line {number}: a quotation mark is unclosed or out of place ({error}). "
            'Put the whole cell in quotation marks, and write each one inside it as "".'
        ) from None


def _split_at_spaces(line: str) -> list[str]:
    # Not str.split: a no-break space groups the digits of one number.
    return re.findall(r"[^ \t\n]+", line)


def _regularity(sample: list[str], separator: str) -> float:
    """The share of rows that have the usual number of cells, if that is two or more."""
    rows: Iterable[list[str]] = []
    if separator == SPACES:
        # Spaces separate only numbers: any sentence has them too.
        rows = [
            cells if 2 * sum(map(looks_like_number, cells[:20])) > len(cells[:20]) else []
            for cells in map(_split_at_spaces, sample)
        ]
    else:
        with suppress(csv.Error):
            rows = list(csv.reader(sample, delimiter=separator, skipinitialspace=True))
    widths = Counter(map(len, rows))
    usual = max((count for width, count in widths.items() if width > 1), default=0)
    return usual / widths.total() if usual > widths[0] + widths[1] or usual > 1 else 0


def _quotes_enclose_cells(file: TextFile) -> bool:
    """Whether a TSV file is quoted as spreadsheets do it. In many, the marks are just text."""
    try:
        for _, cells in read_delimited(file, Dialect("\t", quoted=True)):
            for cell in cells:
                if "\n" in cell and "\t" in cell:
                    # Two stray marks would join rows that are each complete on their own line.
                    line_breaks = len(re.findall("\n+", cell))
                    if cell.count("\t") >= line_breaks * (len(cells) - 1):
                        return False
    except InputError:
        return False
    return True
