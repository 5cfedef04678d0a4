"""Keep numba's machine code in pinbook's cache, since an image's own folders are read-only.

A recipe that imports this brings numba.
"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import IndexDataCacheFile

from .files import cache_dir, sha256_tree

Function = Callable[..., Any]


class _CheckedFiles(IndexDataCacheFile):
    """numba runs whatever its files hold. Here each ends with a checksum, which pickle ignores."""

    @contextmanager
    def _open_for_write(self, path: str) -> Iterator[BytesIO]:
        content = BytesIO()
        yield content
        with super()._open_for_write(path) as file:
            file.write(content.getvalue() + hashlib.sha256(content.getvalue()).digest())

    def _load_index(self) -> dict[Any, str]:
        return super()._load_index() if _is_whole(self._index_path) else {}

    def _load_data(self, name: str) -> Any:
        return super()._load_data(name) if _is_whole(self._data_path(name)) else None


def _is_whole(path: str) -> bool:
    try:
        content = Path(path).read_bytes()
    except OSError:
        return False
    return hashlib.sha256(content[:-32]).digest() == content[-32:]


def cached_njit(source_folder: Path, **options: Any) -> Callable[[Function], Function]:
    """`numba.njit(**options)` for the kernels in a folder."""
    # numba notices a change only in a kernel's own file, not in those that it calls.
    sources = [source_folder, Path(__file__).with_name("simd.py")]
    cache = cache_dir("derived", "kernels", sha256_tree(sources)[:16])

    def compile_on_first_use(function: Function) -> Function:
        compiled = numba.njit(**options)(function)
        users_choice = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = users_choice or str(cache)
        with suppress(RuntimeError):  # No folder to write to: each process compiles for itself.
            compiled.enable_caching()
            compiled._cache._cache_file.__class__ = _CheckedFiles
        numba.config.CACHE_DIR = users_choice
        return compiled

    return compile_on_first_use
