"""What the kernels stand on: the compiler, BLAS, a pool of threads and the allocator."""

import ctypes
import os
import platform
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding
import mindspore
import numba
import numpy as np
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic
from threadpoolctl import ThreadpoolController

from pinbook_shared.compiling import cached_njit
from pinbook_shared.run.identity import usable_cores

# Below about this many operations, waking another thread costs more than it saves.
_WORTH_A_THREAD = 20_000_000

# SciPy's OpenBLAS uses AVX-512 on AMD's processors too, and multiplies slices where they lie.
llvmlite.binding.add_symbol(
    "pinbook_sgemm", get_cython_function_address("scipy.linalg.cython_blas", "sgemm")
)
_sgemm = numba.types.ExternalFunction("pinbook_sgemm", numba.void(*[numba.uintp] * 13))
_BLAS = ThreadpoolController().select(user_api="blas")

kernel = cached_njit(Path(__file__).parent, nogil=True, fastmath=True, error_model="numpy")


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that only kernels call."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(fastmath=True, error_model="numpy", forceinline=True, **options)(function)


@helper
def _layout(matrix: np.ndarray) -> tuple[int, int]:
    """BLAS's letter for plain or transposed, and the step from one row to the next."""
    if matrix.strides[1] == 4:
        return ord("N"), max(matrix.strides[0] // 4, matrix.shape[1])
    return ord("T"), max(matrix.strides[1] // 4, matrix.shape[0])


@intrinsic
def _by_address(_: Any, value: Any) -> Any:
    """The address of a copy on the stack: Fortran takes even its numbers that way."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        copy = cgutils.alloca_once_value(builder, arguments[0])
        return builder.ptrtoint(copy, context.get_value_type(numba.uintp))

    return numba.uintp(value), emit


@helper
def multiply(a: np.ndarray, b: np.ndarray, out: np.ndarray, scale: float, keep: float) -> None:
    """out = scale * a @ b + keep * out. `a` and `b` may be slices or transposes, `out` a slice."""
    (a_order, a_step), (b_order, b_step) = _layout(a), _layout(b)
    # BLAS reads by columns, so it is asked for the transpose: out.T = b.T @ a.T.
    _sgemm(
        _by_address(np.uint8(b_order)),
        _by_address(np.uint8(a_order)),
        _by_address(np.int32(out.shape[1])),
        _by_address(np.int32(out.shape[0])),
        _by_address(np.int32(a.shape[1])),
        _by_address(np.float32(scale)),
        b.ctypes.data,
        _by_address(np.int32(b_step)),
        a.ctypes.data,
        _by_address(np.int32(a_step)),
        _by_address(np.float32(keep)),
        out.ctypes.data,
        _by_address(np.int32(_layout(out)[1])),
    )


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(usable_cores(), thread_name_prefix="gpt-kernels")


def in_parallel(work: Callable[..., None], operations: int, *arguments: Any) -> None:
    """Call `work(part, parts, *arguments)` for each part, a part on each core.

    BLAS's own threads are switched off meanwhile: they spin between calls, and so take the cores
    from the kernels that come in between.
    """
    parts = min(usable_cores(), 1 + operations // _WORTH_A_THREAD)
    with _BLAS.limit(limits=1):
        others = [_pool(os.getpid()).submit(work, n, parts, *arguments) for n in range(1, parts)]
        try:
            work(0, parts, *arguments)
        finally:
            wait(others)
    for other in others:
        other.result()


@helper
def share(part: int, parts: int, count: int) -> tuple[int, int]:
    """The start and end of one part of `count` things."""
    return count * part // parts, count * (part + 1) // parts


def make_room_for_kernels() -> None:
    """MindSpore's threads wait by spinning, on the cores that the kernels need.

    This holds for the whole process, and has its full effect only before the first operator runs.
    """
    if mindspore.get_context("device_target") == "CPU":
        _keep_freed_memory()
        mindspore.runtime.launch_blocking()
        with suppress(RuntimeError):  # They can be chosen only once.
            mindspore.runtime.dispatch_threads_num(1)
        with suppress(RuntimeError):
            mindspore.device_context.cpu.op_tuning.threads_num(max(usable_cores() // 2, 1))


def _keep_freed_memory() -> None:
    """glibc hands large arrays back to the system, which must then clear them for the next step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(mmap_threshold, 2**25)
