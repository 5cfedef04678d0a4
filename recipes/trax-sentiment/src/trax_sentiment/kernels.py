"""Quicker ways to the same numbers."""

from collections.abc import Callable
from typing import Any

import jax

from .compat import trax

tl = trax.layers
fastnp = trax.fastmath.numpy

MAX_UNROLLED_COLUMNS = 4


class ProjectFirst(tl.Serial):  # type: ignore[name-defined]
    """Embedding, mean, Dense and LogSoftmax, with Dense's matrix applied before the mean.

    All three steps are linear, so outputs and gradients stay the same. But each token then moves
    one number for each class through memory, not 256.
    """

    def __init__(self, layers: list[Any], mean: Callable[[Any, Any], Any]) -> None:
        super().__init__(layers, name="Serial")
        self._mean = mean

    def forward(self, stack: Any) -> Any:
        # Like any Serial, take the top of the stack and pass on what lies below, such as labels.
        ids, *below = stack if isinstance(stack, tuple | list) else [stack]
        embedding, kernel, bias = trax.fastmath.tree_flatten(self.weights)
        scores = fastnp.take(project(embedding, kernel), ids, axis=0, mode="clip")
        output = tl.log_softmax(self._mean(scores, ids) + bias)
        return (output, *below) if below else output


@jax.custom_vjp
def project(embedding: Any, kernel: Any) -> Any:
    """A matrix product whose gradients suit a tall embedding and a kernel of few columns."""
    return embedding @ kernel


def _project_forward(embedding: Any, kernel: Any) -> Any:
    return embedding @ kernel, (embedding, kernel)


def _project_backward(inputs: Any, gradient: Any) -> Any:
    embedding, kernel = inputs
    # Without the barriers XLA transposes the embedding instead, which is ten times slower.
    barrier = jax.lax.optimization_barrier
    kernel_gradient = barrier(barrier(gradient.T) @ embedding).T
    columns = kernel.shape[1]
    if columns > MAX_UNROLLED_COLUMNS:
        return gradient @ kernel.T, kernel_gradient
    # XLA fuses a sum of outer products into the optimiser's update, and never stores it.
    return sum(gradient[:, c, None] * kernel[:, c] for c in range(columns)), kernel_gradient


project.defvjp(_project_forward, _project_backward)


def update_in_place(update: Callable[..., Any]) -> Callable[..., Any]:
    """Trax's training step, reusing the weights' memory and without the norms that it logs."""

    def step(*arguments: Any) -> Any:
        weights_and_slots, state, statistics = update(*arguments)
        return weights_and_slots, state, {"loss": statistics["loss"]}

    # Without this analysis XLA copies the embedding before overwriting it.
    options = {"xla_cpu_copy_insertion_use_region_analysis": True}
    return jax.jit(step, donate_argnums=0, compiler_options=options)
