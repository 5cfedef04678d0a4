"""Keep numba's machine code in pinbook's cache, since an image's own folders are read-only."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from .files import cache_dir, sha256_tree

Function = Callable[..., Any]


def cached_njit(source_folder: Path, **options: Any) -> Callable[[Function], Function]:
    """`numba.njit(**options)` for the kernels in a folder. A recipe that uses it brings numba."""
    import numba

    # numba notices a change only in a kernel's own file, not in those that it calls.
    cache = cache_dir("derived", "kernels", sha256_tree([source_folder])[:16])

    def compile_on_first_use(function: Function) -> Function:
        compiled = numba.njit(**options)(function)
        users_choice = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = users_choice or str(cache)
        with suppress(RuntimeError):  # No folder to write to: each process compiles for itself.
            compiled.enable_caching()
        numba.config.CACHE_DIR = users_choice
        return compiled

    return compile_on_first_use
