"""Compile on first use, and keep the machine code in pinbook's cache."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba

from pinbook_shared.files import cache_dir, sha256_tree

# numba notices a change only in a kernel's own file, not in those that it calls.
_CACHE = cache_dir("derived", "kernels", sha256_tree([Path(__file__).parent])[:16])


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    users_choice = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = users_choice or str(_CACHE)
    # With no folder to write to, each process compiles for itself.
    with suppress(RuntimeError):
        compiled.enable_caching()
    numba.config.CACHE_DIR = users_choice
    return compiled


def inner(function: Callable[..., Any], **options: bool) -> Callable[..., Any]:
    """A function that only kernels call."""
    return numba.njit(
        error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **options
    )(function)


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """One that becomes part of its caller. It makes no arrays, and so counts no references."""
    return inner(function, forceinline=True, _nrt=False)
