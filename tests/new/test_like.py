import re
import shutil
from pathlib import Path
from urllib.parse import unquote

import pytest
from click.testing import CliRunner

from gather import gather
from pinbook.main import pinbook
from pinbook.project import ROOT, RecipeFolder, all_recipes


def new(*arguments):
    return CliRunner().invoke(pinbook, ["new", *arguments])


@pytest.mark.parametrize("original", all_recipes(), ids=lambda recipe: recipe.name)
def test_a_copy_is_renamed_and_has_the_same_locks_without_an_index(original, monkeypatch):
    monkeypatch.setattr("pinbook.locks.resolve", None)

    result = new("mine", "--like", original.name)

    assert result.exit_code == 0, result.output
    copy = RecipeFolder(Path("mine").resolve())
    assert CliRunner().invoke(pinbook, ["lock", "mine", "--check"]).exit_code == 0
    assert copy.environment("cpu").lock.read_text() == original.environment("cpu").lock.read_text()
    assert copy.manifest.profiles.keys() == original.manifest.profiles.keys()
    assert copy.manifest.sources == original.manifest.sources
    files = [file for file in copy.path.rglob("*") if file.is_file()]
    old_package = re.compile(rf"\b{original.manifest.package}\b".encode())
    assert not [file for file in files if old_package.search(file.read_bytes())]
    links = re.findall(r"\]\((\.\./[^)#]+)", (copy.path / "README.md").read_text())
    assert links
    assert [link for link in links if not (copy.path / unquote(link)).exists()] == []
    assert (copy.path / "src" / "mine" / "training.py").is_file()


@pytest.fixture
def toy(monkeypatch):
    monkeypatch.setattr("pinbook.new.folder.write_lock", lambda lock, inputs: None)
    return Path(shutil.copytree(ROOT / "tests" / "toy-mean", "toy-mean"))


def test_runs_and_data_beside_the_original_stay_behind(toy):
    for name in ("customers.csv", "out/run.json", "tests/runs/run.json", "src/.env"):
        (toy / name).parent.mkdir(exist_ok=True)
        (toy / name).write_text("private")
    assert new("my-mean", "--like", "toy-mean").exit_code == 0
    assert not [x for x in Path("my-mean").rglob("*") if x.is_file() and x.read_text() == "private"]


def test_a_scripts_empty_folder_reaches_a_copy_and_its_image(toy):
    (toy / "script" / "plots").mkdir(parents=True)
    (toy / "script" / "plots" / ".gitkeep").touch()
    assert new("my-mean", "--like", "toy-mean").exit_code == 0
    gather(ROOT, Path("my-mean"), Path("image"))
    assert Path("image/recipes/my-mean/script/plots").is_dir()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["mine", "--like", "toy-man"], "Did you mean 'toy-mean'"),
        (["mine", "--like", "toy-mean", "--with", "six"], "need --from"),
        (["mine", "--like", "toy-mean", "--from", "toy-mean/bench.py"], "not both"),
        (["table", "--like", "toy-mean"], "would clash with that name in"),
        (["helpers", "--like", "toy-mean"], "would clash with that name in"),
    ],
)
def test_what_cannot_be_copied_is_named_and_nothing_is_made(arguments, cause, toy):
    (toy / "tests/helpers.py").write_text("import toy_mean\ndef f(table): toy_mean.run(table)\n")
    result = new(*arguments)
    assert result.exit_code == 2
    assert cause in result.stderr
    assert list(Path().iterdir()) == [toy]
