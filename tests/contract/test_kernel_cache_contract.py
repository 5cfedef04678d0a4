"""numba's cache, in each environment that has numba, since the check reaches into its classes."""

import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

KERNEL = """
from pathlib import Path
from pinbook_shared.compiling import cached_njit

@cached_njit(Path(__file__).parent)
def triple(x):
    return 3 * x

print(triple(5), len(triple.stats.cache_hits))
"""


def zero_the_middle(content):
    third = len(content) // 3
    return content[:third] + bytes(third) + content[2 * third :]


@pytest.mark.skipif(not find_spec("numba"), reason="the recipe compiles nothing")
def test_damaged_machine_code_is_compiled_again(tmp_path):
    (tmp_path / "source").mkdir()
    script = tmp_path / "source" / "kernel.py"
    script.write_text(KERNEL)
    variables = {**os.environ, "PINBOOK_CACHE": str(tmp_path), "NUMBA_CACHE_DIR": ""}

    def answer_and_hits():
        return subprocess.check_output([sys.executable, script], env=variables, text=True).split()

    assert answer_and_hits() == ["15", "0"]
    for pattern, damage in [("*.nbc", zero_the_middle), ("*.nbi", lambda content: b"")]:
        (file,) = tmp_path.rglob(pattern)
        file.write_bytes(damage(file.read_bytes()))
        assert answer_and_hits() == ["15", "0"]
    assert answer_and_hits() == ["15", "1"]
