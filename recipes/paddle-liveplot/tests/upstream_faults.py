"""The fault behind each patch in compat.py, asserted on Paddle as it comes."""

import os
import warnings
from pathlib import Path


def ccache_warning():
    os.environ["PATH"] = ""  # As on a machine without ccache.
    import paddle  # noqa: F401

    assert "No ccache found" in Path("output.txt").read_text()


def _plug_in_only_for_ascend():
    from paddle.base import core

    os.environ.pop("CUSTOM_DEVICE_ROOT", None)
    core.set_paddle_custom_device_lib_path(str(Path.cwd()))
    assert os.environ["CUSTOM_DEVICE_ROOT"] == str(Path.cwd())


def quiet_lbfgs():
    import paddle

    weights = paddle.create_parameter([2], "float32", is_bias=True)
    optimizer = paddle.optimizer.LBFGS(line_search_fn="strong_wolfe", parameters=[weights])

    def cost_and_gradient():
        optimizer.clear_grad()
        cost = paddle.sum(paddle.to_tensor([1.0, 30.0]) * (weights - 3) ** 2)
        cost.backward()
        return cost

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        optimizer.step(cost_and_gradient)
    assert any("To copy construct" in str(warning.message) for warning in caught)
