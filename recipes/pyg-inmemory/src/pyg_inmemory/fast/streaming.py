"""Stores that bypass the cache, for the kernels.

A plain store first reads the cache line that it overwrites. For a batch that is larger than the
cache, that doubles the traffic to memory.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

LINE_BYTES = 64


@intrinsic
def stream_line(_: Any, target: Any, run: Any, at: Any, shift: Any) -> Any:
    """`target[at:] = run[at:] + shift` for one cache line, on whose boundary it must start."""
    if (target.layout, run.layout) != ("C", "C"):
        return None
    lanes = LINE_BYTES * 8 // target.dtype.bitwidth
    narrow, wide = (ir.VectorType(ir.IntType(x.dtype.bitwidth), lanes) for x in (run, target))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def address(place: int, vector: Any) -> Any:
            array = context.make_array(signature.args[place])(context, builder, values[place])
            return builder.bitcast(builder.gep(array.data, [values[2]]), vector.as_pointer())

        line = builder.load(address(1, narrow), align=1)
        if narrow != wide:
            line = (builder.sext if run.dtype.signed else builder.zext)(line, wide)
        one_shift, shifts = context.cast(builder, values[3], shift, target.dtype), wide(None)
        for lane in range(lanes):
            shifts = builder.insert_element(shifts, one_shift, ir.IntType(32)(lane))
        store = builder.store(builder.add(line, shifts), address(0, wide), align=LINE_BYTES)
        store.set_metadata("nontemporal", builder.module.add_metadata([ir.IntType(32)(1)]))

    return types.void(target, run, at, shift), generate


@intrinsic
def finish_streaming(_: Any) -> Any:
    """Until this, another core may not see what was streamed."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.fence("seq_cst")

    return types.void(), generate
