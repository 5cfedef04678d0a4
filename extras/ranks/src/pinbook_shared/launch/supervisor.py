"""Start this host's ranks, follow them and the other hosts, and end them all together."""

import os
import queue
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from ..console import note
from ..errors import InputError
from ..files import cache_dir
from ..run.record import to_json
from .hosts import meet
from .launchers import Command, start_launcher
from .links import FOLLOWERS_FOLDER, PLAN_FILE, Data, Ended, Link, Message, Started, socket_address
from .plan import Plan

POLL_SECONDS = 0.2
EXIT_SECONDS = 10
LOG_LINES = 20


def supervise(launcher: str, command: Command, plan: Plan) -> Ended:
    """Returns how the run ended, once no rank is left on this host."""
    if sys.platform != "linux":
        raise InputError("several ranks need Linux, or the Docker runtime")
    on_disk = cache_dir("derived", "ranks")
    on_disk.mkdir(parents=True, exist_ok=True)
    with (
        meet(plan.layout, plan.terms()) as (network, hosts),
        TemporaryDirectory(prefix="pinbook-", ignore_cleanup_errors=True) as name,
        TemporaryDirectory(dir=on_disk, ignore_cleanup_errors=True) as followers,
    ):
        scratch = Path(name)
        # A rank's files may take gigabytes, and a container's /tmp is in memory.
        (scratch / FOLLOWERS_FOLDER).symlink_to(followers)
        (scratch / PLAN_FILE).write_bytes(to_json(plan))
        supervisor = Supervisor(plan, scratch, hosts)
        note(f"Starting {plan.layout.nproc} of {plan.layout.size} ranks with {launcher}.")
        process = start_launcher(command, plan.layout, network, scratch)
        ending = Ended("interrupted")
        try:
            ending = supervisor.wait(process)
        except KeyboardInterrupt:
            pass
        finally:
            for link in hosts.values():
                link.send(ending)
            supervisor.stop(process)
    return ending


class Supervisor:
    def __init__(self, plan: Plan, scratch: Path, hosts: Mapping[int, Link]) -> None:
        self._layout = plan.layout
        self._scratch = scratch
        self._hosts = {link: number for number, link in hosts.items()}
        self._local: dict[Link, Started] = {}
        self._readers: dict[Link, threading.Thread] = {}
        self._finished: set[Link] = set()
        self._data: Data | None = None
        self._events: queue.SimpleQueue[tuple[Link, Message | None]] = queue.SimpleQueue()
        self._server = socket.socket(socket.AF_UNIX)
        with socket_address(scratch) as address:
            self._server.bind(address)
        self._server.listen()

    def wait(self, launcher: "subprocess.Popen[bytes]") -> Ended:
        threading.Thread(target=self._accept, daemon=True).start()
        for link in self._hosts:
            self._listen_to(link)
        while not (ending := self._next_event()):
            if launcher.poll() is not None and self._events.empty():
                cause = f"the launcher{self._on_host} ended with status {launcher.returncode}"
                return Ended("died", cause, self._last_lines("*.log"))
        # A rank that dies makes the others' collectives fail, and they may be heard first.
        if ending.how == "crashed" and (later := self._next_event()) and later.how == "died":
            return later
        return ending

    def stop(self, launcher: "subprocess.Popen[bytes]") -> None:
        """Nobody is asked: a rank may be stuck in a collective, and a run survives any kill."""
        launcher.kill()  # The kernel then kills what it started.
        launcher.wait()
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()
        deadline = time.monotonic() + EXIT_SECONDS
        for link, started in self._local.items():
            # The rank's own helpers. The one that draws then gives the terminal back.
            with suppress(ProcessLookupError):
                os.killpg(started.pid, signal.SIGTERM)
            self._readers[link].join(max(deadline - time.monotonic(), 0))
            link.close()

    def _next_event(self) -> Ended | None:
        try:
            link, message = self._events.get(timeout=POLL_SECONDS)
        except queue.Empty:
            return None
        match message:
            case Started():
                self._local[link] = message
                if self._data:
                    link.send(self._data)
            case Data():
                self._data = message
                for other in {*self._local, *self._hosts} - {link}:
                    other.send(message)
            case Ended(how="finished"):
                return self._count_as_finished(link)
            case Ended():
                return message
            case None if link in self._hosts:
                return Ended("died", f"host {self._hosts[link]} is gone")
            case None if link in self._local and link not in self._finished:
                rank = self._local[link].rank
                who = "the scheduler" if rank is None else f"rank {rank}"
                cause = f"{who}{self._on_host} died. It may have run out of memory"
                return Ended("died", cause, self._last_lines(f"rank-{rank}.log"))
        return None

    def _count_as_finished(self, link: Link) -> Ended | None:
        """Finished ranks stay until all are, on every host: the others may still need them."""
        if self._layout.node_rank and link in self._hosts:
            return Ended("finished")
        self._finished.add(link)
        ranks = {each for each, started in self._local.items() if started.rank is not None}
        if len(ranks & self._finished) < self._layout.nproc:
            return None
        if not self._layout.node_rank:
            return Ended("finished") if self._finished >= set(self._hosts) else None
        for first_host in self._hosts:
            first_host.send(Ended("finished"))
        return None

    def _accept(self) -> None:
        with suppress(OSError):  # Closed by `stop`.
            while True:
                connection = self._server.accept()[0]
                # Rank 0 draws on our terminal. msrun would give it only a file.
                socket.send_fds(connection, [b"\n"], [2])
                self._listen_to(Link(connection))

    def _listen_to(self, link: Link) -> None:
        def read() -> None:
            while message := link.receive():
                self._events.put((link, message))
            self._events.put((link, None))

        self._readers[link] = threading.Thread(target=read, daemon=True)
        self._readers[link].start()

    def _last_lines(self, pattern: str) -> str:
        logs = [path.read_text(errors="replace") for path in sorted(self._scratch.glob(pattern))]
        return "\n".join(line[:500] for log in logs for line in log.splitlines()[-LOG_LINES:])

    @property
    def _on_host(self) -> str:
        return f" on host {self._layout.node_rank}" if self._hosts else ""
