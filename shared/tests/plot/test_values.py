import math
import tracemalloc
import weakref
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from pinbook_shared.errors import InputError
from pinbook_shared.plot import PlotData, Ploter


class Tensor:
    """What Paddle's, PyTorch's, MindSpore's and JAX's tensors have in common."""

    def __init__(self, *numbers):
        self.numbers, self.shape = numbers, [len(numbers)]

    def item(self):
        if len(self.numbers) != 1:
            raise RuntimeError("not a scalar")
        return self.numbers[0]


class TensorWithoutItem:
    def numpy(self):
        return np.float32(2)


TWOS = [2, 2.0, np.float16(2), np.float32(2), np.float64(2), np.longdouble(2), np.uint8(2)]
TWOS += [np.array(2), np.array([[2.0]]), Decimal(2), Fraction(2), Tensor(2), TensorWithoutItem()]


@pytest.mark.parametrize("two", TWOS, ids=lambda two: type(two).__name__)
def test_takes_numbers_and_one_element_tensors(two):
    data = PlotData()
    data.append(two, two)
    assert (data.step, data.value) == ([2], [2.0])
    assert data.value != [3.0]


def test_append_by_position_or_keyword_and_reset():
    ploter = Ploter("a", "b")
    ploter.append("a", 0, 1.5)
    ploter.append(value=math.inf, step=1, title="a")
    assert ploter.__plot_data__["a"].value == [1.5, math.inf]
    ploter.reset()
    assert {title: data.step for title, data in ploter.__plot_data__.items()} == {"a": [], "b": []}
    ploter.append("b", 7, 1)
    assert ploter.__plot_data__["b"].step == [7]


def test_ctrl_c_leaves_no_half_point():
    class Interrupting(list):
        def append(self, value):
            raise KeyboardInterrupt

    data = PlotData()
    data.value = Interrupting()
    with pytest.raises(KeyboardInterrupt):
        data.append(1, 2.0)
    assert data.step == []


def test_keeps_no_tensor():
    ploter, tensor = Ploter("a"), Tensor(0.5)
    reference = weakref.ref(tensor)
    ploter.append("a", tensor, tensor)
    del tensor
    assert reference() is None


@pytest.mark.parametrize(
    "value",
    ["0.5", b"1", None, [1.0], 1j, np.array("1"), np.zeros(2), np.zeros(0), Tensor(1, 2), 10**400],
    ids=lambda value: type(value).__name__,
)
def test_a_non_number_is_refused_and_leaves_no_half_point(value):
    ploter = Ploter("loss")
    with pytest.raises(InputError, match="'loss': value must be a number"):
        ploter.append("loss", 0, value)
    assert ploter.__plot_data__["loss"].step == []


@pytest.mark.parametrize("step", [math.nan, math.inf, "1", None, 10**400], ids=type)
def test_a_step_must_be_a_finite_number(step):
    with pytest.raises(InputError, match="step must be a"):
        Ploter("loss").append("loss", step, 1.0)


def test_an_unknown_title_names_the_known_ones():
    with pytest.raises(InputError, match=r"unknown title 'train cots'.*'train cost'.*test cost"):
        Ploter("train cost", "test cost").append("train cots", 0, 1.0)


def test_a_point_takes_at_most_32_bytes():
    ploter, count = Ploter("a"), 20_000
    tracemalloc.start()
    try:
        for step in range(count):
            ploter.append("a", step, step / 3)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 8 * count < peak < 32 * count


def test_with_a_log_each_new_step_is_handed_over_once_and_in_order(monkeypatch):
    monkeypatch.setattr("pinbook_shared.plot.ploter.LiveView", None)  # Nothing else may draw.
    logged = []
    curves = Ploter("train", "test", log=lambda step, **values: logged.append((step, values)))
    for title, step, value in [("train", 2, 0.5), ("test", 1, 0.9), ("test", 2, Tensor(0.7))]:
        curves.append(title, step, value)
    curves.plot()
    curves.plot()
    curves.reset()
    curves.append("train", 3, 0.4)
    curves.plot()
    assert logged == [(1, {"test": 0.9}), (2, {"train": 0.5, "test": 0.7}), (3, {"train": 0.4})]
