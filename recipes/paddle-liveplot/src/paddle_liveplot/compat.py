"""Corrections to upstream libraries."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from pinbook_shared.devices import wanted_device

__all__ = ["paddle", "quiet_lbfgs"]

CARD_DEFAULTS = {
    # TensorFloat-32, the default on recent cards, would leave a prediction three good digits.
    "cuda": {"NVIDIA_TF32_OVERRIDE": "0"},
    # Ready-made kernels on whole tensors, as Paddle's own tool kits choose.
    "ascend": {"FLAGS_npu_jit_compile": "0", "FLAGS_use_stride_kernel": "0"},
}


@contextmanager
def _plug_in_only_for_ascend() -> Iterator[None]:
    """Importing Paddle starts any plug-in that is installed, and Ascend's needs its driver."""
    if wanted_device() == "ascend" or "CUSTOM_DEVICE_ROOT" in os.environ:
        yield
        return
    os.environ["CUSTOM_DEVICE_ROOT"] = ""
    try:
        yield
    finally:
        del os.environ["CUSTOM_DEVICE_ROOT"]  # A child process may want the card.


@contextmanager
def quiet_lbfgs() -> Iterator[None]:
    """Paddle's L-BFGS warns about a call in its own code."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="To copy construct from a tensor")
        yield


for name, value in CARD_DEFAULTS.get(wanted_device(), {}).items():
    os.environ.setdefault(name, value)

with warnings.catch_warnings(), _plug_in_only_for_ascend():
    # Importing Paddle warns that ccache is missing. Only compiling a custom operator would use it.
    warnings.filterwarnings("ignore", message="No ccache found")
    import paddle
