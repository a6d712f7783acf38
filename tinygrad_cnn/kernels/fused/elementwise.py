"""Element-by-element kernels. They run along memory, and the result keeps the input's layout."""

import math
from typing import Any

import numpy as np

from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.fused.runtime import buffers
from tinygrad_cnn.kernels.fused.runtime.layout import along_memory, memory_order, readable
from tinygrad_cnn.kernels.fused.runtime.threads import parallel, stripes
from tinygrad_cnn.kernels.fused.simd.vectors import LANES, load, prefetch, select, splat, store

# One compiled loop serves all of these, because each loop costs a first-time user its compilation.
GATE, ADD, MULTIPLY = range(3)
SHORTEST_RUN = 256
ONE_RUN = np.zeros(1, np.int64)


def relu(x: Array) -> Array:
    """max(x, 0)."""
    return _apply(GATE, x, x)


def relu_grad(upstream: Array, out: Array) -> Array:
    """`upstream`, but 0 wherever the ReLU put out 0."""
    return _apply(GATE, out, upstream)


def add(a: Array, b: Any) -> Array:
    """a + b."""
    return _apply(ADD, a, b)


def multiply(a: Array, b: Any) -> Array:
    """a * b."""
    return _apply(MULTIPLY, a, b)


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
            store(out, plane * step + i, load(x, plane * length + i, right - i), right - i)


def _apply(operation: int, a: Array, b: Any) -> Any:
    """Combine a with a float32 array or a Python number that broadcasts to a's shape."""
    if type(b) in (int, float):
        b = np.array(b, np.float32)
    if not (type(a) is type(b) is np.ndarray and a.dtype == b.dtype and a.ndim >= b.ndim):
        return NotImplemented
    alike, spare = a.shape == b.shape, buffers.is_spare(b)
    order, back = memory_order(b if alike and 0 in a.strides else a)
    first = readable(a.transpose(order))
    if alike:
        second = first if b is a else readable(b.transpose(order))
        runs = ONE_RUN, a.size, True
    else:
        second = readable(b.reshape((1,) * (a.ndim - b.ndim) + b.shape).transpose(order))
        if not (runs := _runs(first.shape, second.shape)):
            return NotImplemented
    out = second if alike and spare else buffers.empty(first.shape)
    _combine(*along_memory(out), operation, first.ravel(), second.ravel(), *runs, out.ravel())
    return out.transpose(back)


def _runs(shape: Shape, smaller: Shape) -> Any:
    """Cut an array into runs along which a `smaller` one either moves in step or stands still.

    Return where each run starts in the smaller array, their length, and whether it moves.
    """
    pairs = list(zip(shape, smaller, strict=True))
    if any(size not in (1, full) for full, size in pairs):
        return None
    moves = next((size > 1 for full, size in reversed(pairs) if full > 1), False)
    while pairs and pairs[-1][1] == (pairs[-1][0] if moves else 1):
        pairs.pop()
    outer, run = len(pairs), math.prod(shape[len(pairs) :])
    if run < LANES // 2:
        return None
    starts = np.empty(shape[:outer], np.int64)
    starts[...] = np.arange(0, math.prod(smaller), run if moves else 1).reshape(smaller[:outer])
    return starts.ravel(), run, moves


@parallel
def _combine(
    task: int,
    tasks: Array,
    length: int,
    operation: int,
    a: Array,
    b: Array,
    starts: Array,
    run: int,
    moves: bool,
    out: Array,
) -> None:
    _, top, bottom, left, right = tasks[task]
    for plane in range(top, bottom):
        low, high = plane * length + left, plane * length + right
        for r in range(low // run, (high - 1) // run + 1):
            end, shift, second = min(high, (r + 1) * run), starts[r] - r * run, splat(b[starts[r]])
            for i in range(max(low, r * run), end, LANES):
                prefetch(a, i + length)
                first = load(a, i, end - i)
                if moves:
                    second = load(b, i + shift, end - i)
                if operation == ADD:
                    first += second
                elif operation == MULTIPLY:
                    first *= second
                else:
                    first = select(first <= 0, 0, second)
                store(out, i, first, end - i)
