import pytest
from toy_mean import run


def test_finds_the_mean_of_other_numbers(tmp_path):
    (tmp_path / "numbers.txt").write_text("10 30")
    record = run(workdir=tmp_path / "run", data=tmp_path / "numbers.txt")
    assert record.metrics["mean"] == pytest.approx(20, abs=0.01)
