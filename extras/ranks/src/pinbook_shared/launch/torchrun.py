"""The plug-in for `launcher = "torchrun"`."""

import sys
from pathlib import Path

from ..run.ranks import Layout
from .launchers import Network
from .spread import Launcher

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


def command(layout: Layout, network: Network, scratch: Path) -> list[str]:
    listener = str(network.listener.fileno()) if network.listener else ""
    return [
        *(sys.executable, "-c", TORCHRUN, listener),
        *(f"--nproc-per-node={layout.nproc}", f"--nnodes={layout.nnodes}"),
        *(f"--node-rank={layout.node_rank}", "--max-restarts=0"),
        *(f"--master-addr={network.master_address}", f"--master-port={network.port}"),
    ]


launcher = Launcher("torchrun", command)
