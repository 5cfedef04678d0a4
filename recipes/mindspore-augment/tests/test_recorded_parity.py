"""timm's results, recorded by parity/oracle.py, so that parity is checked without torch."""

import json
from pathlib import Path

import pytest
import replay

from mindspore_augment.transforms.operations import MOVES, TONES

LINES = [json.loads(x) for x in Path(__file__).with_name("recorded.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("line", LINES, ids=lambda x: x["case"].get("name", x["case"]["kind"]))
def test_the_same_draws_give_timms_result(line):
    checksum, figures = replay.summary(*replay.ours(line["case"], line["tape"]))
    assert checksum == line["pixels"]
    assert figures == pytest.approx(line["floats"], abs=1e-5)


def test_every_operation_is_recorded():
    assert {line["case"].get("name") for line in LINES} == {None, *MOVES, *TONES}
