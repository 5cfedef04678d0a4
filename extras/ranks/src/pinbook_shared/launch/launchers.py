"""Start torchrun or msrun, with the variables that its ranks need."""

import ipaddress
import os
import socket
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..run.identity import SHARERS_VARIABLE, usable_cores
from ..run.ranks import Layout
from .links import SCRATCH_VARIABLE, tie_to_parent

THREAD_VARIABLES = ("OMP", "MKL", "OPENBLAS", "NUMBA")
LONG_WAIT_SECONDS = 86400


@dataclass(frozen=True)
class Network:
    own_address: str
    master_address: str
    port: int
    listener: socket.socket | None
    """On host 0, the socket that holds the port."""


Command = Callable[[Layout, Network, Path], list[str]]
"""Gives a launcher's command line, up to the program that it is to start."""


def start_launcher(
    command: Command, layout: Layout, network: Network, scratch: Path
) -> "subprocess.Popen[bytes]":
    words = command(layout, network, scratch)
    listener = network.listener.fileno() if network.listener else -1  # A closed one has -1 too.
    with (scratch / "launcher.log").open("wb") as log:
        return subprocess.Popen(
            [*words, "-m", __package__],
            env=_variables(layout, network, scratch),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[listener] if listener >= 0 else [],
            # Ctrl-C is the supervisor's business.
            start_new_session=True,
            preexec_fn=tie_to_parent(),
        )


def _variables(layout: Layout, network: Network, scratch: Path) -> dict[str, str]:
    threads = str(max(usable_cores() // layout.nproc, 1))
    defaults = {f"{library}_NUM_THREADS": threads for library in THREAD_VARIABLES}
    # Left alone, the collectives listen on whichever address the host's name has.
    defaults |= dict.fromkeys(["MS_WORKER_IP", "HCCL_IF_IP"], network.own_address)
    if interface := _interface_of(network.own_address):
        defaults |= dict.fromkeys(["GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"], interface)
    # Both frameworks start a cluster with warnings that mean nothing, MindSpore with forty a rank.
    defaults |= {"GLOG_v": "3", "TORCH_CPP_LOG_LEVEL": "ERROR"}
    # A rank may be long in coming, as while it writes a checkpoint. A dead one is noticed anyway.
    defaults |= {"MS_CPU_COMM_OP_TIMEOUT": str(LONG_WAIT_SECONDS), "HCCL_CONNECT_TIMEOUT": "7200"}
    return {
        **defaults,
        **os.environ,
        # msrun, and the Python that it starts, are found by name.
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
        "PYTHONUNBUFFERED": "1",
        "TMPDIR": str(scratch),
        SCRATCH_VARIABLE: str(scratch),
        SHARERS_VARIABLE: str(layout.nproc),
    }


def _interface_of(address: str) -> str | None:
    if ipaddress.ip_address(address).is_loopback:
        return "lo"
    import psutil

    for name, addresses in psutil.net_if_addrs().items():
        if any(each.address == address for each in addresses):
            return name
    return None
