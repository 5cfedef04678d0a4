"""What ranks and supervisors tell each other, as lines of JSON over a socket."""

import ctypes
import os
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import msgspec

SCRATCH_VARIABLE = "PINBOOK_RANKS_FOLDER"
FOLLOWERS_FOLDER = "followers"
PLAN_FILE = "plan.json"
LONGEST_MESSAGE = 1 << 20
PR_SET_PDEATHSIG = 1


class Started(msgspec.Struct, tag=True):
    pid: int
    rank: int | None
    """None for msrun's scheduler."""


class Joining(msgspec.Struct, tag=True):
    node_rank: int
    terms: dict[str, Any]
    """What must be the same on every host."""


class Launch(msgspec.Struct, tag=True):
    port: int


class Data(msgspec.Struct, tag=True):
    """What rank 0 trains on."""

    fingerprint: str


class Ended(msgspec.Struct, tag=True):
    how: Literal["finished", "interrupted", "bad_input", "other_data", "crashed", "died"]
    cause: str = ""
    details: str = ""


Message = Started | Joining | Launch | Data | Ended
_decode = msgspec.json.Decoder(Message).decode


class Link:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._lines = connection.makefile("rb")

    def send(self, message: Message) -> None:
        with suppress(OSError):  # That the other side is gone shows in `receive`.
            self.connection.sendall(msgspec.json.encode(message) + b"\n")

    def receive(self) -> Message | None:
        """None if the other side is gone, or is no pinbook."""
        try:
            return _decode(self._lines.readline(LONGEST_MESSAGE))
        except (OSError, ValueError, msgspec.DecodeError):
            return None

    def close(self) -> None:
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)
        self._lines.close()
        self.connection.close()


@contextmanager
def socket_address(scratch: Path) -> Iterator[str]:
    """By way of an open folder, since a socket's path may have only 107 bytes."""
    folder = os.open(scratch, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/supervisor"
    finally:
        os.close(folder)


def tie_to_parent() -> Callable[[], None]:
    """A function after which the kernel kills its caller as soon as that one's parent is gone."""
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL))
