"""A SIMD vector of float32 for compiled code: `LANES` numbers that one instruction works on.

Numba vectorises simple loops by itself, but cannot be told to hold a tile of sums in registers or
to stop at a ragged edge. These few operations can.

    store(out, i, fma(load(a, i), 2.0, load(b, i)))  # out[i : i + LANES] = 2 * a[...] + b[...]

A number stands for a vector of its copies. `+ - * /` work lane by lane, and comparisons give a
`Mask` for `select`.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable

from tinygrad_cnn.kernels.fused.simd.emitter import Argument, Emitter, instruction
from tinygrad_cnn.kernels.fused.simd.target import (
    FLOATS,
    INT,
    INTEGERS,
    LANES,
    PERMUTE,
    LanesType,
    Mask,
    Vector,
)


@instruction(Vector)
def load(emit: Emitter, array: Argument, index: Argument, count: Argument | None = None) -> Any:
    """Read LANES neighbours from array[index] on; or just `count` of them, then zeros.

    `index` is an int or a tuple. The array's last axis must be contiguous.
    """
    if count is None:
        return emit.load(array, emit.indices(index))
    return emit.load_first(array, emit.indices(index), emit.cast(count, types.intp))


@instruction(types.none)
def store(
    emit: Emitter, array: Argument, index: Argument, vector: Argument, count: Argument | None = None
) -> None:
    """Write a vector, or just its first `count` lanes, from array[index] on."""
    indices, lanes = emit.indices(index), emit.vector(vector)
    if count is None:
        emit.store(array, indices, lanes)
    else:
        emit.store_first(array, indices, lanes, emit.cast(count, types.intp))


def _is_array(arg: Argument) -> bool:
    return isinstance(arg.type, types.Array)


def _vectors(arrays: Any, *_: Any) -> Any:
    return types.Tuple([Vector if isinstance(kind, types.Array) else kind for kind in arrays])


@instruction(_vectors)
def load_all(emit: Emitter, arrays: Argument, index: Argument, count: Argument) -> Any:
    """`load` from each of a tuple of arrays. None and numbers stay as they are."""
    vectors = [
        emit.load_first(a, [index.value], count.value) if _is_array(a) else a.value
        for a in emit.parts(arrays)
    ]
    return emit.context.make_tuple(emit.builder, _vectors(arrays.type), vectors)


@instruction(types.none)
def store_all(
    emit: Emitter, arrays: Argument, index: Argument, vectors: Argument, count: Argument
) -> None:
    """`store` into each of a tuple of arrays that is not None."""
    for array, vector in zip(emit.parts(arrays), emit.parts(vectors), strict=True):
        if _is_array(array):
            emit.store_first(array, [index.value], emit.vector(vector), count.value)


@instruction(types.none)
def prefetch(emit: Emitter, array: Argument, index: Argument) -> None:
    """Start to bring array[index] into the cache. It is only a hint, so any index is safe.

    Of a tuple, it fetches from each array.
    """
    for each in filter(_is_array, [array] if _is_array(array) else emit.parts(array)):
        emit.prefetch(each, emit.indices(index))


@instruction(Vector)
def splat(emit: Emitter, number: Argument) -> Any:
    """A vector with `number` in every lane."""
    return emit.vector(number)


@instruction(Vector)
def fma(emit: Emitter, a: Argument, b: Argument, c: Argument) -> Any:
    """a * b + c."""
    return emit.fma(emit.vector(a), emit.vector(b), emit.vector(c))


@instruction(Vector)
def select(emit: Emitter, mask: Argument, a: Argument, b: Argument) -> Any:
    """Lane by lane, `a if mask else b`."""
    return emit.builder.select(mask.value, emit.vector(a), emit.vector(b))


@instruction(Vector)
def only(emit: Emitter, count: Argument, vector: Argument, other: Argument) -> Any:
    """The vector's first `count` lanes, then `other`."""
    return emit.builder.select(emit.first_lanes(count.value), vector.value, emit.vector(other))


@instruction(Vector)
def permute(emit: Emitter, vector: Argument, order: Argument) -> Any:
    """vector[order], lane by lane."""
    builder, result = emit.builder, vector.value
    lanes = builder.and_(builder.fptosi(order.value, INTEGERS), emit.splat(INT(LANES - 1)))
    if PERMUTE:
        return emit.call(PERMUTE, FLOATS, vector.value, lanes)
    for lane in map(INT, range(LANES)):
        picked = builder.extract_element(vector.value, builder.extract_element(lanes, lane))
        result = builder.insert_element(result, picked, lane)
    return result


@instruction(types.float32)
def total(emit: Emitter, vector: Argument) -> Any:
    """The sum of the lanes."""
    name, zero = f"llvm.vector.reduce.fadd.v{LANES}f32", ir.FloatType()(-0.0)
    return emit.call(name, zero.type, zero, vector.value, fastmath=("reassoc",))


@instruction(types.none)
def keep_rolled(emit: Emitter) -> None:
    """Mark the enclosing loop as too short to unroll or vectorise."""
    emit.keep_rolled()


def _define_operator(function: Any, operand: LanesType, result: LanesType, *method: str) -> None:
    """Give Python's operator `function` the meaning of the IR builder's `method`."""

    @type_callable(function)
    def infer(context: Any) -> Any:
        return lambda a, b: result if operand in (a, b) else None

    def lower(context: Any, builder: Any, called: Any, values: Any) -> Any:
        if operand == Vector:
            values = map(Emitter(context, builder).vector, map(Argument, called.args, values))
        return getattr(builder, method[0])(*method[1:], *values)

    for pair in (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType):
        lower_builtin(function, *pair)(lower)


for _name, _method in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), Vector, Vector, _method)
    _define_operator(getattr(operator, f"i{_name}"), Vector, Vector, _method)
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define_operator(getattr(operator, _name), Vector, Mask, "fcmp_ordered", _sign)
_define_operator(operator.ne, Vector, Mask, "fcmp_unordered", "!=")  # as in Python, NaN != NaN
_define_operator(operator.or_, Mask, Mask, "or_")
_define_operator(operator.and_, Mask, Mask, "and_")
