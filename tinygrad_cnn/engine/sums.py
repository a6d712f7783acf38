"""How gradients add up: over the copies that broadcasting made, and over paths that meet."""

import math
from typing import Any

import numpy as np
from numpy import ndarray  # quicker to reach than `np.ndarray`

from tinygrad_cnn.engine.node import Node
from tinygrad_cnn.engine.op import op
from tinygrad_cnn.errors import GradientError
from tinygrad_cnn.kernels import elementwise
from tinygrad_cnn.kernels.arrays import Array, Shape, array_module
from tinygrad_cnn.kernels.sums import total


def add(a: Any, b: Any) -> Any:
    """The sum of two gradients."""
    if type(a) is Parts or type(b) is Parts:
        return a.plus(b) if type(a) is Parts else b.plus(a)
    return elementwise.add(a, b) if type(a) is ndarray and a.size >= elementwise.LARGE else a + b


def fitted(gradient: Any, parent: Node, node: Node) -> Any:
    """Give a gradient its input's shape and dtype, so that no rule has to."""
    if gradient.shape != parent.shape:  # an input that was broadcast collects a sum
        shape = tuple(gradient.shape)
        pairs = zip(reversed(parent.shape), reversed(shape), strict=False)
        if len(shape) < len(parent.shape) or any(want not in (1, got) for want, got in pairs):
            raise GradientError(
                f"{node.name} returned a gradient of shape {shape} "
                f"for an input of shape {parent.shape}"
            )
        gradient = sum_to(gradient, parent.shape)
    if getattr(gradient, "array", gradient).dtype == parent.dtype:
        return gradient
    return cast(gradient, parent.dtype)


@op(x=lambda g, x_shape: sum_to(g, x_shape), view=True)
def expand(x: Array, shape: Shape) -> Array:
    """Repeat `x` along new leading axes and axes of size 1, without copying."""
    return np.broadcast_to(x, shape)


@op(x=lambda g, x_shape: expand(g, x_shape), notation="Σ {x}")
def sum_to(x: Array, shape: Shape) -> Array:
    """Add up the copies that `expand` would make of an array of `shape`."""
    padded = (1,) * (x.ndim - len(shape)) + shape
    axes = tuple(axis for axis, size in enumerate(padded) if size != x.shape[axis])
    return total(x, axes, True).reshape(shape)


@op(x=lambda g: g)
def cast(x: Array, dtype: np.dtype[Any]) -> Array:
    """Convert to `dtype`. The engine converts the gradient back."""
    return x.astype(dtype)


class Parts:
    """The gradient of `x[key]`: zeros of x's shape, but for `part` at the key.

    The zeros are not made until the sum is complete. Otherwise a loop over the n rows of a tensor
    would fill and add n whole tensors.
    """

    def __init__(self, part: Any, shape: Shape, key: Any) -> None:
        self.shape, self.dtype = shape, getattr(getattr(part, "array", part), "dtype", None)
        self.keys, self.parts, self.held = [key], [part], 0

    def plus(self, other: Any) -> Any:
        """Take in another gradient. Add up early if the parts outgrow the whole."""
        other = other if type(other) is Parts else Parts(other, self.shape, ...)
        self.keys += other.keys
        self.parts += other.parts
        self.held += sum(math.prod(part.shape) for part in other.parts)
        return whole(self) if self.held > 2 * math.prod(self.shape) else self


def whole(gradient: Any) -> Any:
    """A gradient with all its zeros filled in."""
    if type(gradient) is Parts:
        return place(gradient.shape, tuple(gradient.keys), *gradient.parts)
    return gradient


@op(parts=lambda g, keys, position: g[keys[position]])
def place(shape: Shape, keys: tuple[Any, ...], *parts: Array) -> Array:
    """Zeros of `shape`, with each part added at its key of integers and slices."""
    result = array_module(parts[0]).zeros(shape, parts[0].dtype)
    result[keys[0]] = parts[0]
    for key, part in zip(keys[1:], parts[1:], strict=True):
        result[key] += part
    return result
