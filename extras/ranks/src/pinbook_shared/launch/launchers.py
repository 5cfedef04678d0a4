"""The command lines of torchrun and msrun, and what each tells the processes that it starts."""

import fcntl
import ipaddress
import os
import socket
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..run.identity import SHARERS_VARIABLE, usable_cores
from ..run.ranks import Layout
from .links import SCRATCH_VARIABLE, tie_to_parent

THREAD_VARIABLES = ("OMP", "MKL", "OPENBLAS", "NUMBA")
SIOCGIFADDR = 0x8915
LONG_WAIT_SECONDS = 86400

# torchrun's store would listen on every address of the host. Stores on one port share a server,
# so torchrun takes over the one made here, on a socket that is already bound.
TORCHRUN = """
import socket, sys
from torch.distributed import TCPStore, run
listener, *arguments = sys.argv[1:]
if listener:
    bound = socket.socket(fileno=int(listener))
    host, port = bound.getsockname()
    store = TCPStore(host, port, is_master=True, wait_for_workers=False, multi_tenant=True,
                     master_listen_fd=bound.detach())
run.main(arguments)
"""


@dataclass(frozen=True)
class Network:
    own_address: str
    master_address: str
    port: int
    listener: socket.socket | None
    """On host 0, the socket that holds the port."""


def start_launcher(
    launcher: str, layout: Layout, network: Network, scratch: Path
) -> "subprocess.Popen[bytes]":
    inherited = []
    if launcher == "torchrun":
        inherited = [network.listener.fileno()] if network.listener else []
        command = [sys.executable, "-c", TORCHRUN, str(inherited[0]) if inherited else ""]
        command += [f"--nproc-per-node={layout.nproc}", f"--nnodes={layout.nnodes}"]
        command += [f"--node-rank={layout.node_rank}", "--max-restarts=0"]
        command += [f"--master-addr={network.master_address}", f"--master-port={network.port}"]
    else:
        command = ["msrun", f"--local_worker_num={layout.nproc}", f"--worker_num={layout.size}"]
        command += [f"--node_rank={layout.node_rank}", "--join=True", f"--log_dir={scratch}"]
        command += [f"--master_addr={network.master_address}", f"--master_port={network.port}"]
        # Ranks meet only once they have read their data, which may take long.
        command += [f"--cluster_time_out={LONG_WAIT_SECONDS}"]
        # There is no such rank, so msrun starts no `tail` that could outlive it.
        command += [f"--tail_worker_log={layout.size}", "python"]
        if network.listener:
            network.listener.close()
    with (scratch / "launcher.log").open("wb") as log:
        return subprocess.Popen(
            [*command, "-m", __package__],
            env=_variables(layout, network, scratch),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=inherited,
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
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        for _, name in socket.if_nameindex():
            with suppress(OSError):  # It has no address.
                answer = fcntl.ioctl(probe, SIOCGIFADDR, name.encode().ljust(40, b"\0"))
                if socket.inet_ntoa(answer[20:24]) == address:
                    return name
    return None
