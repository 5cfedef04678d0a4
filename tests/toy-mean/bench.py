"""Start a peer in its own environment, and time it."""

import os

from pinbook_shared.bench import measure, print_table

if __name__ == "__main__":
    peer = measure([os.environ["PINBOOK_ADDON_PYTHON"], "-c", "import tabulate"])
    print_table("Start-up", ["peer", "seconds"], [["tabulate", f"{peer.seconds:.2f}"]])
