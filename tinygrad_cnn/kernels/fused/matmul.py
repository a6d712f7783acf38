"""Fused matrix products, on the kernels' own threads so that those of NumPy's BLAS stay asleep."""

import functools
import math
from typing import Any

import numpy as np

from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.fused.adapter import helper
from tinygrad_cnn.kernels.fused.runtime import buffers
from tinygrad_cnn.kernels.fused.runtime.layout import readable, transpose_tile
from tinygrad_cnn.kernels.fused.runtime.scratch import scratch
from tinygrad_cnn.kernels.fused.runtime.threads import cuts, parallel
from tinygrad_cnn.kernels.fused.simd import tiles
from tinygrad_cnn.kernels.fused.simd.tiles import TASK_WORK, TILE_HEIGHT, TILE_WIDTH
from tinygrad_cnn.kernels.fused.simd.vectors import LANES, load, store

FEW = 8  # columns, too few to fill a vector
BLOCK_HEIGHT, BLOCK_WIDTH = 256, 128  # of the result, in one task
DEPTH, DOT_DEPTH = 256, 1024  # terms summed at a time, so that the operands stay in cache


def matmul(a: Array, b: Array) -> Any:
    """a @ b. Vectors, and shapes that do not fit, are left to NumPy."""
    if a.ndim < 2 or b.ndim < 2 or a.shape[-1] != b.shape[-2] or a.dtype != b.dtype:
        return NotImplemented
    if a.ndim == b.ndim == 2:
        return product(a, b)
    stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    out = _products(_stacked(a, stack), _stacked(b, stack), None)
    return out.reshape(stack + out.shape[1:])


def linear(x: Array, weight: Array, bias: Array | None) -> Any:
    """x @ weight.T + bias, with the batch innermost."""
    fits = x.ndim == weight.ndim == 2 and x.shape[1] == weight.shape[1] and x.dtype == weight.dtype
    if not fits or (bias is not None and (bias.shape, bias.dtype) != (weight.shape[:1], x.dtype)):
        return NotImplemented
    return product(weight, x.T, bias).T


def linear_input_grad(g: Array, weight: Array) -> Any:
    """g @ weight, with the batch innermost."""
    return linear(g, weight.T, None)


def _stacked(matrices: Array, stack: Shape) -> Array:
    """Broadcast to `stack` and flatten it; but a lone matrix serves the whole stack as it is."""
    if math.prod(matrices.shape[:-2]) > 1:
        matrices = np.broadcast_to(matrices, stack + matrices.shape[-2:])
    return matrices.reshape(-1, *matrices.shape[-2:])


def product(a: Array, b: Array, bias: Array | None = None) -> Array:
    """a (M, K) @ b (K, N) + bias (M,) -> (M, N) in C order, from operands in either order."""
    if b.shape[1] < FEW <= len(a) and bias is None and _by_columns(a):
        return readable(product(b.T, a.T).T)  # Vectors can then run along a's memory.
    return _products(a[None], b[None], bias)[0]


def _products(a: Array, b: Array, bias: Array | None) -> Array:
    """`product` for each pair of two stacks, one of which may hold a single matrix."""
    count, (_, height, depth), width = max(len(a), len(b)), a.shape, b.shape[2]
    a_turned, b_turned = _by_columns(a), _by_columns(b)
    # Dot products spare b a transposition, and repay their last sum across lanes if they are long.
    dots = width < FEW or (b_turned and not a_turned and depth > 4 * height)
    a_turned, b_turned = a_turned and not dots, b_turned or dots
    a, b = readable(a.mT if a_turned else a), readable(b.mT if b_turned else b)
    biases = np.zeros((2, height), np.float32)  # for the first terms of a sum, and for the rest
    if bias is not None:
        biases[0] = bias
    out, blocks = buffers.empty((count, height, width)), _blocks(height, depth, width)
    _multiply_block(count * len(blocks), blocks, a, a_turned, b, b_turned, dots, biases, out)
    return out


def _by_columns(matrix: Array) -> bool:
    shape, strides = matrix.shape, matrix.strides
    return abs(strides[-2]) < abs(strides[-1]) and shape[-2] > 1 and shape[-1] > 1


@functools.lru_cache(maxsize=1024)
def _blocks(height: int, depth: int, width: int) -> Array:
    """Cut the result into (top, bottom, left, right), and into two at least if that is worth it."""
    work = height * depth * (width + FEW)
    widest = max(BLOCK_WIDTH, TASK_WORK // 8 // (height * depth))
    cols = cuts(width, math.ceil(width / widest), TILE_WIDTH)
    down = math.ceil(height / BLOCK_HEIGHT)
    if work > TASK_WORK and down * len(cols) in (1, 3, 5):
        down *= 2
    return np.array([(*r, *c) for c in cols for r in cuts(height, down, TILE_HEIGHT)], np.intp)


@parallel
def _multiply_block(
    task: int,
    blocks: Array,
    a: Array,
    a_turned: bool,
    b: Array,
    b_turned: bool,
    dots: bool,
    biases: Array,
    out: Array,
) -> None:
    """One block of `_products`. An operand that is "turned" is given as its transpose."""
    pair, index = divmod(task, len(blocks))
    top, bottom, left, right = blocks[index]
    first, second = a[pair % len(a)], b[pair % len(b)]
    rows, block = (first.T if a_turned else first)[top:bottom], out[pair, top:bottom, left:right]
    (height, depth), width = rows.shape, right - left
    step = DOT_DEPTH if dots else DEPTH
    panel = scratch((min(DEPTH, depth), width), np.float32)
    places = scratch((2, 0), np.intp)
    if dots:
        for i in range(height):
            for j in range(width):
                block[i, j] = biases[0, top + i]
    for k in range(0, depth, step):
        terms = rows[:, k : k + step]
        if dots:
            tiles.dot_rows(terms, second[left:right, k:], places, block, terms.shape[1], True)
        else:
            _pack(second, b_turned, k, left, panel[: terms.shape[1]])
            tiles.multiply(terms, panel, places, biases[min(k, 1), top:], block, width, k > 0)


@helper
def _pack(b: Array, turned: bool, top: int, left: int, panel: Array) -> None:
    """Copy the part of b from (top, left) on into `panel`, where its rows lie close together."""
    height, width = panel.shape
    if not turned:
        for i in range(height):
            for j in range(0, width, LANES):
                store(panel, (i, j), load(b, (top + i, left + j), width - j), width - j)
        return
    whole_height, whole_width = height - height % LANES, width - width % LANES
    for j in range(0, whole_width, LANES):
        for i in range(0, whole_height, LANES):
            transpose_tile(b, (left + j, top + i), panel, (i, j))
    for i in range(height):  # What the whole squares left over.
        done = whole_width if i < whole_height else 0
        row, column = panel[i, done:], b[left + done :, top + i]
        for j in range(len(row)):
            row[j] = column[j]
