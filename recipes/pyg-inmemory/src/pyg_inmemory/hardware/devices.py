"""Find the device that was asked for, and set how it computes."""

import importlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from pinbook_shared.devices import missing_device, wanted_device
from pinbook_shared.errors import InputError

from ..fast.transfer import is_card

CPU = torch.device("cpu")


def find_device(index: int = 0) -> torch.device:
    """Card number `index` becomes torch's current one. The CPU never stands in for it."""
    wanted = wanted_device()
    if wanted == "cpu":
        return CPU
    if wanted == "ascend":
        try:
            importlib.import_module("torch_npu")  # It gives torch the device type "npu".
        except (ImportError, RuntimeError) as error:
            raise missing_device(f"torch_npu does not load: {error}") from error
    kind = "npu" if wanted == "ascend" else "cuda"
    cards = torch.get_device_module(kind)
    if not cards.is_available():
        raise missing_device(f"torch {torch.__version__} sees no {kind} device")
    if index >= cards.device_count():
        raise missing_device(
            f"each rank needs a card of its own, and torch sees only {cards.device_count()}"
        )
    if kind == "cuda":
        _require_kernels_for(cards, index)
    cards.set_device(index)
    return torch.device(kind, index)


def _require_kernels_for(cards: Any, index: int) -> None:
    """torch only warns of a card that is too old, and fails later, at some operation."""
    major, minor = cards.get_device_capability(index)
    built_for = [int(number) for number in re.findall(r"sm_(\d+)", " ".join(cards.get_arch_list()))]
    if major * 10 + minor < min(built_for, default=0):
        raise missing_device(
            f"{cards.get_device_name(index)} has compute capability {major}.{minor}, and torch "
            f"{torch.__version__} needs {min(built_for) / 10}"
        )


def describe(device: torch.device) -> str:
    if not is_card(device):
        return str(device)
    return f"{device} ({torch.get_device_module(device).get_device_name(device.index)})"


def on_cpu(state: Any) -> Any:
    """What is saved from a card must open on a machine without one."""
    return tree_map_only(torch.Tensor, torch.Tensor.cpu, state)


def read_numbers(scalars: list[torch.Tensor]) -> list[float]:
    """All at once. An `.item()` at every step would make the host wait for the card every time."""
    return torch.stack(scalars).tolist() if scalars else []


def grad_scaler(precision: str, device: torch.device) -> torch.amp.GradScaler:
    """Small gradients would vanish in float16. In any other precision the scaler does nothing."""
    cards = torch.get_device_module(device) if is_card(device) else None
    if precision == "bfloat16" and cards and not cards.is_bf16_supported():
        raise InputError(f"{describe(device)} has no bfloat16: set precision=float16")
    if precision == "float16" and cards and device.type == "npu":
        return cards.amp.GradScaler()  # torch's is reported to fail on CANN 9.1.
    return torch.amp.GradScaler(device.type, enabled=precision == "float16")


@contextmanager
def repeatably(device: torch.device, wanted: bool) -> Iterator[None]:
    """A card adds up a node's neighbours in no fixed order, unless it is told to. A CPU has one."""
    if device.type == "cpu":
        yield
        return
    if wanted:  # cuBLAS and HCCL read these when they start.
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        os.environ.setdefault("HCCL_DETERMINISTIC", "true")
    before = torch.get_deterministic_debug_mode()
    torch.use_deterministic_algorithms(wanted)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(before > 0, warn_only=before == 1)
