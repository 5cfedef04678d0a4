"""What the launcher starts. It reports to the supervisor before it loads anything else."""

import os
import socket
import sys
from pathlib import Path

from .links import SCRATCH_VARIABLE, Link, Started, socket_address, tie_to_parent


def own_rank() -> int | None:
    """None for the scheduler, which msrun starts with the same command as its ranks."""
    role = os.environ.get("MS_ROLE")
    return None if role == "MS_SCHED" else int(os.environ["RANK_ID" if role else "RANK"])


def main() -> None:
    tie_to_parent()()
    scratch, rank = Path(os.environ[SCRATCH_VARIABLE]), own_rank()
    connection = socket.socket(socket.AF_UNIX)
    with socket_address(scratch) as address:
        connection.connect(address)
    (output,) = socket.recv_fds(connection, 1, 1)[1]
    if rank != 0:
        os.close(output)
        output = os.open(scratch / f"rank-{rank}.log", os.O_WRONLY | os.O_CREAT)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    # A loader's forked worker must not hold the link open for a rank that has died.
    os.register_at_fork(after_in_child=lambda: _let_go(connection))
    link = Link(connection)
    link.send(Started(os.getpid(), rank))

    from .worker import work

    ending = work(link, scratch, rank)
    sys.stdout.flush()
    link.send(ending)
    while link.receive():  # Until the supervisor ends this process.
        pass
    os._exit(1)


def _let_go(connection: socket.socket) -> None:
    if connection.fileno() >= 0:
        os.close(connection.detach())


if __name__ == "__main__":
    main()
