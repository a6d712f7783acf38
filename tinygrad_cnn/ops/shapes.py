"""Ops that move elements about. Each gradient is the same move in reverse."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_cnn.engine import op
from tinygrad_cnn.engine.sums import expand as expand
from tinygrad_cnn.kernels import elementwise
from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.ops.indexing import index

Widths = Sequence[tuple[int, int]]


@op(x=lambda g, x_shape: reshape(g, x_shape), view=True)
def reshape(x: Array, shape: Shape) -> Array:
    return x.reshape(shape) if x.size < elementwise.LARGE else elementwise.reshape(x, shape)


@op(x=lambda g, axes: permute(g, tuple(map(axes.index, range(len(axes))))), view=True)
def permute(x: Array, axes: tuple[int, ...]) -> Array:
    return x.transpose(axes)


@op(x=lambda g: transpose(g), notation="{x}ᵀ", view=True)
def transpose(x: Array) -> Array:
    """Swap the last two axes."""
    return x.swapaxes(-1, -2)


@op(x=lambda g: g)
def contiguous(x: Array) -> Array:
    """A copy in C order."""
    return elementwise.copy(x)


@op(x=lambda g, axes: flip(g, axes))
def flip(x: Array, axes: tuple[int, ...]) -> Array:
    return np.flip(x, axes).copy(order="K")


def _interior(shape: Shape, widths: Widths) -> tuple[slice, ...]:
    return tuple(slice(before, before + n) for n, (before, _) in zip(shape, widths, strict=True))


@op(x=lambda g, x_shape, widths: index(g, _interior(x_shape, widths)))
def pad(x: Array, widths: Widths, value: float) -> Array:
    """Surround `x` with `value`; `widths` holds a (before, after) pair for each axis."""
    shape = tuple(n + before + after for n, (before, after) in zip(x.shape, widths, strict=True))
    padded = np.full_like(x, value, shape=shape)
    padded[_interior(x.shape, widths)] = x
    return padded


def _part(g: Any, axis: int, edges: tuple[int, ...], position: int) -> Any:
    return index(g, (slice(None),) * axis + (slice(edges[position], edges[position + 1]),))


@op(parts=_part)
def cat(axis: int, edges: tuple[int, ...], *parts: Array) -> Array:
    """Join `parts` along `axis`, where part i lies from `edges[i]` to `edges[i + 1]`."""
    return elementwise.concatenate(parts[0], axis, *parts[1:])


def joined(parts: Sequence[Any], axis: int) -> Any:
    """`cat`, with its edges worked out."""
    return cat(axis, (0, *itertools.accumulate([part.shape[axis] for part in parts])), *parts)


@op(parts=lambda g, axis, position: index(g, (slice(None),) * axis + (position, ...)))
def stack(axis: int, *parts: Array) -> Array:
    return np.stack(parts, axis)
