"""A counter from which threads take their next piece of work, without Python's lock."""

from typing import Any

from numba import types
from numba.extending import intrinsic


@intrinsic
def take_turn(_: Any, counter: Any) -> Any:
    """Add one to `counter[0]`, and give what it was. No two threads get the same number."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(counter)(context, builder, values[0])
        one = context.get_constant(types.int64, 1)
        return builder.atomic_rmw("add", array.data, one, "monotonic")

    return types.int64(counter), generate
