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
from functools import partial
from typing import Any

from numba.core.compiler_lock import global_compiler_lock

Submit = Callable[..., Future[Any]]

_work: Callable[..., Any]


def start_workers(work: Callable[..., Any], count: int, *, repays_forking: bool) -> Submit:
    """They end when the function that this returns is dropped, or when this process does."""
    can_fork = sys.platform == "linux" and not multiprocessing.current_process().daemon
    if not (can_fork and repays_forking and count > 1):
        return partial(ThreadPoolExecutor(count, "mindspore-augment").submit, work)
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _begin, (work,))
    # The first task forks them all. A lock that another thread held then would stay held in them.
    with global_compiler_lock:
        pool.submit(int)
    submit = partial(pool.submit, _call)
    weakref.finalize(submit, pool.shutdown, wait=False)  # Its own finaliser fails during exit.
    return submit


def _begin(work: Callable[..., Any]) -> None:
    global _work
    _work = work
    gc.freeze()  # Collecting would touch, and so copy, every object of the parent.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if callable(signal.getsignal(ending)):  # The parent's handler would save its work again.
            signal.signal(ending, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _call(*arguments: Any) -> Any:
    return _work(*arguments)


def _end_with_parent() -> None:
    """Linux's own signal for this would also come when the thread that forked ends."""
    parent = multiprocessing.parent_process()
    while parent and parent.is_alive() and os.getppid() == parent.pid:
        parent.join(timeout=1)
    os._exit(1)
