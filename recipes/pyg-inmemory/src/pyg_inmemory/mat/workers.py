"""Read chunks on every core, in order, with only a few in memory at a time.

Separate processes also keep a crash of SciPy's C reader on a damaged file from being silent.
A pool from the standard library would not do: its workers outlive a parent that is killed, and
would hold the lock on the processed folder for ever.
"""

import mmap
import multiprocessing
import pickle
import signal
import sys
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection

import numpy as np

from pinbook_shared.errors import InputError
from pinbook_shared.run.identity import usable_cores

from .chunk import Chunk, read_chunk
from .files import RawFiles
from .options import Layout, MatOptions

CHUNK_BYTES = 4 << 20
CHUNK_FILES = 512
MAX_WORKERS = 8


def read_chunks(
    raw: RawFiles, options: MatOptions, layout: Layout | None
) -> Generator[Chunk, None, None]:
    groups = list(_groups(raw))

    def read(files: range, announce: Callable[[int], None]) -> Chunk:
        names = raw.names[files.start : files.stop]
        return read_chunk(str(raw.folder), names, options, layout, lambda n: announce(files[n]))

    # Fork is not safe on macOS, and a daemon, such as a loader's worker, may have no children.
    if sys.platform != "linux" or multiprocessing.current_process().daemon:
        return (read(files, lambda file: None) for files in groups)
    return _read_in_workers(read, groups, raw)


def _groups(raw: RawFiles) -> Iterator[range]:
    start = size = 0
    for end, name in enumerate(raw.names, start=1):
        size += raw.sizes[name]
        if size >= CHUNK_BYTES or end - start == CHUNK_FILES or end == len(raw.names):
            yield range(start, end)
            start, size = end, 0


def _read_in_workers(
    read: Callable[..., Chunk], groups: list[range], raw: RawFiles
) -> Generator[Chunk, None, None]:
    context = multiprocessing.get_context("fork")
    count = min(usable_cores(), MAX_WORKERS, len(groups))
    current_file = memoryview(mmap.mmap(-1, 8 * count)).cast("q")
    pipes: list[Connection] = []
    workers = []
    try:
        for number in range(count):
            pipe, worker_end = context.Pipe()
            pipes.append(pipe)
            announce = partial(current_file.__setitem__, number)
            arguments = (partial(read, announce=announce), groups[number::count], worker_end, pipes)
            worker = context.Process(target=_work, args=arguments, daemon=True)
            worker.start()
            workers.append(worker)
            worker_end.close()
        for index in range(len(groups)):
            number = index % count
            try:
                result = pipes[number].recv()
            except (EOFError, OSError):
                workers[number].join()
                path = raw.folder / raw.names[current_file[number]]
                raise _died(str(path), workers[number].exitcode) from None
            if isinstance(result, Exception):
                raise result
            yield result
    finally:
        for worker in workers:
            worker.kill()
            worker.join()
        for pipe in pipes:
            pipe.close()


def _work(
    read: Callable[[range], Chunk],
    groups: list[range],
    pipe: Connection,
    parent_ends: list[Connection],
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for end in parent_ends:
        end.close()  # so that sending fails once the parent is gone
    # Once a block this large has been freed, glibc keeps smaller ones instead of handing them
    # back to the system after every file, which takes a third of the time on large graphs.
    np.empty(30 << 20, np.uint8)
    # One chunk waits for the parent while the next is read.
    with suppress(ConnectionError), ThreadPoolExecutor(1) as sender:
        sending = None
        for files in groups:
            try:
                message = pickle.dumps(read(files), pickle.HIGHEST_PROTOCOL)
            except Exception as error:
                message = pickle.dumps(error)
            if sending:
                sending.result()
            sending = sender.submit(pipe.send_bytes, message)


def _died(path: str, exit_code: int | None) -> Exception:
    if exit_code == -signal.SIGKILL:
        return MemoryError(f"the process reading {path} was killed, probably for lack of memory")
    return InputError(f"{path} is damaged: the .mat reader crashed on it (exit code {exit_code})")
