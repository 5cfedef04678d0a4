"""Where Paddle computes, and how precisely. The way in is `choose_device`."""

import os
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from pinbook_shared.devices import missing_device, wanted_device
from pinbook_shared.errors import InputError

from ..compat import paddle


@dataclass(frozen=True)
class Device:
    name: str
    """Such as "cpu", "npu:0" or "gpu:0 NVIDIA A10"."""
    deterministic: bool
    precision: str

    def mixed_precision(self) -> AbstractContextManager[Any]:
        """Inside, matrix products use `precision`. The weights stay float32."""
        if self.precision == "float32":
            return nullcontext()
        return paddle.amp.auto_cast(dtype=self.precision)


def choose_device(deterministic: bool, precision: str = "float32") -> Device:
    """Put every new tensor on the wanted device. Paddle by itself would fall back to the CPU."""
    wanted = wanted_device()
    if wanted == "cuda":
        name = _use_cuda(deterministic)
    elif wanted == "ascend":
        name = _use_ascend(deterministic)
    else:
        paddle.set_device("cpu")
        name, deterministic = "cpu", True
    device = Device(name, deterministic, precision)
    _require_precision(device)
    return device


def _use_cuda(deterministic: bool) -> str:
    # Asked for a GPU that is not there, Paddle 2.6 ends the process without an exception.
    if not paddle.device.cuda.device_count():
        build = "sees no card" if paddle.is_compiled_with_cuda() else "is not built for CUDA"
        raise missing_device(f"Paddle {paddle.__version__} {build}")
    paddle.set_flags(
        {
            "FLAGS_cudnn_deterministic": deterministic,
            "FLAGS_embedding_deterministic": int(deterministic),
        }
    )
    paddle.set_device("gpu:0")
    return f"gpu:0 {paddle.device.cuda.get_device_name()}"


def _use_ascend(deterministic: bool) -> str:
    # A lone card may be listed without its number.
    if not {"npu", "npu:0"} & set(paddle.device.get_available_custom_device() or []):
        raise missing_device("Paddle sees no card through its plug-in, paddle-custom-npu")
    # The plug-in reads this name, in small letters, before its first operator.
    os.environ["npu_deterministic"] = str(deterministic).lower()  # noqa: SIM112
    paddle.set_device("npu:0")
    return "npu:0"


def _require_precision(device: Device) -> None:
    """Where a device lacks the type, Paddle only warns and goes on in float32."""
    one = paddle.ones([1, 1])
    with device.mixed_precision():
        if paddle.matmul(one, one).dtype != getattr(paddle, device.precision):
            raise InputError(
                f"setting precision={device.precision}: Paddle has no such mixed precision on "
                f"{device.name}. It needs Ascend, or an NVIDIA card of 2020 (Ampere) or later"
            )
