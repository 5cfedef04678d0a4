import json
import threading

import pytest

from pinbook.watch.board import Board
from pinbook.watch.server import PageServer


@pytest.fixture
def log():
    """Add lines to a run's metrics.jsonl."""

    def append(folder, rows):
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "metrics.jsonl").open("a", encoding="utf-8") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)

    return append


@pytest.fixture
def watch():
    servers = []

    def start(*folders):
        servers.append(PageServer(Board(folders), 0))
        threading.Thread(target=servers[-1].serve_forever, args=[0.02], daemon=True).start()
        return servers[-1]

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
