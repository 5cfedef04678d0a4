"""The plug-in for `launcher = "msrun"`."""

from pathlib import Path

from ..run.ranks import Layout
from .launchers import LONG_WAIT_SECONDS, Network
from .spread import Launcher


def command(layout: Layout, network: Network, scratch: Path) -> list[str]:
    if network.listener:  # The scheduler binds the port itself.
        network.listener.close()
    return [
        *("msrun", f"--local_worker_num={layout.nproc}", f"--worker_num={layout.size}"),
        *(f"--node_rank={layout.node_rank}", "--join=True", f"--log_dir={scratch}"),
        *(f"--master_addr={network.master_address}", f"--master_port={network.port}"),
        # Ranks meet only once they have read their data, which may take long.
        f"--cluster_time_out={LONG_WAIT_SECONDS}",
        # There is no such rank, so msrun starts no `tail` that could outlive it.
        *(f"--tail_worker_log={layout.size}", "python"),
    ]


launcher = Launcher("msrun", command)
