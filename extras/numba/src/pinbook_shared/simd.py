"""Short vectors for numba, whose own vectoriser does not find these loops.

They are LLVM's portable vectors, so each processor gets its own instructions. Arithmetic works
lane by lane, in the vector's type; a scalar operand is converted and spread over the lanes.
`load` and `store` take a byte offset into a contiguous array. Like numba's own indexing, they check
its bounds only with NUMBA_BOUNDSCHECK=1.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.extending import intrinsic, models, overload, register_model


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def _address(context: Any, builder: Any, signature: Any, args: Any, kind: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    offset = context.cast(builder, args[1], signature.args[1], types.intp)
    if config.BOUNDSCHECK:
        width = offset.type(
            kind.lanes * kind.dtype.bitwidth // 8 if isinstance(kind, Vector) else 8
        )
        last = builder.sub(builder.mul(array.nitems, array.itemsize), width)
        before = builder.icmp_signed("<", offset, offset.type(0))
        with builder.if_then(builder.or_(before, builder.icmp_signed(">", offset, last))):
            context.call_conv.return_user_exc(builder, IndexError, ("a vector is out of bounds",))
    start = builder.gep(builder.bitcast(array.data, ir.IntType(8).as_pointer()), [offset])
    return builder.bitcast(start, context.get_value_type(kind).as_pointer())


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    blank = ir.Constant(context.get_value_type(vector), ir.Undefined)
    scalar = context.cast(builder, value, kind, vector.dtype)
    first = builder.insert_element(blank, scalar, ir.IntType(32)(0))
    zeros = ir.Constant(ir.VectorType(ir.IntType(32), vector.lanes), None)
    return builder.shuffle_vector(first, blank, zeros)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """`lanes` bytes, as a vector of uint8."""
    vector = Vector(types.uint8, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, vector), align=1)

    return vector(array, offset, lanes), emit


def _word_loader(swap: bool) -> Any:
    def load_word(_: Any, array: Any, offset: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            word = builder.load(_address(context, builder, signature, args, types.uint64), align=1)
            return builder.bswap(word) if swap else word

        return types.uint64(array, offset), emit

    return intrinsic(load_word)


load_word, load_big_endian = _word_loader(swap=False), _word_loader(swap=True)


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args, vector), align=1)

    return types.void(array, offset, vector), emit


@intrinsic(prefer_literal=True)
def spread(_: Any, scalar: Any, lanes: Any) -> Any:
    vector = Vector(scalar, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _spread(context, builder, args[0], scalar, vector)

    return vector(scalar, lanes), emit


def shuffle(choose: Callable[[int], list[int]]) -> Any:
    """Picks lanes from two vectors of n, whose lanes are numbered from 0 to 2n."""

    def pick(_: Any, first: Any, second: Any) -> Any:
        order = choose(first.lanes)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            lanes = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
            return builder.shuffle_vector(*args, lanes)

        return Vector(first.dtype, len(order))(first, second), emit

    return intrinsic(pick)


join = shuffle(lambda n: list(range(2 * n)))
weave_low = shuffle(lambda n: [lane // 2 + lane % 2 * n for lane in range(n)])
weave_high = shuffle(lambda n: [(n + lane) // 2 + lane % 2 * n for lane in range(n)])


def _conversion(dtype: Any, instruction: str, lanes_in_one: int = 1) -> Any:
    def convert(_: Any, vector: Any) -> Any:
        result = Vector(dtype, vector.lanes // lanes_in_one)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(args[0], context.get_value_type(result))

        return result(vector), emit

    return intrinsic(convert)


widen = _conversion(types.int32, "zext")
as_ints = _conversion(types.int32, "bitcast", 4)
as_floats = _conversion(types.float32, "bitcast", 4)
to_doubles = _conversion(types.float64, "sitofp")
truncate = _conversion(types.int32, "fptosi")


@intrinsic
def multiply_add(_: Any, scalar: Any, vector: Any, total: Any) -> Any:
    """`scalar * vector + total`, in one instruction where the processor has one."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        factor = _spread(context, builder, args[0], scalar, vector)
        product = builder.fmul(factor, args[1], flags=["contract"])
        return builder.fadd(product, args[2], flags=["contract"])

    return vector(scalar, vector, total), emit


@intrinsic
def any_set(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = builder.icmp_signed("!=", args[0], ir.Constant(args[0].type, None))
        mask = builder.bitcast(lanes, ir.IntType(vector.lanes))
        return builder.icmp_unsigned("!=", mask, mask.type(0))

    return types.boolean(vector), emit


@intrinsic
def saturate(_: Any, vector: Any) -> Any:
    """Whole numbers as bytes, held to 0..255."""
    result = Vector(types.uint8, vector.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[0]
        for comparison, number in ((">", 0), ("<", 255)):
            bound = ir.Constant(value.type, [number] * vector.lanes)
            value = builder.select(builder.icmp_signed(comparison, value, bound), value, bound)
        return builder.trunc(value, context.get_value_type(result))

    return result(vector), emit


def _define(symbols: list[Callable[..., Any]], on_integers: str, on_floats: str = "") -> None:
    @intrinsic
    def compute(_: Any, left: Any, right: Any) -> Any:
        vector = left if isinstance(left, Vector) else right
        instruction = on_floats if isinstance(vector.dtype, types.Float) else on_integers

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pairs = zip(args, signature.args, strict=True)
            operands = [_spread(context, builder, *pair, vector) for pair in pairs]
            return getattr(builder, instruction)(*operands)

        return vector(left, right), emit

    def choose(left: Any, right: Any) -> Any:
        if isinstance(left, Vector) or isinstance(right, Vector):
            return lambda left, right: compute(left, right)
        return None

    for symbol in symbols:
        overload(symbol, strict=False, jit_options={"forceinline": True})(choose)


_define([operator.add, operator.iadd], "add", "fadd")
_define([operator.sub], "sub", "fsub")
_define([operator.mul], "mul", "fmul")
_define([operator.rshift], "ashr")
_define([operator.or_], "or_")
