import os
import subprocess
import sys

import pytest

SETTING_WHEN_TORCH_LOADS = """
import os, sys

def stop_at_torch(event, arguments):
    if event == "import" and arguments[0] == "torch":
        print(os.environ.get("THP_MEM_ALLOC_ENABLE"), flush=True)
        os._exit(0)

sys.addaudithook(stop_at_torch)
import pyg_inmemory
"""


@pytest.mark.parametrize(("use", "asks"), [("run(workdir='run')", True), ("GraphLoader", False)])
def test_only_the_recipe_asks_for_huge_pages_and_in_time(use, asks, tmp_path, monkeypatch):
    monkeypatch.delenv("THP_MEM_ALLOC_ENABLE", raising=False)
    command = [sys.executable, "-c", f"{SETTING_WHEN_TORCH_LOADS}pyg_inmemory.{use}"]
    setting = subprocess.check_output(command, cwd=tmp_path, text=True).strip()
    has_them = os.access("/sys/kernel/mm/transparent_hugepage", os.F_OK)
    assert setting == ("1" if asks and has_them else "None")
