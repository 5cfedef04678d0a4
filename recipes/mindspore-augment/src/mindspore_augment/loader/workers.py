"""Workers that all call one function. Threads would queue for Python's lock, so they are processes.

They are forked: they start at once, see the user's own edits, and share the batches' memory.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing.context import ForkContext
from pathlib import Path
from typing import Any

from numba.core.compiler_lock import global_compiler_lock

from ..fast.buffers import FORKING_WORKERS

Submit = Callable[..., Future[Any]]

_work: Callable[..., Any]


def start_workers(work: Callable[..., Any], count: int, *, repays_forking: bool) -> Submit:
    """They end when the function that this returns is dropped, or when this process does."""
    can_fork = sys.platform == "linux" and not multiprocessing.current_process().daemon
    if not (can_fork and repays_forking and count > 1):
        return partial(ThreadPoolExecutor(count, "mindspore-augment").submit, work)
    # A child of multiprocessing would wait for ever, at its exit, for workers that are no daemons.
    context: Any = ForkContext()
    context.Process = partial(context.Process, daemon=True)
    pool = ProcessPoolExecutor(count, context, _begin, (work, _open_pipes()))
    before = FORKING_WORKERS.set(True)
    # The first task forks them all. A lock that another thread held then would stay held in them.
    try:
        with global_compiler_lock:
            pool.submit(int)
    finally:
        FORKING_WORKERS.reset(before)
    submit = partial(pool.submit, _call)
    weakref.finalize(submit, pool.shutdown, wait=False)  # Its own finaliser fails during exit.
    return submit


def _open_pipes() -> set[tuple[int, str]]:
    found = set()
    for link in Path("/proc/self/fd").glob("*"):
        with suppress(OSError):
            found.add((int(link.name), str(link.readlink())))
    return {x for x in found if x[0] > 2 and x[1].startswith(("pipe:", "socket:"))}


def _begin(work: Callable[..., Any], users_pipes: set[tuple[int, str]]) -> None:
    global _work
    _work = work
    gc.freeze()  # Collecting would touch, and so copy, every object of the parent.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # Whoever reads one would not see it end when the user closes it.
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor, _ in users_pipes & _open_pipes():
        os.dup2(nothing, descriptor)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _call(*arguments: Any) -> Any:
    return _work(*arguments)


def _end_with_parent() -> None:
    """Linux's own signal for this would also come when the thread that forked ends."""
    parent = multiprocessing.parent_process()
    while parent and parent.is_alive() and os.getppid() == parent.pid:
        parent.join(timeout=1)
    os._exit(1)
