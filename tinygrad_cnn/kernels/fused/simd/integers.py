"""Small whole numbers that are floats in a vector but integers in memory, to save its bandwidth."""

from typing import Any

from llvmlite import ir
from numba import types

from tinygrad_cnn.kernels.fused.simd.emitter import Argument, Emitter, instruction
from tinygrad_cnn.kernels.fused.simd.target import FLOATS, LANES, Vector


@instruction(Vector)
def load_integers(emit: Emitter, array: Argument, index: Argument, count: Argument) -> Any:
    """`load(array, index, count)` for an array of integers that are not negative."""
    integers = emit.load_first(array, emit.indices(index), emit.cast(count, types.intp))
    return emit.builder.uitofp(integers, FLOATS)


@instruction(types.none)
def store_integers(
    emit: Emitter, array: Argument, index: Argument, vector: Argument, count: Argument
) -> None:
    """`store(array, index, vector, count)` for an array of integers that are not negative."""
    integers = ir.VectorType(ir.IntType(array.type.dtype.bitwidth), LANES)
    values = emit.builder.fptoui(vector.value, integers)
    emit.store_first(array, emit.indices(index), values, emit.cast(count, types.intp))
