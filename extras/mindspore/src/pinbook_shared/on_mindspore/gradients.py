"""What float16 and several ranks add to a training step. For one rank in float32, nothing."""

from collections.abc import Callable
from typing import Any

import mindspore as ms
from mindspore import Parameter, Tensor, amp, ops

from ..team import Team

FIRST_SCALE, STEPS_TO_DOUBLE = 2**12, 1000


def in_precision(function: Callable[..., Tensor], precision: str) -> Callable[..., Tensor]:
    """With float16, MindSpore uses it for products, and float32 for norms and softmax."""
    if precision == "float32":
        return function
    return amp.auto_mixed_precision(function, "auto", ms.float16)


class Scaling:
    """Goes around `value_and_grad`: `scaled` before it, and `combined` after it."""

    def __init__(self, precision: str, team: Team) -> None:
        self._precision = precision
        self._all_reduce = ops.AllReduce() if team.size > 1 else None
        self._scaler = None
        self.state: list[Parameter] = []
        """What a checkpoint needs beside the weights and the optimiser."""
        if precision == "float16":
            # Small gradients would vanish in float16, unless the loss is scaled up.
            self._scaler = amp.DynamicLossScaler(FIRST_SCALE, 2, STEPS_TO_DOUBLE)
            self.state = [self._scaler.scale_value, self._scaler.counter]

    def scaled(self, loss_of: Callable[..., Tensor]) -> Callable[..., Tensor]:
        """From this rank's mean loss to `objective(share, *batch)`, its part of the step's."""
        loss_of = in_precision(loss_of, self._precision)

        def objective(share: float, *batch: Any) -> Tensor:
            loss = loss_of(*batch) * share
            return loss if self._scaler is None else self._scaler.scale(loss)

        return objective

    def combined(
        self, loss: Tensor, gradients: tuple[Tensor, ...]
    ) -> tuple[Tensor, tuple[Tensor, ...]]:
        """This rank's part of the loss, and the whole step's gradients. The host does not wait."""
        if self._all_reduce is not None:
            # As one message: each has a fixed cost, and most gradients are small.
            total = self._all_reduce(ops.concat([each.reshape(-1) for each in gradients]))
            parts = ops.split(total, [each.size for each in gradients])
            gradients = tuple(map(ops.reshape, parts, [each.shape for each in gradients]))
        if self._scaler is not None:
            loss, gradients = self._scaler.unscale(loss), self._scaler.unscale(gradients)
            finite = amp.all_finite(gradients)
            self._scaler.adjust(finite)
            # Gradients that overflowed count as zero. To skip their step, the host would wait.
            gradients = tuple(ops.where(finite, each, 0.0) for each in gradients)
        return loss, gradients
