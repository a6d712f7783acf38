"""Any element-by-element formula, compiled into one pass along memory."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.fused.runtime import buffers
from tinygrad_cnn.kernels.fused.runtime.layout import along_memory, memory_order, readable
from tinygrad_cnn.kernels.fused.runtime.threads import parallel
from tinygrad_cnn.kernels.fused.simd import lanes
from tinygrad_cnn.kernels.fused.simd.vectors import LANES, load, load_all, prefetch, splat, store

ONE_RUN, SHORTEST_RUN = np.zeros(1, np.int64), 256


def in_one_pass(formula: Callable[..., Any], *args: Any) -> Any:
    """formula(*args), for numbers and float32 arrays of one shape. The last array may broadcast."""
    places = [i for i, arg in enumerate(args) if type(arg) is np.ndarray and arg.ndim]
    if not places or not all(map(_is_float32, args)):
        return NotImplemented
    like, last = args[places[0]], places[-1]
    for i in places[1:]:  # The result takes the layout that has the batch furthest in.
        if args[i].shape == like.shape:
            like = args[i] if _batch_step(args[i]) < _batch_step(like) else like
        elif i < last or not _broadcasts(args[i].shape, like.shape):
            return NotImplemented
    order, back = memory_order(like)
    operands: list[Any] = []
    out, runs, shape = None, [ONE_RUN, like.size, True], like.transpose(order).shape
    for i, arg in enumerate(args):
        if i not in places:
            operands.append(float(arg))
            continue
        if i == last and (arg.shape != like.shape or 0 in arg.strides):
            values, *runs = _in_runs(np.broadcast_to(arg, like.shape).transpose(order))
        else:
            spare, values = buffers.is_spare(arg), readable(arg.transpose(order))
            out = values if spare else out
        operands.append(values.ravel())
    out = buffers.empty(shape) if out is None else out
    before, after = tuple(operands[:last]), tuple(operands[last + 1 :])
    _loop(formula)(*along_memory(out), before, operands[last], after, *runs, out.ravel())
    return out.transpose(back)


def _is_float32(arg: Any) -> bool:
    if type(arg) is np.ndarray:
        return arg.dtype == buffers.FLOAT32
    return type(arg) in (int, float, np.float32)


def _batch_step(array: Array) -> float:
    return math.inf if 0 in array.strides else array.strides[0]


def _broadcasts(shape: Shape, to: Shape) -> bool:
    pairs = zip(shape[::-1], to[::-1], strict=False)
    return len(shape) <= len(to) and all(size in (1, full) for size, full in pairs)


def _in_runs(x: Array) -> tuple[Array, Array, int, bool]:
    """Cut a broadcast array into long runs, along which it either stands still or moves.

    Return its values, where each run starts among them, a run's length, and whether it moves.
    """
    outer = x.ndim
    while outer and math.prod(x.shape[outer:]) < SHORTEST_RUN:
        outer -= 1
    run, moves = math.prod(x.shape[outer:]), any(x.strides[outer:])
    kept = [step != 0 or (moves and axis >= outer) for axis, step in enumerate(x.strides)]
    values = readable(x[tuple([slice(None if keep else 1) for keep in kept])])
    starts = np.empty(x.shape[:outer], np.int64)
    starts[...] = np.arange(0, values.size, run if moves else 1).reshape(values.shape[:outer])
    return values, starts.ravel(), run, moves


@functools.cache
def _loop(formula: Callable[..., Any]) -> Callable[..., None]:
    on_vectors = lanes.vectorised(formula)

    def loop(
        task: int,
        tasks: Array,
        length: int,
        before: Any,
        last: Array,
        after: Any,
        starts: Array,
        run: int,
        moves: bool,
        out: Array,
    ) -> None:
        _, top, bottom, left, right = tasks[task]
        for plane in range(top, bottom):
            low, high = plane * length + left, plane * length + right
            for r in range(low // run, (high - 1) // run + 1):
                end, shift = min(high, (r + 1) * run), starts[r] - r * run
                vector = splat(last[starts[r]])
                for i in range(max(low, r * run), end, LANES):
                    prefetch(before, i + length)  # The processor would not foresee the next plane.
                    if moves:
                        prefetch(last, i + shift + length)
                        vector = load(last, i + shift, end - i)
                    inputs = load_all(before, i, end - i) + (vector,) + after
                    store(out, i, on_vectors(*inputs), end - i)

    loop.__name__ = loop.__qualname__ = lanes.name_of(formula)
    return parallel(loop)
