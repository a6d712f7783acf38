"""Where the batch lies in memory.

An image batch always has the shape (N, C, H, W), but the fused kernels store it as (C, H, W, N).
One pixel of all the images is then a run of neighbouring floats, which is what vector
instructions want, whatever the window, stride or image size.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.fused.runtime import buffers, threads
from tinygrad_cnn.kernels.fused.runtime.threads import cut, own, parallel, stripes
from tinygrad_cnn.kernels.fused.simd.squares import transpose
from tinygrad_cnn.kernels.fused.simd.target import LANES

BLOCK = 128  # rows and columns that are transposed together, to stay in the cache


def batch_last(x: Array) -> Array:
    """(N, ...) with any strides -> C-contiguous (..., N). Copies only if it must."""
    return readable(x.transpose(_rotation(x.ndim, 1)))


def batch_first(x: Array) -> Array:
    """(..., N) -> a view of it as (N, ...)."""
    return x.transpose(_rotation(x.ndim, -1))


@lru_cache
def _rotation(ndim: int, first: int) -> Shape:
    return tuple((first + axis) % ndim for axis in range(ndim))


def memory_order(x: Array) -> tuple[Shape, Shape]:
    """Return the axes of x from the outermost in memory inwards, and the order that undoes that."""
    return _orders(x.strides)


@lru_cache(maxsize=256)
def _orders(strides: Shape) -> tuple[Shape, Shape]:
    order = sorted(range(len(strides)), key=lambda axis: -abs(strides[axis]))
    return tuple(order), tuple(map(order.index, range(len(order))))


def along_memory(x: Array) -> tuple[int, Array, int]:
    """Tasks for a pass over x (C order): their number, their `stripes`, and a plane's length."""
    planes = len(x) if x.ndim == 4 and x.size >= len(x) * threads.SHORTEST_HALVED else 1
    return *stripes(planes, x.size // planes), x.size // planes


def readable(x: Array) -> Array:
    """Return `x`, or a copy, in the one form that kernels are compiled for.

    That is C-contiguous, aligned and writable: to Numba a read-only array is another type.
    """
    if x.flags.carray:
        return x
    out = buffers.empty(x.shape, x.dtype)
    if x.dtype == np.float32 and x.size >= threads.TASK_ELEMENTS:
        source = x.transpose(memory_order(x)[0])
        if source.flags.carray and (plan := _transposition(x.shape, x.strides)):
            _transpose(*plan, source.ravel(), out.ravel())
            return out
    np.copyto(out, x)
    return out


@lru_cache(maxsize=64)
def _transposition(shape: Shape, strides: Shape) -> tuple[Any, ...] | None:
    """See a change to C order as the transposition of many matrices, if they are not tiny.

    A matrix's rows are along the result's innermost axis, and its columns along the source's.
    """
    axes: list[tuple[int, int, int]] = []  # length, step in the source, step in the result
    for axis, length in enumerate(shape):
        if length > 1:
            step = strides[axis] // 4
            if axes and axes[-1][1] == length * step:  # Neighbours on both sides act as one axis.
                length *= axes.pop()[0]
            axes.append((length, step, math.prod(shape[axis + 1 :])))
    rows, row_step, _ = axes.pop()
    if row_step == 1:
        return None
    cols, _, col_step = axes.pop([step for _, step, _ in axes].index(1))
    if rows * cols < LANES * LANES:
        return None
    corners = np.zeros((1, 2), np.int64)  # where each matrix starts, in the source and the result
    for length, *steps in axes:
        corners = (corners[:, None] + np.outer(np.arange(length), steps)).reshape(-1, 2)
    blocks = len(corners) * math.ceil(rows / BLOCK) * math.ceil(cols / BLOCK)
    tasks = cut(blocks, min(rows, BLOCK) * min(cols, BLOCK))
    return *tasks, corners, (rows, cols, row_step, col_step)


@parallel
def _transpose(task: int, each: int, corners: Array, sizes: Shape, x: Array, out: Array) -> None:
    rows, cols, row_step, col_step = sizes
    high, wide = (rows + BLOCK - 1) // BLOCK, (cols + BLOCK - 1) // BLOCK
    for block in own(task, each, len(corners) * high * wide):
        matrix, place = divmod(block, high * wide)
        left, top = place // high * BLOCK, place % high * BLOCK
        source = x[corners[matrix, 0] + top * row_step + left :]
        target = out[corners[matrix, 1] + left * col_step + top :]
        transpose(
            source, row_step, target, col_step, min(BLOCK, rows - top), min(BLOCK, cols - left)
        )
