"""The files that `pre_transform` and `pre_filter` read. A store depends on those too."""

import os
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

from ..mat.files import mark

Reads = dict[str, int | None]
"""Each file's mark when it was first opened. None stands for a file that was not there."""

_watching: list[Reads] = []


def mark_of(path: str) -> int | None:
    return mark(os.stat(path)) if os.path.isfile(path) else None  # noqa: PTH113, PTH116


def watched(hook: Callable[[Any], Any] | None, reads: Reads) -> Callable[[Any], Any] | None:
    if hook is None:
        return None
    _listen()

    def call(graph: Any) -> Any:
        _watching.append(reads)
        try:
            return hook(graph)
        finally:
            _watching.pop()

    return call


@cache
def _listen() -> None:
    """Once, because Python cannot remove an audit hook."""
    sys.addaudithook(_notice)


def _notice(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or not _watching:
        return
    file, _, flags = arguments
    if isinstance(file, int) or flags & os.O_ACCMODE == os.O_WRONLY:
        return
    path = os.fsdecode(file)
    # The fingerprint covers imported code, and the kernel's files change all the time.
    if "__pycache__" not in path and not path.startswith(("/proc/", "/sys/")):
        for reads in _watching:
            reads.setdefault(path, mark_of(path))
