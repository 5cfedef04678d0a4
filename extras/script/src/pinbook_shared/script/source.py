"""Read a script or a notebook without running it."""

import tokenize
import warnings
from pathlib import Path
from typing import Any

from ..errors import InputError

MAX_SCRIPT_BYTES = 2_000_000
MAX_NOTEBOOK_BYTES = 200_000_000


def is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def read_as_notebook(path: Path) -> Any:
    """A notebook of any age in today's format, or a script as a notebook of one cell."""
    from nbformat import v4

    limit = MAX_NOTEBOOK_BYTES if is_notebook(path) else MAX_SCRIPT_BYTES
    try:
        if path.stat().st_size > limit:
            raise InputError(f"{path}: past the limit of {limit:,} bytes")
        if is_notebook(path):
            return _read_notebook(path)
        return v4.new_notebook(cells=[v4.new_code_cell(_read_script(path))])
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error


def code_cells(notebook: Any) -> list[Any]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def _read_script(path: Path) -> str:
    try:
        with tokenize.open(path) as file:
            return file.read()
    except (SyntaxError, UnicodeError) as error:
        raise InputError(
            f"{path}: Python cannot read this file's encoding. Save it as UTF-8, "
            "or name the encoding in its first line, as in `# coding: gbk`"
        ) from error


def _read_notebook(path: Path) -> Any:
    import nbformat

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Of cell ids, which editors leave out or repeat.
            text = path.read_text("utf-8-sig")
            notebook = nbformat.convert(nbformat.reader.reads(text), 4)
        if not all(isinstance(cell.source, str) and cell.cell_type for cell in notebook.cells):
            raise ValueError("a cell holds no text")
        language = notebook.metadata.get("kernelspec", {}).get("language") or "python"
    except UnicodeError as error:
        raise InputError(f"{path}: a notebook must be in UTF-8. Save it so") from error
    except (ValueError, nbformat.ValidationError, AttributeError, KeyError, TypeError) as error:
        cause = error.__cause__ or str(error).partition("\n")[0]
        raise InputError(f"{path} is not a Jupyter notebook, or is damaged: {cause}") from error
    if not str(language).lower().startswith("python"):
        raise InputError(f"{path} is a notebook in {language}, not in Python")
    return notebook
