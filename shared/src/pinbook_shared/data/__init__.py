"""Pinned downloads, archives, splits, and readers for labelled text and tables of numbers.

`fetch` and `unpack` need only the base dependencies. The other names are imported on first use
and need the `tables` extra, except `split_indices`, which needs only NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .archives import unpack
from .download import fetch

if TYPE_CHECKING:
    from .labelled_text import LabelledText, TextData, read_evaluation_text, read_labelled_text
    from .numeric import NumericTable, iter_numeric_table, read_numeric_table
    from .splits import split_indices
    from .texts import iter_texts

__all__ = [
    "LabelledText",
    "NumericTable",
    "TextData",
    "fetch",
    "iter_numeric_table",
    "iter_texts",
    "read_evaluation_text",
    "read_labelled_text",
    "read_numeric_table",
    "split_indices",
    "unpack",
]

_MODULES = {
    "LabelledText": "labelled_text",
    "NumericTable": "numeric",
    "TextData": "labelled_text",
    "iter_numeric_table": "numeric",
    "iter_texts": "texts",
    "read_evaluation_text": "labelled_text",
    "read_labelled_text": "labelled_text",
    "read_numeric_table": "numeric",
    "split_indices": "splits",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
