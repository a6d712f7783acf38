"""Ops whose results are truth values or positions. They have no rules, so no gradient."""

from typing import Any

import numpy as np

from tinygrad_cnn.engine import op
from tinygrad_cnn.kernels.arrays import Array

FEW = 16
SHORT_ROW = 32  # up to here, sorting a whole row is quicker than selecting from it


@op(notation="{a} = {b}")
def eq(a: Array, b: Array) -> Array:
    return a == b


@op(notation="{a} ≠ {b}")
def ne(a: Array, b: Array) -> Array:
    return a != b


@op(notation="{a} < {b}")
def lt(a: Array, b: Array) -> Array:
    return a < b


@op(notation="{a} ≤ {b}")
def le(a: Array, b: Array) -> Array:
    return a <= b


@op(notation="{a} and {b}")
def bitwise_and(a: Array, b: Array) -> Array:
    return a & b


@op(notation="{a} or {b}")
def bitwise_or(a: Array, b: Array) -> Array:
    return a | b


@op()
def bitwise_xor(a: Array, b: Array) -> Array:
    return a ^ b


@op()
def bitwise_not(x: Array) -> Array:
    return ~x


@op()
def isfinite(x: Array) -> Array:
    return np.isfinite(x)


@op()
def any(x: Array, axes: tuple[int, ...], keepdim: bool) -> Array | np.bool:
    return x.any(axis=axes, keepdims=keepdim)


@op()
def all(x: Array, axes: tuple[int, ...], keepdim: bool) -> Array | np.bool:
    return x.all(axis=axes, keepdims=keepdim)


@op()
def argmax(x: Array, axis: int, keepdim: bool) -> Array:
    """The first largest element's position; a NaN counts as largest."""
    return x.argmax(axis=axis, keepdims=keepdim)


@op()
def argmin(x: Array, axis: int, keepdim: bool) -> Array:
    return x.argmin(axis=axis, keepdims=keepdim)


@op()
def argsort(x: Array, axis: int, descending: bool) -> Array:
    """The positions in sorted order. Equal elements keep their order, and NaN is largest."""
    if not descending:
        return np.argsort(x, axis, kind="stable")
    backwards = (slice(None),) * (axis % x.ndim) + (slice(None, None, -1),)
    return x.shape[axis] - 1 - np.argsort(x[backwards], axis, kind="stable")[backwards]


@op()
def argtop(x: Array, axis: int, k: int, largest: bool) -> Array:
    """The positions of the `k` largest or smallest elements, in order."""
    x, size = x.swapaxes(axis, -1), x.shape[axis]
    if size <= SHORT_ROW or k in (0, size):
        return argsort(x, -1, largest)[..., :k].swapaxes(axis, -1).copy()
    if largest and k <= FEW and x.dtype.kind == "f" and not (x == -np.inf).any():
        # `argmax` is so much quicker than a partition that taking the winners one by one pays.
        rest, winners = x.copy(), []
        for _ in range(k):
            winners.append(rest.argmax(axis=-1, keepdims=True))
            np.put_along_axis(rest, winners[-1], -np.inf, axis=-1)
        return np.concatenate(winners, axis=-1).swapaxes(axis, -1)
    split = np.argpartition(x, size - k if largest else k - 1, axis=-1)
    chosen = np.sort(split[..., size - k :] if largest else split[..., :k], axis=-1)
    order = argsort(np.take_along_axis(x, chosen, -1), -1, largest)
    return np.take_along_axis(chosen, order, -1).swapaxes(axis, -1)


@op()
def argmedian(x: Array, axis: int) -> Array:
    """The position that a stable sort would put in the lower middle, or that of the first NaN."""
    middle, nans = (x.shape[axis] - 1) // 2, x != x
    value = np.partition(x, middle, axis).take([middle], axis)
    ties_before = middle - (x < value).sum(axis, keepdims=True)
    chosen = (x == value).cumsum(axis, np.int32) > ties_before
    return np.where(nans.any(axis, keepdims=True), nans, chosen).argmax(axis, keepdims=True)


@op()
def bucketize(x: Array, boundaries: Array, side: Any) -> Array:
    return np.searchsorted(boundaries, x, side)
