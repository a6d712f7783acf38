"""Reading and writing chosen elements.

An index is passed as a `pattern` of integers, slices, None and `...`, with `ARRAY` wherever one
of the index `arrays` goes. So the arrays are saved, checked and freed like any other input.
"""

import math
from typing import Any

import numpy as np

from tinygrad_cnn.engine import op
from tinygrad_cnn.engine.sums import Parts
from tinygrad_cnn.kernels.arrays import Array, Shape, array_module

ARRAY = "array"
Pattern = tuple[Any, ...]


def key(pattern: Pattern, arrays: tuple[Array, ...]) -> Pattern:
    """The index as NumPy takes it."""
    rest = iter(arrays)
    return tuple(next(rest) if item is ARRAY else item for item in pattern) if arrays else pattern


@op(
    x=lambda g, x_shape, pattern, arrays: (
        place_at(g, x_shape, pattern, *arrays) if arrays else Parts(g, x_shape, pattern)
    ),
    notation="{x}[{pattern}]",
    view=True,
)
def index(x: Array, pattern: Pattern, *arrays: Array) -> Array:
    """`x[key]`."""
    return x[key(pattern, arrays)]


@op(x=lambda g, pattern, arrays: index(g, pattern, *arrays), notation="place({x})")
def place_at(x: Array, shape: Shape, pattern: Pattern, *arrays: Array) -> Array:
    """Zeros of `shape`, with `x` added at the key. An element that was read twice gets a sum."""
    xp, where = array_module(x), key(pattern, arrays)
    if all(array.dtype == bool for array in arrays):  # no element can come up twice
        result = xp.zeros(shape, x.dtype)
        result[where] = x
        return result
    if pattern == (ARRAY,):  # whole rows, as in an embedding
        row = math.prod(shape[1:])
        return scatter(x, shape, arrays[0].astype(np.int64)[..., None] * row + xp.arange(row))
    positions = 0
    for size, coordinate in zip(shape, xp.ix_(*map(xp.arange, shape)), strict=True):
        positions = positions * size + xp.broadcast_to(coordinate, shape)[where]
    return scatter(x, shape, positions)


@op()
def positions(index: Array, shape: Shape, axis: int) -> Array:
    """The elements that `index` picks along `axis`, counted through `shape` in C order."""
    xp = array_module(index)
    corners = xp.zeros((), np.int64)  # where each line along `axis` starts
    for i, (size, used) in enumerate(zip(shape, index.shape, strict=True)):
        corners = corners[..., None] * size + xp.arange(1 if i == axis else used)
    return np.multiply(index, math.prod(shape[axis + 1 :]), dtype=np.int64) + corners


@op(x=lambda g, x_shape, positions: scatter(g, x_shape, positions))
def gather(x: Array, positions: Array) -> Array:
    """The elements at `positions`, which count through `x` in C order."""
    return x.take(positions)


@op(x=lambda g, positions: gather(g, positions))
def scatter(x: Array, shape: Shape, positions: Array) -> Array:
    """Zeros of `shape`, with each element of `x` added at its position."""
    xp = array_module(positions)
    result = xp.zeros(math.prod(shape), np.float32 if x.dtype == np.float16 else x.dtype)
    xp.add.at(result, positions.ravel(), x.ravel())
    return result.reshape(shape).astype(x.dtype, copy=False)


@op(
    x=lambda g, pattern, arrays: put(g, 0, pattern, *arrays),
    value=lambda g, pattern, arrays: index(g, pattern, *arrays),
)
def put(x: Array, value: Array, pattern: Pattern, *arrays: Array) -> Array:
    """A copy of `x` after `x[key] = value`."""
    result = np.copy(x)
    result[key(pattern, arrays)] = value
    return result
