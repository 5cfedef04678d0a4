"""Pinned downloads, archives, splits, and readers for labelled text and tables of numbers.

The readers need the `tables` extra, `unpack` that or `archives`, and the splits only NumPy.
"""

from typing import TYPE_CHECKING

from ..lazy import imported_on_use
from .archives import unpack
from .download import fetch

if TYPE_CHECKING:
    from .labelled_text import LabelledText, TextData, read_evaluation_text, read_labelled_text
    from .numeric import NumericTable, iter_numeric_table, read_numeric_table
    from .splits import split_groups, split_indices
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
    "split_groups",
    "split_indices",
    "unpack",
]

_MODULES = {
    "LabelledText": ".labelled_text",
    "NumericTable": ".numeric",
    "TextData": ".labelled_text",
    "iter_numeric_table": ".numeric",
    "iter_texts": ".texts",
    "read_evaluation_text": ".labelled_text",
    "read_labelled_text": ".labelled_text",
    "read_numeric_table": ".numeric",
    "split_groups": ".splits",
    "split_indices": ".splits",
}
__getattr__ = imported_on_use(__name__, _MODULES)
