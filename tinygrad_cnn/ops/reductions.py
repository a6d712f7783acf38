"""Ops that combine the elements along some axes."""

from typing import Any

import numpy as np

from tinygrad_cnn.engine import op
from tinygrad_cnn.kernels import softmax as kernels
from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.sums import count, running_total, total
from tinygrad_cnn.ops.pointwise import exp, where
from tinygrad_cnn.ops.shapes import flip

Axes = tuple[int, ...]


@op(x=lambda g, x_shape, axes: spread(g, x_shape, axes), notation="Σ {x}")
def sum(x: Array, axes: Axes, keepdim: bool) -> Array:
    return total(x, axes, keepdim)


@op(x=lambda g, x_shape, shape, axes: sum(g, axes, len(x_shape) == len(shape)), view=True)
def spread(x: Array, shape: Shape, axes: Axes) -> Array:
    """Copy each result of a reduction back to all the elements that went into it."""
    kept = [1 if axis in axes else size for axis, size in enumerate(shape)]
    return np.broadcast_to(x.reshape(kept), shape)


@op(x=lambda g, x_shape, axes: spread(g / count(x_shape, axes), x_shape, axes))
def mean(x: Array, axes: Axes, keepdim: bool) -> Array:
    return total(x, axes, keepdim) / count(x.shape, axes)


@op(x=lambda g, x, x_shape, axes, out: spread(g * out, x_shape, axes) / x, notation="Π {x}")
def prod(x: Array, axes: Axes, keepdim: bool) -> Array:
    """The product. Its rule needs `x` to hold no zero."""
    return x.prod(axis=axes, keepdims=keepdim)


@op(notation="{x} = {extreme}")
def attains(x: Array, extreme: Array) -> Array:
    """Which elements gave a maximum or minimum. Where there is a NaN, it did."""
    return (x == extreme) | (x != x)


def _shared_by_ties(g: Any, x: Any, x_shape: Shape, axes: Axes, out: Any) -> Any:
    won = attains(x, spread(out, x_shape, axes))
    return where(won, spread(g, x_shape, axes) / sum(won, axes, True), 0)


@op(x=_shared_by_ties)
def max(x: Array, axes: Axes, keepdim: bool) -> Array:
    return x.max(axis=axes, keepdims=keepdim)


@op(x=_shared_by_ties)
def min(x: Array, axes: Axes, keepdim: bool) -> Array:
    return x.min(axis=axes, keepdims=keepdim)


@op(x=lambda g, x, x_shape, out: _shared_by_ties(g, x, x_shape, tuple(range(len(x_shape))), out))
def median(x: Array) -> Array:
    """The lower middle element of them all, or NaN if there is one."""
    middle = (x.size - 1) // 2
    return np.where((x != x).any(), x.max(), np.partition(x.ravel(), middle)[middle])


@op(x=lambda g, axis: flip(cumsum(flip(g, (axis,)), axis), (axis,)))
def cumsum(x: Array, axis: int) -> Array:
    return running_total(x, axis)


@op(
    x=lambda g, x, x_shape, axes, out: (
        spread(g, x_shape, axes) * exp(x - spread(out, x_shape, axes))
    )
)
def logsumexp(x: Array, axes: Axes, keepdim: bool) -> Array:
    return kernels.logsumexp(x, axes, keepdim)


@op(x=lambda g, axes, out: out * (g - sum(g * out, axes, True)))
def softmax(x: Array, axes: Axes) -> Array:
    return kernels.softmax(x, axes)


@op(x=lambda g, axes, out: g - exp(out) * sum(g, axes, True))
def log_softmax(x: Array, axes: Axes) -> Array:
    return kernels.log_softmax(x, axes)
