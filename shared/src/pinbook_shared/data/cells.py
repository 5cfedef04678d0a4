"""What every table format is turned into: numbered rows of text cells."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError
from .text_file import TextFile

Row = tuple[int, list[str]]
# Stands for a value that is neither used nor text. Only a row that may be empty is read whole.
UNREAD = "…"


class Sheet(NamedTuple):
    """Rows as they are stored, titles and empty rows included."""

    source: str
    """The file, and the sheet's name if it has one, for messages."""
    rows: Callable[[Sequence[int]], Iterator[Row]]
    """Starts at the top on each call. Rows are numbered as an editor shows them.

    It is told which columns are used. Of the others, a format with a schema reads only text,
    which may be the label of a row of totals.
    """
    has_schema: bool = False
    """The format itself names the columns, and they are given as row 0."""
    separator: str | None = None
    text: TextFile | None = None
    """The file, if its rows are lines of text."""


class Merged(str):
    """A workbook's cell that is merged with the one above, and so has its value."""

    __slots__ = ()


def is_blank(cells: list[str]) -> bool:
    return not any(map(str.strip, cells))


def spelled(values: Iterable[object]) -> list[str]:
    return [value if type(value) is str else spell(value) for value in values]


def spell(value: object) -> str:
    """A typed value as it would stand in a CSV file."""
    if isinstance(value, float):
        return "" if math.isnan(value) else repr(value).removesuffix(".0")
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return "" if value is None else str(value)


@contextmanager
def parsing(path: Path, kind: str, advice: str = "") -> Iterator[None]:
    try:
        yield
    except (InputError, ImportError, MemoryError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:  # The Rust libraries' panics do not derive from Exception.
        raise InputError(f"{path}: cannot be read as {kind} ({error}){advice}") from None
