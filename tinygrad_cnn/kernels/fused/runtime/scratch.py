"""A task's private working memory."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

from tinygrad_cnn.kernels.fused.runtime.buffers import ALIGNMENT
from tinygrad_cnn.kernels.fused.simd.emitter import Argument, Emitter, instruction


def _scratch_type(shape: Any, dtype: Any) -> Any:
    return types.Array(dtype.dtype, len(shape), "C" if len(shape) == 1 else "A")


@instruction(_scratch_type)
def scratch(emit: Emitter, shape: Argument, dtype: Argument) -> Any:
    """An uninitialised array whose rows are aligned.

    Every stride is an odd number of cache lines. With a power of two, all the rows of a tile
    would compete for the same few places in the cache.
    """
    context, builder, sizes = emit.context, emit.builder, emit.indices(shape)
    kind = _scratch_type(shape.type, dtype.type)
    itemsize = cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    strides = [itemsize]
    for size in reversed(sizes):
        last_byte = builder.sub(builder.mul(size, strides[0]), size.type(1))
        lines = builder.add(builder.sdiv(last_byte, size.type(ALIGNMENT)), size.type(1))
        strides.insert(0, builder.mul(builder.or_(lines, size.type(1)), size.type(ALIGNMENT)))
    memory = context.nrt.meminfo_alloc_aligned(builder, strides[0], ALIGNMENT)
    array = context.make_array(kind)(context, builder)
    data = builder.bitcast(context.nrt.meminfo_data(builder, memory), array.data.type)
    populate_array(array, data, sizes, strides[1:], itemsize, memory)
    return array._getvalue()
