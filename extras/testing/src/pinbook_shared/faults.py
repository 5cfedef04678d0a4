"""Test that the faults which a recipe's compat.py corrects are still there, for `pinbook drift`."""

import ast
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import pytest

from .manifest import DEFAULT_VARIANT

# Patches also set variables, so the new interpreter inherits only these.
INHERITED = ("HOME", "LANG", "LD_LIBRARY_PATH", "PATH", "PYTHONPYCACHEPREFIX", "TMPDIR")
OBSERVER = """
import json, runpy, sys

def refuse_connections(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
        raise OSError("no network in this test")

sys.addaudithook(refuse_connections)
file, *names = sys.argv[1:]
functions, errors = runpy.run_path(file), {}
for name in names:
    try:
        functions[name]()
    except Exception as error:
        errors[name] = [type(error).__name__, str(error)]
with open("errors.json", "w") as results:
    json.dump(errors, results)
"""


def upstream_fault_tests(tests: Path) -> Callable[[str], None]:
    """A test for each function of upstream_faults.py, named after the patch whose fault it asserts.

    They run in order, in one new interpreter that cannot see the recipe, so that a framework
    loads once and unpatched. What it has printed so far is in ./output.txt.
    """
    file = tests / "upstream_faults.py"
    statements = ast.parse(file.read_bytes()).body
    patches = [each.name for each in statements if isinstance(each, ast.FunctionDef)]
    cases = [pytest.param(name, marks=pytest.mark.upstream_fault(name)) for name in patches]

    @pytest.mark.parametrize("patch", cases)
    def test(patch: str) -> None:
        if os.environ.get("PINBOOK_VARIANT", DEFAULT_VARIANT) != DEFAULT_VARIANT:
            pytest.skip("unpatched, a framework may look for the card")
        if error := _observe(file, *patches).get(patch):
            kind, message = error
            if kind == "AssertionError":
                pytest.fail(f"the fault that {patch} corrects is gone. {message}")
            if kind == "SkipTest":
                pytest.skip(message)
            raise RuntimeError(f"{kind}: {message}")

    return test


@cache
def _observe(file: Path, *patches: str) -> dict[str, list[str]]:
    variables = {name: os.environ[name] for name in INHERITED if name in os.environ}
    with tempfile.TemporaryDirectory() as folder:
        log, results = Path(folder, "output.txt"), Path(folder, "errors.json")
        with log.open("wb") as output:
            command = [sys.executable, "-c", OBSERVER, str(file), *patches]
            subprocess.run(command, cwd=folder, env=variables, stdout=output, stderr=output)
        if not results.exists():
            return {name: ["crashed", log.read_text(errors="replace")[-500:]] for name in patches}
        return json.loads(results.read_bytes())
