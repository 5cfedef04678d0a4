"""Nothing on the disk is trusted: what is damaged is passed over, made again or named."""

import os
import shutil
from pathlib import Path

import pytest

from pinbook_shared.errors import InputError
from pinbook_shared.files import made_once

RUN = Path("run")
DAMAGE = {
    "other bytes": lambda folder: (folder / "mean").write_text(
        "9" * (folder / "mean").stat().st_size
    ),
    "emptied": lambda folder: os.truncate(folder / "mean", 0),
    "a file lost": lambda folder: (folder / "mean").unlink(),
    "all files lost": lambda folder: [file.unlink() for file in folder.iterdir()],
}


@pytest.fixture
def crashed(toy):
    with pytest.raises(RuntimeError, match="told to crash"):
        toy.run(toy.Settings(steps=40, crash_at=35), RUN)
    return sorted(RUN.glob("checkpoints/step-*"))


def assert_resumes_whole(toy):
    unbroken = toy.run(toy.Settings(steps=40), "unbroken")
    assert toy.run(toy.Settings(steps=40), RUN, resume=True).weights == unbroken.weights
    assert (RUN / "metrics.jsonl").read_text() == Path("unbroken/metrics.jsonl").read_text()


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
@pytest.mark.parametrize(("count", "start"), [(1, "step 20"), (2, "its start")])
def test_resume_takes_the_newest_whole_checkpoint(toy, crashed, capsys, damage, count, start):
    for folder in crashed[-count:]:
        damage(folder)
    assert_resumes_whole(toy)
    assert f"is damaged, so the run goes on from {start}" in " ".join(
        capsys.readouterr().err.split()
    )


@pytest.mark.parametrize("damage", ["emptied", "a file lost"])
def test_so_it_does_among_checkpoints_without_checksums(toy, crashed, damage):
    for folder in crashed:
        (folder / ".sha256").unlink()
    DAMAGE[damage](crashed[-1])
    assert_resumes_whole(toy)


def test_resume_does_not_call_a_run_with_a_damaged_model_finished(toy):
    weights = toy.run(toy.Settings(steps=25), RUN).weights
    DAMAGE["other bytes"](RUN / "model")
    with pytest.raises(InputError, match="model is missing or damaged"):
        toy.run(workdir=RUN, resume=True)
    shutil.rmtree(RUN / "model")
    assert toy.run(workdir=RUN, resume=True).weights == weights
    assert toy.recipe.load(RUN)


@pytest.mark.parametrize(
    "damage", [*DAMAGE.values(), lambda folder: (folder / "more").touch()], ids=[*DAMAGE, "added"]
)
def test_a_folder_in_the_cache_is_made_again_only_if_it_changed(tmp_path, damage):
    fills = []

    def fill(folder):
        fills.append(folder.mkdir())
        (folder / "mean").write_text("1.5")

    folder = made_once(tmp_path / "made", fill, "make it")
    made_once(folder, fill, "make it")
    assert len(fills) == 1
    damage(folder)
    made_once(folder, fill, "make it")
    assert {file.name: file.read_text() for file in folder.iterdir()} == {"mean": "1.5"}
