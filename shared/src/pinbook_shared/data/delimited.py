"""CSV and its relatives: which separator a file uses, and what its quotes mean."""

import csv
import re
import statistics
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple, TypeVar

from ..errors import InputError
from .cells import Row
from .numbers import looks_like_number
from .text_file import MAX_LINE_CHARACTERS, TextFile

Item = TypeVar("Item")

SPACES = " "
# On a tie the earlier one wins, because a comma may also be a decimal mark.
SEPARATORS = ("\t", ";", "|", SPACES, ",")
SAMPLE_LINES = 200
SAMPLE_CHARACTERS = 1 << 22
EXCEL_SEPARATOR_LINE = re.compile(r"sep=(.)\s*", re.IGNORECASE)


class Dialect(NamedTuple):
    separator: str
    quoted: bool = True
    quote: str = '"'


def first_few(items: Iterable[Item], most: int, length: Callable[[Item], int]) -> list[Item]:
    """The top of a file, to tell its form by. Of very long rows, fewer will do."""
    taken, size = [], 0
    for item in islice(items, most):
        taken.append(item)
        size += length(item)
        if size > SAMPLE_CHARACTERS and len(taken) > 1:
            break
    return taken


def find_dialect(file: TextFile, default: str) -> Dialect:
    """The separator that cuts the most rows into the same number of cells."""
    # The csv module's limit is one for the whole process, and lower than a long document.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    sample = first_few(filter(str.strip, file.lines()), SAMPLE_LINES, len)
    if sample and (declared := EXCEL_SEPARATOR_LINE.fullmatch(sample[0])):
        separator = declared[1]
    else:
        scores = {separator: _regularity(sample, separator) for separator in SEPARATORS}
        # A bare quotation mark in a TSV file would hide the rows after it.
        unquoted = [line.replace('"', "") for line in sample]
        scores["\t"] = max(scores["\t"], _regularity(unquoted, "\t"))
        for separator in ";|," if max(scores.values()) < 1 else "":
            if _regularity(sample, separator, "'") == 1:
                return Dialect(separator, quote="'")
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
        quotechar=dialect.quote,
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
    return [cell.strip('"') for cell in re.findall(r'"[^"\n]*"(?!\S)|[^ \t\n]+', line)]


def _regularity(sample: list[str], separator: str, quote: str = '"') -> float:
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
            # An apostrophe is a quotation mark only where every one is in its place.
            reader = csv.reader(
                sample,
                delimiter=separator,
                quotechar=quote,
                skipinitialspace=True,
                strict=quote == "'",
            )
            rows = list(reader)
    widths = list(map(len, rows))
    cut = [width for width in widths if width > 1]
    if not cut:
        return 0
    usual = statistics.mode(cut)
    # In a table of one column, some texts hold the separator by chance. Titles are only on top.
    below_titles = widths[widths.index(usual) :]
    if 2 * len(cut) > len(widths) or (len(below_titles) > 1 and min(below_titles) > 1):
        return widths.count(usual) / len(widths)
    return 0


def _quotes_enclose_cells(file: TextFile) -> bool:
    """Whether a TSV file is quoted as spreadsheets do it. In many, the marks are just text."""
    doubtful_line = None
    surely_quoted = False
    try:
        for number, cells in read_delimited(file, Dialect("\t", quoted=True)):
            for cell in cells:
                if "\n" in cell:
                    # Two stray marks would join rows that are each complete on their own line.
                    tabs_of_whole_rows = len(re.findall("\n+", cell)) * (len(cells) - 1)
                    if cell.count("\t") >= tabs_of_whole_rows > 0:
                        doubtful_line = doubtful_line or number
                    else:
                        surely_quoted = True
    except InputError:
        return False
    if doubtful_line and not surely_quoted:
        raise InputError(
            f"{file.path}, line {doubtful_line}: the quotation mark could start a cell of several "
            "lines, or be part of the text. Remove it, or save the table as CSV."
        )
    return True
