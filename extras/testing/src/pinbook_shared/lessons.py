"""The pytest plug-in of `tox -e RECIPE-notebook`: the fixture `lesson` runs lesson.ipynb once."""

import ast
import base64
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nbformat
import pytest
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient

CELL_SECONDS = 900
REFUSE_CONNECTIONS = """
import sys

def refuse_connections(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] not in (None, "localhost", "127.0.0.1"):
        raise OSError(f"a lesson runs offline, and this one asks for {arguments[0]}")

sys.addaudithook(refuse_connections)
"""
AS_JSON = "__import__('json').dumps(({}), default=lambda array: array.tolist())"


class Lesson:
    """A notebook that has run, with its kernel still there."""

    def __init__(self, client: NotebookClient, folder: Path) -> None:
        self._client = client
        self.folder = folder
        """Where it ran."""

    def value(self, expression: str) -> Any:
        """A variable, or any expression, by way of JSON. An array or a tensor becomes a list."""
        reply = _execute_silently(self._client, "", {"value": AS_JSON.format(expression)})
        result = reply["user_expressions"]["value"]
        if result["status"] != "ok":
            raise LookupError(f"{expression}: {result['ename']}: {result['evalue']}")
        return json.loads(ast.literal_eval(result["data"]["text/plain"]))

    def outputs(self, cell_id: str | None = None) -> list[Any]:
        """Those of the cell with this id, or of all cells."""
        cells = [cell for cell in self._client.nb.cells if cell_id in (None, cell.id)]
        if not cells:
            raise LookupError(f"no cell has the id {cell_id}")
        return [output for cell in cells for output in cell.get("outputs", [])]

    def text(self, cell_id: str | None = None) -> str:
        """What was printed, and what was shown as text."""
        return "".join(
            output.get("text") or output.get("data", {}).get("text/plain", "") + "\n"
            for output in self.outputs(cell_id)
        )

    def pictures(self, cell_id: str | None = None) -> list[bytes]:
        shown = [output.get("data", {}) for output in self.outputs(cell_id)]
        kinds = ("image/png", "image/jpeg")
        return [base64.b64decode(data[kind]) for data in shown for kind in kinds if kind in data]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--save", action="store_true", help="Write the outputs into lesson.ipynb.")


@pytest.fixture(scope="session")
def lesson(
    pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Lesson]:
    """The recipe's lesson.ipynb, run from top to bottom in an empty folder."""
    file, folder = pytestconfig.rootpath / "lesson.ipynb", tmp_path_factory.mktemp("lesson")
    notebook = nbformat.read(file, as_version=4)
    # With no folders to search, the kernel is this Python, whatever kernels the user has installed.
    manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    client = NotebookClient(
        notebook, km=manager, timeout=CELL_SECONDS, record_timing=False, coalesce_streams=True
    )
    client.reset_execution_trackers()
    with client.setup_kernel(cwd=str(folder), cleanup_kc=True):
        _execute_silently(client, f"exec({REFUSE_CONNECTIONS!r}, {{}})", {})
        for index, cell in enumerate(notebook.cells):
            client.execute_cell(cell, index, execution_count=client.code_cells_executed + 1)
        if pytestconfig.getoption("save"):
            nbformat.write(notebook, file)
        yield Lesson(client, folder)


def _execute_silently(client: Any, code: str, expressions: dict[str, str]) -> dict[str, Any]:
    request = client.kc.execute(code, silent=True, user_expressions=expressions)
    return client.wait_for_reply(request)["content"]
