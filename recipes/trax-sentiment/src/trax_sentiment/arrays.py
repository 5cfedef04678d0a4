"""Arrays on disk. Trax's own files are pickles, which run code when read; these cannot."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pinbook_shared.errors import InputError


def write_arrays(path: Path, arrays: Sequence[Any]) -> None:
    np.savez(path, *arrays, allow_pickle=False)


def read_arrays(path: Path, like: Sequence[Any] | None = None) -> list[np.ndarray]:
    """The arrays in their order, which must have the shapes of those in `like`."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = [np.asarray(array) for array in archive.values()]
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged: {error}") from error
    if like is not None and list(map(np.shape, arrays)) != list(map(np.shape, like)):
        raise InputError(f"{path} holds the arrays of another model than the one in model.py")
    return arrays
