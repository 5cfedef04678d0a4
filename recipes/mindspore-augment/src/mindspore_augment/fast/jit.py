"""numba's options for the three kinds of function in this package."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

from pinbook_shared.compiling import cached_njit

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
kernel = cached_njit(Path(__file__).parent, **_OPTIONS)
if numba.config.BOUNDSCHECK:
    # numba's cache would not tell checked code from unchecked.
    kernel = numba.njit(**_OPTIONS)


def inner(function: Callable[..., Any], **options: bool) -> Callable[..., Any]:
    """A function that only kernels call."""
    return numba.njit(
        error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **options
    )(function)


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """One that becomes part of its caller. It makes no arrays, and so counts no references."""
    return inner(function, forceinline=True, _nrt=False)
