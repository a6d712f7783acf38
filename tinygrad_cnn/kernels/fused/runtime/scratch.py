"""A task's private working memory."""

from typing import Any

from numba import types

from tinygrad_cnn.kernels.fused.runtime.buffers import ALIGNMENT
from tinygrad_cnn.kernels.fused.simd.emitter import Argument, Emitter, instruction
from tinygrad_cnn.kernels.fused.simd.target import WORD


def spaced(floats: int) -> int:
    """At least so many floats, in an odd number of cache lines, as `scratch` spaces its rows."""
    line = ALIGNMENT // 4
    return ((floats + line - 1) // line | 1) * line


def _scratch_type(shape: Any, dtype: Any) -> Any:
    return types.Array(dtype.dtype, len(shape), "C" if len(shape) == 1 else "A")


@instruction(_scratch_type)
def scratch(emit: Emitter, shape: Argument, dtype: Argument) -> Any:
    """An uninitialised array whose rows are aligned.

    Every stride is an odd number of cache lines. With a power of two, all the rows of a tile
    would compete for the same few places in the cache.
    """
    builder, sizes, kind = emit.builder, emit.indices(shape), _scratch_type(shape.type, dtype.type)
    strides = [WORD(emit.item_size(kind))]
    for size in reversed(sizes):
        last_byte = builder.sub(builder.mul(size, strides[0]), WORD(1))
        lines = builder.add(builder.sdiv(last_byte, WORD(ALIGNMENT)), WORD(1))
        strides.insert(0, builder.mul(builder.or_(lines, WORD(1)), WORD(ALIGNMENT)))
    return emit.allocate(kind, sizes, strides, ALIGNMENT)
