"""Given timm's random draws: its bytes exactly, and its floats within 1e-5."""

import json
import math

import numpy as np
import oracle
import pytest
import replay
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pictures import LOOKS

thorough = settings(max_examples=300, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 2**31)
sides = st.integers(1, 40) | st.integers(8, 330)
pictures = st.tuples(sides, sides, st.integers(0, 99), st.sampled_from(LOOKS))
sizes = st.integers(4, 64) | st.just(224) | st.tuples(st.integers(4, 64), st.integers(4, 64))
chances = st.sampled_from([0, 0.3, 0.5, 1])
colours = {"mean": st.tuples(*[st.floats(0, 1)] * 3), "std": st.tuples(*[st.floats(0.1, 1)] * 3)}


def check(case, seed):
    tape, (pixels, floats) = oracle.timms(case, seed)
    our_pixels, our_floats = replay.ours(case, tape)
    for ours, timms in zip(our_pixels, pixels, strict=True):
        np.testing.assert_array_equal(ours, timms)
    for ours, timms in zip(our_floats, floats, strict=True):
        np.testing.assert_allclose(ours, timms, rtol=0, atol=1e-5)


@pytest.mark.parametrize("name", oracle.OPERATIONS)
@settings(thorough, max_examples=60)
@given(
    pictures,
    st.sampled_from(oracle.MOVE_FILTERS),
    st.integers(0, 30) | st.floats(0, 10),
    st.sampled_from([0, 0.5, math.inf]),
    seeds,
)
def test_operation(name, picture, method, magnitude, spread, seed):
    case = {"name": name, "interpolation": method, "magnitude": magnitude, "spread": spread}
    check({"kind": "operation", "picture": picture, **case}, seed)


def check_pipeline(options, picture, subsampling, seed):
    case = {"kind": "pipeline", "picture": picture, "subsampling": subsampling, "options": options}
    check(case, seed)


files = st.sampled_from([None, 0, 1, 2])
jitters = st.floats(0, 1.5) | st.tuples(
    st.just(0), st.just((0.5, 2)), st.floats(0, 1), st.floats(0, 0.5)
)
training = {
    "scale": st.sampled_from([(0.3, 0.4), (0.9, 2)]),
    "ratio": st.sampled_from([(1, 1), (0.4, 3)]),
    "hflip": chances,
    "vflip": chances,
    "color_jitter": st.none() | jitters,
    "re_prob": chances,
    "re_mode": st.sampled_from(["const", "rand", "pixel"]),
    "re_count": st.integers(1, 4),
    "num_aug_splits": st.sampled_from([0, 2, 3]),
    **colours,
}


@pytest.mark.parametrize("policy", [None, *oracle.POLICIES])
@settings(thorough, max_examples=60)
@given(
    st.data(),
    st.fixed_dictionaries({"input_size": sizes}, optional=training),
    pictures,
    files,
    seeds,
)
def test_training(policy, data, options, picture, subsampling, seed):
    # timm fails where a crop rounds to nothing, or a policy gets a filter that cannot rotate.
    assume(min(picture[:2]) >= 4)
    methods = oracle.MOVE_FILTERS if policy else (*oracle.RESIZE_FILTERS, "random")
    chosen = {"auto_augment": policy, "interpolation": data.draw(st.sampled_from(methods))}
    check_pipeline({"is_training": True, **chosen, **options}, picture, subsampling, seed)


@thorough
@given(
    st.fixed_dictionaries(
        {"input_size": sizes, "interpolation": st.sampled_from(oracle.RESIZE_FILTERS)},
        optional={"crop_pct": st.floats(0.5, 1.4), **colours},
    ),
    st.booleans(),
    pictures,
    files,
)
def test_evaluation_and_no_aug(options, no_aug, picture, subsampling):
    check_pipeline({**options, "is_training": no_aug, "no_aug": no_aug}, picture, subsampling, 0)


@pytest.mark.parametrize("picture", [(3000, 9, 0), (9, 3000, 0), (1500, 2000, 0)])
@pytest.mark.parametrize("is_training", [False, True])
def test_very_thin_and_very_large_images(picture, is_training):
    options = {"input_size": 8, "interpolation": "bicubic", "is_training": is_training}
    check_pipeline(options, picture, 2, 0)


@thorough
@given(
    st.sampled_from([{"mix_up": 0.8}, {"cutmix": 1.0}, {"mix_up": 0.2, "cutmix": 2.0}]),
    st.fixed_dictionaries(
        {"input_size": st.tuples(st.integers(1, 40), st.integers(1, 40))},
        optional={
            "mixup_mode": st.sampled_from(["batch", "pair", "elem"]),
            "mixup_prob": chances,
            "switch_prob": chances,
            "label_smoothing": chances,
        },
    ),
    st.sampled_from([2, 4, 10]),
    seeds,
)
def test_mixing(alphas, options, rows, seed):
    check({"kind": "mixing", "rows": rows, "options": {**alphas, **options}}, seed)


def test_the_recorded_results_are_timms():
    lines = (oracle.TESTS / "recorded.jsonl").read_text().splitlines()
    for line, fresh in zip(map(json.loads, lines), oracle.recorded_lines(), strict=True):
        assert (line["case"], line["pixels"]) == (fresh["case"], fresh["pixels"])
        assert line["floats"] == pytest.approx(fresh["floats"], abs=1e-6)
