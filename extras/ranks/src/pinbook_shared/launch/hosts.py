"""The supervisors of several hosts meet at --master-addr, and check that they mean one run."""

import ipaddress
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from ..console import note
from ..errors import InputError
from ..run.ranks import Layout
from .launchers import Network
from .links import Ended, Joining, Launch, Link

LOOPBACK = "127.0.0.1"
# Another host may still be building its image.
WAIT_MINUTES = 30
GREETING_SECONDS = 5
SILENT_SECONDS = 60


@contextmanager
def meet(layout: Layout, terms: Mapping[str, Any]) -> Iterator[tuple[Network, dict[int, Link]]]:
    """Yield where the launchers are to meet, and links to the other hosts, or only to host 0."""
    master = _resolve(layout) if layout.nnodes > 1 else LOOPBACK
    with ExitStack() as stack:
        if layout.node_rank:
            link = stack.enter_context(closing(_call(master, layout)))
            link.send(Joining(layout.node_rank, dict(terms)))
            answer = link.receive()
            if not isinstance(answer, Launch):
                gone = f"host 0 at {layout.master_addr} ended before the run began"
                raise InputError(answer.cause if isinstance(answer, Ended) else gone)
            yield Network(link.connection.getsockname()[0], master, answer.port, None), {0: link}
        else:
            links = _gather(master, layout, terms, stack) if layout.nnodes > 1 else {}
            listener = stack.enter_context(socket.create_server((master, 0)))
            port = listener.getsockname()[1]
            for link in links.values():
                link.send(Launch(port))
            yield Network(master, master, port, listener), links


def _resolve(layout: Layout) -> str:
    host = layout.master[0]
    try:
        address = socket.gethostbyname(host)
    except (OSError, UnicodeError) as error:
        raise InputError(f"--master-addr: {host} has no IPv4 address ({error})") from error
    found = ipaddress.ip_address(address)
    # Debian gives a host's own name the address 127.0.1.1.
    if found.is_unspecified or (found.is_loopback and host not in (address, "localhost")):
        raise InputError(
            f"--master-addr: {host} means {address} here, which no other host can reach. "
            "Give host 0's IP address"
        )
    return address


def _call(master: str, layout: Layout) -> Link:
    note(f"Waiting for host 0 at {layout.master_addr}.")
    deadline = time.monotonic() + 60 * WAIT_MINUTES
    while True:
        try:
            return _watched(socket.create_connection((master, layout.master[1]), GREETING_SECONDS))
        except OSError as error:
            if time.monotonic() > deadline:
                raise InputError(
                    f"no answer from {layout.master_addr} in {WAIT_MINUTES} minutes: {error}"
                ) from error
            time.sleep(0.2)


def _gather(
    master: str, layout: Layout, terms: Mapping[str, Any], stack: ExitStack
) -> dict[int, Link]:
    try:
        server = socket.create_server((master, layout.master[1]))
    except OSError as error:
        raise InputError(
            f"host 0 cannot listen on {layout.master_addr}: {error.strerror}. "
            "--master-addr needs an address of this host, and a free port"
        ) from error
    note(f"Waiting at {layout.master_addr} for the other hosts.")
    links: dict[int, Link] = {}
    deadline = time.monotonic() + 60 * WAIT_MINUTES
    with server:
        while missing := [host for host in range(1, layout.nnodes) if host not in links]:
            server.settimeout(max(deadline - time.monotonic(), 0.001))
            try:
                link = _watched(server.accept()[0])
            except TimeoutError:
                problem = f"host {missing[0]} did not join in {WAIT_MINUTES} minutes"
                raise _refusal(problem, *links.values()) from None
            link.connection.settimeout(GREETING_SECONDS)
            joining = link.receive()
            link.connection.settimeout(None)
            if not isinstance(joining, Joining):  # A port scan, or a health check.
                link.close()
                continue
            stack.enter_context(closing(link))
            if problem := _disagreement(joining, terms, missing):
                raise _refusal(problem, link, *links.values())
            links[joining.node_rank] = link
    return links


def _disagreement(joining: Joining, terms: Mapping[str, Any], missing: list[int]) -> str:
    for name, ours in terms.items():
        if (theirs := joining.terms.get(name)) != ours:
            return (
                f"host {joining.node_rank} has {name}={theirs!r}, and host 0 has {ours!r}. "
                "Every host needs the same code and options"
            )
    return "" if joining.node_rank in missing else f"two hosts have --node-rank {joining.node_rank}"


def _refusal(problem: str, *links: Link) -> InputError:
    for link in links:
        link.send(Ended("bad_input", problem))
    return InputError(problem)


def _watched(connection: socket.socket) -> Link:
    """A host that loses its power or its cable says no goodbye, so the kernel keeps asking."""
    connection.settimeout(None)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in [
        (socket.TCP_KEEPIDLE, 10),
        (socket.TCP_KEEPINTVL, 5),
        (socket.TCP_USER_TIMEOUT, 1000 * SILENT_SECONDS),
    ]:
        connection.setsockopt(socket.IPPROTO_TCP, option, value)
    return Link(connection)
