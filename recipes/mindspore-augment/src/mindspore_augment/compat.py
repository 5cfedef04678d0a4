"""Workarounds that the network needs on MindSpore 2.10's CPU back end. The loader needs none."""

import os
from contextlib import suppress
from functools import cache

from pinbook_shared.run.identity import usable_cores


@cache
def prepare_cpu() -> None:
    """Takes effect only before the process's first MindSpore operation."""
    # With AVX-512, the bundled oneDNN picks its reference convolution, which is 90 times slower.
    os.environ.setdefault("ONEDNN_MAX_CPU_ISA", "AVX2")

    import mindspore as ms

    if ms.get_context("device_target") == "CPU":
        # Its idle threads spin. With more of them than cores, operations wait out time slices.
        with suppress(RuntimeError):
            ms.runtime.launch_blocking()
            ms.device_context.cpu.op_tuning.threads_num(max(1, usable_cores() - 1))
