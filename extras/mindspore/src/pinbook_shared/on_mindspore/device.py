"""Choose the device, and bring the batches to it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from typing import TypeAlias

import mindspore as ms
import numpy as np

from ..devices import missing_device, wanted_device
from ..feeding import overlapped

Array: TypeAlias = np.ndarray | ms.Tensor
TARGETS = {"cpu": "CPU", "cuda": "GPU", "ascend": "Ascend"}


def use_device(card: int | None = None) -> None:
    """Call this before the first operation: MindSpore cannot change its device afterwards."""
    wanted = TARGETS[wanted_device()]
    try:
        # Left to itself, it takes whichever device has a plug-in that loads.
        if wanted != "CPU" and card is not None:
            ms.set_device(wanted, card)
        elif target() != wanted:
            ms.set_device(wanted)
        if wanted != "CPU" and ms.hal.device_count(wanted) < 1:
            raise missing_device("MindSpore counts no card")
    except (RuntimeError, ValueError) as error:
        raise missing_device(f"MindSpore says: {_gist(error)}") from error


def make_deterministic() -> None:
    """On a card, ask for operators that give the same bits each time. The CPU's do so anyway."""
    if target() != "CPU":
        with suppress(RuntimeError):  # A process can choose only once.
            ms.set_deterministic(True)
    if target() == "GPU":
        # cuDNN may otherwise choose gradients that are summed in any order.
        ms.device_context.gpu.op_tuning.conv_wgrad_algo("algo_1")
        ms.device_context.gpu.op_tuning.conv_dgrad_algo("algo_1")


def is_deterministic() -> bool:
    """Not on a GPU: whatever the mode, some of MindSpore's kernels there add in any order."""
    return target() == "CPU" or (target() == "Ascend" and ms.get_context("deterministic") == "ON")


def target() -> str:
    return ms.get_context("device_target")


def device_name() -> str:
    kind, number = ms.get_current_device()
    return kind if kind == "CPU" else f"{kind}:{number} {ms.hal.get_device_name(number, kind)}"


def fixed_shapes() -> bool:
    """Ascend compiles an operator anew for each shape that it meets."""
    return target() == "Ascend"


def on_device(batches: Iterable[Sequence[Array]]) -> Iterable[Sequence[Array]]:
    """On a card, each batch is copied while the one before it is worked on."""
    return batches if target() == "CPU" else copied_on_a_stream(batches)


def copied_on_a_stream(batches: Iterable[Sequence[Array]]) -> Iterable[Sequence[ms.Tensor]]:
    stream = _copy_stream()

    def copy(batch: Sequence[Array]) -> list[ms.Tensor]:
        on_host = [ms.Tensor(each) for each in batch]
        with ms.runtime.StreamCtx(stream):
            copied = [each.move_to(target(), blocking=False) for each in on_host]
        stream.synchronize()
        return copied

    return overlapped(batches, copy, lambda: ms.runtime.current_stream().record_event())


@cache
def _copy_stream() -> ms.runtime.Stream:
    """One for the process: memory that a stream has used stays with it."""
    return ms.runtime.Stream()


def _gist(error: Exception) -> str:
    """MindSpore's message without its rules, headings and call stack."""
    lines = str(error).partition("- C++ Call Stack")[0].splitlines()
    return " ".join(line for line in lines if line and not line.startswith("-")).rstrip(".")
