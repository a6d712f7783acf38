"""Small whole numbers that are floats in a vector but integers in memory, to save its bandwidth."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from tinygrad_cnn.kernels.fused.simd.vectors import (
    FLOATS,
    INT,
    LANES,
    Argument,
    Emitter,
    Vector,
    instruction,
)


@instruction(Vector)
def load_integers(emit: Emitter, array: Argument, index: Argument, count: Argument) -> Any:
    """`load(array, index, count)` for an array of integers that are not negative."""
    builder = emit.builder
    integers, address, is_whole, mask = _access(emit, array, index, count)
    result = cgutils.alloca_once(builder, integers)
    with builder.if_else(is_whole, likely=True) as (whole, part):
        with whole:
            builder.store(builder.load(address, align=1), result)
        with part:
            name = f"llvm.masked.load.v{LANES}{integers.element}.p0"
            builder.store(emit.call(name, integers, address, INT(1), mask, integers(None)), result)
    return builder.uitofp(builder.load(result), FLOATS)


@instruction(types.none)
def store_integers(
    emit: Emitter, array: Argument, index: Argument, vector: Argument, count: Argument
) -> None:
    """`store(array, index, vector, count)` for an array of integers that are not negative."""
    builder = emit.builder
    integers, address, is_whole, mask = _access(emit, array, index, count)
    values = builder.fptoui(vector.value, integers)
    with builder.if_else(is_whole, likely=True) as (whole, part):
        with whole:
            builder.store(values, address, align=1)
        with part:
            name = f"llvm.masked.store.v{LANES}{integers.element}.p0"
            emit.call(name, ir.VoidType(), values, address, INT(1), mask)


def _access(emit: Emitter, array: Argument, index: Argument, count: Argument) -> tuple[Any, ...]:
    """The integer vector's type, its address, whether all its lanes are wanted, and which are."""
    builder, wanted = emit.builder, emit.cast(count, types.intp)
    integers = ir.VectorType(ir.IntType(array.type.dtype.bitwidth), LANES)
    is_whole = builder.icmp_signed(">=", wanted, wanted.type(LANES))
    used = builder.select(is_whole, wanted.type(LANES), wanted)
    address = builder.bitcast(emit.address(array, emit.indices(index), used), integers.as_pointer())
    return integers, address, is_whole, emit.first_lanes(wanted)
