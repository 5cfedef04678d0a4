import importlib
import sys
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


WORDS = {
    "__init__": """
from dataclasses import dataclass
from typing import Annotated
from pinbook_shared.run import NeedsLabels, Neutral, Recipe, TrainingOnly

@dataclass(frozen=True)
class Settings:
    log_every: Annotated[int, Neutral, TrainingOnly] = 1
    label_column: Annotated[str, Neutral, NeedsLabels] = "label"
    threads: Annotated[int, Neutral] = 1

recipe = Recipe(__name__, Settings, loads_data=True)
meanwhile = lambda: None
""",
    "data": """
from pinbook_shared.errors import InputError

def read(folder):
    return [word for file in sorted(folder.glob("*.txt")) for word in file.read_bytes().split()]

def load(settings, run):
    words = read(run.data())
    if not words:
        raise InputError("no words")
    run.identify_data(repr(words), train=len(words) - 1)
    run.mark_seen(words[:-1])
    return words
""",
    "training": """
import words

def train(settings, run, data):
    words.meanwhile()
    with run.write_model() as folder:
        (folder / "first").write_bytes(data[0])
    return {"letters": len(data[-1])}
""",
    "inference": """
from .data import read

def predict(saved, source):
    yield {"threads": saved.settings.threads}

def evaluate(saved, data):
    words = read(data)
    return {"letters": sum(len(words[place]) for place in saved.unseen(words))}
""",
}


@pytest.fixture
def words(toy, monkeypatch, tmp_path):
    """A recipe that loads its data first. It trains on every word in data/ but the last."""
    package = tmp_path / "site" / "words"
    package.mkdir(parents=True)
    for name, code in WORDS.items():
        (package / f"{name}.py").write_text(code)
    manifest = (TOY_SOURCE.parent / "recipe.toml").read_text().replace("toy_mean", "words")
    (package / "recipe.toml").write_text(
        f'profile_for_data = "hasty"\n{manifest}'.replace("settings = { steps = 2 }", "")
    )
    Path("data").mkdir()
    Path("data/a.txt").write_text("a bb a cccc")
    monkeypatch.syspath_prepend(package.parent)
    yield importlib.import_module("words")
    for name in [name for name in sys.modules if name.partition(".")[0] == "words"]:
        del sys.modules[name]
