import numpy as np
import pytest

import paddle_liveplot
from paddle_liveplot import model
from paddle_liveplot.compat import paddle


@pytest.fixture(autouse=True)
def no_chart(monkeypatch):
    """Drawing starts a process for each run; the tests that look at a picture turn it on again."""
    monkeypatch.setenv("DISABLE_PLOT", "1")


@pytest.fixture(autouse=True)
def with_a_line(monkeypatch):
    """These tests know a line's numbers. In a copy with another network, they still use a line."""
    if type(model.build_network(1)) is not paddle.nn.Linear:
        zeros = paddle.nn.initializer.Constant(0.0)
        monkeypatch.setattr(model, "build_network", lambda n: paddle.nn.Linear(n, 1, zeros))


@pytest.fixture
def sales():
    """Rows of area, rooms and price = 3000 * area + 20000 * rooms + 50000, give or take 100."""
    random = np.random.default_rng(0)
    area, rooms = random.uniform(30, 200, 100), random.integers(1, 6, 100)
    price = 3000 * area + 20_000 * rooms + 50_000 + random.normal(0, 100, 100)
    return np.column_stack([area, rooms, price])


@pytest.fixture
def write_table(tmp_path):
    def write_table(name, header, rows, separator=",", encoding="utf-8"):
        lines = [header] * bool(header) + [separator.join(map(str, row)) for row in rows]
        (tmp_path / name).write_text("\n".join(lines), encoding=encoding)
        return tmp_path / name

    return write_table


@pytest.fixture
def train(tmp_path):
    def train(data, folder="run", resume=False, **changes):
        settings = paddle_liveplot.Settings(**{"steps": 400} | changes)
        return paddle_liveplot.run(settings, tmp_path / folder, data=data, resume=resume)

    return train
