"""Element-by-element kernels. They run along memory, and the result keeps the input's layout."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.fused.formulas import SHORTEST_RUN, in_one_pass
from tinygrad_cnn.kernels.fused.runtime import buffers
from tinygrad_cnn.kernels.fused.runtime.layout import along_memory, memory_order, readable
from tinygrad_cnn.kernels.fused.runtime.threads import parallel, stripes
from tinygrad_cnn.kernels.fused.simd.vectors import LANES, load, prefetch, select, store

GATE, ADD, MULTIPLY = range(3)


def relu(x: Array) -> Array:
    """max(x, 0)."""
    return in_one_pass(_three_in_one, x, x, GATE)


def relu_grad(upstream: Array, out: Array) -> Array:
    """`upstream`, but 0 wherever the ReLU put out 0."""
    return in_one_pass(_three_in_one, out, upstream, GATE)


def add(a: Array, b: Any) -> Array:
    """a + b."""
    if type(b) is np.ndarray and 0 in a.strides:  # as for the gradient of a mean
        a, b = b, a
    return in_one_pass(_three_in_one, a, b, ADD)


def multiply(a: Array, b: Any) -> Array:
    """a * b."""
    return in_one_pass(_three_in_one, a, b, MULTIPLY)


def evaluate(g: Array, formula: Callable[..., Any], *others: Any) -> Any:
    """formula(g, *others)."""
    return in_one_pass(formula, g, *others)


def copy(x: Array) -> Array:
    """A copy in C order."""
    if not x.flags.carray:
        return readable(x)
    out = buffers.empty(x.shape)
    count, tasks, length = along_memory(x)
    _copy(count, tasks, x.ravel(), length, out.ravel(), length)
    return out


def reshape(x: Array, shape: Shape) -> Array:
    """A view where there can be one, and otherwise a copy."""
    try:
        return x.reshape(shape, copy=False)
    except ValueError:
        return readable(x).reshape(shape)


def concatenate(first: Array, axis: int, *others: Array) -> Any:
    """Join the arrays along `axis`, if each then lies in a few long runs."""
    (order, back), parts = memory_order(first), (first, *others)
    place, shapes = order.index(axis), {p.shape[:axis] + p.shape[axis + 1 :] for p in parts}
    if len(shapes) > 1 or any(p.dtype != first.dtype or p.ndim != first.ndim for p in parts):
        return NotImplemented
    shape = [first.shape[i] if i != axis else sum(p.shape[i] for p in parts) for i in order]
    runs, start = math.prod(shape[:place]), 0
    if min(p.size for p in parts) < runs * SHORTEST_RUN:
        return NotImplemented
    out = buffers.empty(tuple(shape))
    for part in parts:
        values = readable(part.transpose(order))
        count, tasks, length = (
            along_memory(values)
            if runs == 1
            else (*stripes(runs, part.size // runs), part.size // runs)
        )
        step = length if runs == 1 else out.size // runs
        _copy(count, tasks, values.ravel(), length, out.ravel()[start:], step)
        start += part.size // runs
    return out.transpose(back)


@parallel
def _copy(task: int, tasks: Array, x: Array, length: int, out: Array, step: int) -> None:
    _, top, bottom, left, right = tasks[task]
    for plane in range(top, bottom):
        for i in range(left, right, LANES):
            prefetch(x, (plane + 1) * length + i)
            store(out, plane * step + i, load(x, plane * length + i, right - i), right - i)


def _three_in_one(a: Any, b: Any, operation: float) -> Any:
    """One compiled loop serves these, because each loop costs a first-time user its compilation."""
    if operation == ADD:
        return a + b
    return a * b if operation == MULTIPLY else select(a <= 0, 0, b)
