import importlib
from pathlib import Path

import pytest

TOY_SOURCE = Path(__file__).parents[3] / "tests" / "toy-mean" / "src"


@pytest.fixture
def toy(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(TOY_SOURCE)
    monkeypatch.setenv("DISABLE_PLOT", "1")
    monkeypatch.setenv("PINBOOK_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return importlib.import_module("toy_mean")
