"""pinbook_shared.on_mindspore, which only an environment with MindSpore can test."""

import importlib
import os
from unittest.mock import MagicMock

import mindspore as ms
import numpy as np
import pytest

from pinbook_shared.errors import InputError
from pinbook_shared.on_mindspore import device, ranks
from pinbook_shared.on_mindspore.gradients import FIRST_SCALE, Scaling
from pinbook_shared.run import Ranks
from pinbook_shared.team import ALONE


def test_a_card_that_mindspore_does_not_see_is_named(monkeypatch):
    absent = "ascend" if os.environ.get("PINBOOK_VARIANT") == "cuda" else "cuda"
    monkeypatch.setenv("PINBOOK_DEVICE", absent)
    with pytest.raises(InputError, match=f"no {absent} device .* Unsupported device target"):
        device.use_device()
    assert device.device_name() == "CPU"


@pytest.mark.skipif(os.environ.get("PINBOOK_VARIANT") != "cuda", reason="it needs the plug-in")
def test_mindspore_tries_its_gpu_plug_in_and_misses_at_most_the_driver():
    context = importlib.import_module("mindspore._c_expression").MSContext.get_instance()
    assert context.is_pkg_support_device("GPU") or "libcuda.so.1" in context.load_plugin_error()


@pytest.mark.parametrize(
    ("kind", "wanted", "recorded"),
    [("ascend", True, True), ("ascend", False, False), ("cuda", True, False)],
)
def test_a_rank_takes_its_card_and_its_mode_before_it_meets_the_others(
    kind, wanted, recorded, monkeypatch
):
    monkeypatch.setenv("PINBOOK_DEVICE", kind)
    calls, run, target = [], MagicMock(ranks=Ranks(11, 16, 3)), device.TARGETS[kind]

    def context(key):
        return {"device_target": target, "deterministic": "ON" if True in calls else "OFF"}[key]

    monkeypatch.setattr(ms, "get_context", context)
    monkeypatch.setattr(ms, "set_device", lambda *place: calls.append(place))
    monkeypatch.setattr(ms, "set_deterministic", calls.append)
    monkeypatch.setattr(ms.hal, "device_count", lambda kind: 8)
    monkeypatch.setattr(ms.communication, "init", lambda: calls.append("meet"))
    monkeypatch.setattr(ranks, "ops", MagicMock())
    monkeypatch.setattr(ranks, "device_name", lambda: "a card")

    ranks.join(run, wanted, lambda: calls.append("prepare"))

    assert calls == [(target, 3), *([True] if wanted else []), "prepare", "meet"]
    run.identify_device.assert_called_once_with("a card", deterministic=recorded)


def test_batches_arrive_whole_and_in_order_through_a_stream(monkeypatch):
    # The CPU has streams and events too, though MindSpore's Python layer declines them.
    for module in ("stream", "event"):
        monkeypatch.setattr(f"mindspore.runtime.{module}._is_supported", lambda: True)
    batches = [(np.full((2, 3), step, np.float32), np.int32([step])) for step in range(4)]
    found = [float((x + y).sum()) for x, y in device.copied_on_a_stream(batches)]
    assert found == [0, 12, 24, 36]


@pytest.mark.parametrize(("size", "kept"), [(1e-9, True), (1e3, False)])
def test_loss_scaling_saves_small_gradients_and_drops_those_that_overflow(size, kept):
    weight, scaling = ms.Parameter(np.zeros((1, 1), np.float32)), Scaling("float16", ALONE)
    objective = scaling.scaled(lambda x: ms.ops.matmul(x, weight).float().sum() * size)
    differentiate = ms.value_and_grad(objective, None, [weight])
    _, (gradient,) = scaling.combined(*differentiate(1.0, ms.ops.ones((1, 1))))
    assert gradient.asnumpy().item() == pytest.approx(size if kept else 0, rel=0.05)
    assert float(scaling.state[0]) == (FIRST_SCALE if kept else FIRST_SCALE / 2)
