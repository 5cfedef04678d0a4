"""Notice that files have changed, without reading them."""

import os
import stat
from contextlib import suppress
from pathlib import Path


def file_states(root: Path, skipped: Path) -> set[int]:
    """A number for each visible file, from its path, size and time. Links are followed."""
    states: set[int] = set()
    waiting, visited = [str(root)], set()
    with suppress(OSError):
        visited.add((skipped.stat().st_dev, skipped.stat().st_ino))
    while waiting:
        path = waiting.pop()
        with suppress(OSError):  # What cannot be read is for the readers to report.
            found = os.stat(path)  # noqa: PTH116 (a Path for each file is twice as slow)
            if stat.S_ISREG(found.st_mode):
                states.add(hash((path, found.st_size, found.st_mtime_ns, found.st_ino)))
            elif (place := (found.st_dev, found.st_ino)) not in visited or path == str(root):
                visited.add(place)
                waiting += sorted(each.path for each in os.scandir(path) if each.name[0] != ".")
    return states
