"""The element-by-element kernels that a network runs on its largest arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.dispatch import SMALLEST_FUSED, kernel

LARGE = 4096  # elements from which a quicker loop repays a slower start


@kernel
def relu(x: Array) -> Array:
    """max(x, 0). NaN stays NaN."""
    if x.size >= LARGE and x.dtype.kind == "f":
        return x.clip(0, np.inf)  # three times as fast as NumPy's maximum with a number
    return np.maximum(x, x.dtype.type(0))


@kernel
def relu_grad(upstream: Array, out: Array) -> Array:
    """`upstream`, but 0 wherever the ReLU put out 0."""
    return masked(upstream, ~(out <= 0))


@kernel
def add(a: Any, b: Any) -> Array:
    """a + b, with broadcasting. Either may be a Python number."""
    return a + b


@kernel
def multiply(a: Any, b: Any) -> Array:
    """a * b, with broadcasting. Either may be a Python number."""
    return a * b


@kernel(large=lambda *args: any(getattr(arg, "size", 1) >= SMALLEST_FUSED for arg in args))
def evaluate(g: Array, formula: Callable[..., Any], *others: Any) -> Any:
    """A formula that uses only + − × ÷ and squares."""
    return formula(g, *others)


@kernel(large=lambda x: x.size >= 4 * SMALLEST_FUSED)
def copy(x: Array) -> Array:
    """A copy in C order."""
    return x.copy(order="C")


@kernel
def reshape(x: Array, shape: Shape) -> Array:
    """A view where there can be one, and otherwise a copy."""
    return x.reshape(shape)


@kernel(large=lambda first, axis, *others: first.size * (1 + len(others)) >= 4 * SMALLEST_FUSED)
def concatenate(first: Array, axis: int, *others: Array) -> Array:
    """Join the arrays along `axis`."""
    return np.concatenate((first, *others), axis)


def masked(x: Array, keep: Array) -> Array:
    """np.where(keep, x, 0), without the branch on each element that makes `where` slow.

    It multiplies the bits of x, not its values, because inf * 0 would be NaN.
    """
    return (x.view(f"i{x.itemsize}") * keep).view(x.dtype)


def where(condition: Array, a: Any, b: Any) -> Array:
    """np.where, by way of `masked` for large arrays: b, with the bits flipped that make it a."""
    if not isinstance(condition, np.ndarray) or condition.size < LARGE or condition.dtype != bool:
        return np.where(condition, a, b)
    dtype = np.result_type(a, b)
    a, b = (np.asarray(value, dtype).view(f"i{dtype.itemsize}") for value in (a, b))
    return (b ^ masked(a ^ b, condition)).view(dtype)
