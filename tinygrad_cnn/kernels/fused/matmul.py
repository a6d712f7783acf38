"""Fused matrix products, on the kernels' own threads so that those of NumPy's BLAS stay asleep."""

import functools
import math
from typing import Any

import numpy as np

from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.fused.runtime import buffers
from tinygrad_cnn.kernels.fused.runtime.compiler import inlined
from tinygrad_cnn.kernels.fused.runtime.layout import readable
from tinygrad_cnn.kernels.fused.runtime.scratch import scratch, spaced
from tinygrad_cnn.kernels.fused.runtime.threads import cuts, parallel
from tinygrad_cnn.kernels.fused.simd import tiles
from tinygrad_cnn.kernels.fused.simd.squares import transpose
from tinygrad_cnn.kernels.fused.simd.tiles import TASK_WORK, TILE_HEIGHT, TILE_WIDTH
from tinygrad_cnn.kernels.fused.simd.vectors import LANES, keep_rolled, load, store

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
    operands = a.reshape(len(a), -1), a_turned, b.reshape(len(b), -1), b_turned, dots, biases
    sizes = height, depth, width
    _multiply_block(count * len(blocks), blocks, sizes, *operands, out.reshape(count, -1))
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
    sizes: Shape,
    a: Array,
    a_turned: bool,
    b: Array,
    b_turned: bool,
    dots: bool,
    biases: Array,
    out: Array,
) -> None:
    """One block of `_products`. Each matrix is a flat row; a "turned" one holds its transpose."""
    (pair, index), (rows, depth, cols) = divmod(task, len(blocks)), sizes
    top, bottom, left, right = blocks[index]
    height, width = bottom - top, right - left
    row_step, term_step = (1, rows) if a_turned else (depth, 1)
    first, second = a[pair % len(a), top * row_step :], b[pair % len(b)]
    block, pitch = out[pair, top * cols + left :], _spaced(width)
    panel = scratch((0 if dots else min(DEPTH, depth) * pitch,), np.float32)
    terms = _table(width if dots else min(DEPTH, depth), term_step, depth if dots else pitch)
    for i in range(height if dots else 0):
        for j in range(0, width, LANES):
            store(block, i * cols + j, biases[0, top + i], width - j)
    for k in range(0, depth, DOT_DEPTH if dots else DEPTH):
        part, count = (
            (first[k * term_step :], row_step),
            min(DOT_DEPTH if dots else DEPTH, depth - k),
        )
        if dots:
            others = second[left * depth + k :]
            tiles.dot_rows(part, others, terms, (block, cols), height, (1, count, 0, 0), True)
            continue
        if b_turned:
            transpose(second[left * depth + k :], depth, panel, pitch, width, count)
        for i in range(0 if b_turned else count):  # In the panel, b's rows lie close together.
            for j in range(0, width, LANES):
                store(panel, i * pitch + j, load(second, (k + i) * cols + left + j, width - j))
        bias = biases[min(k, 1), top:]
        tiles.multiply(part, panel, terms[:count], bias, (block, cols), (height, width), k > 0)


_spaced = inlined(spaced)


@inlined
def _table(count: int, a_step: int, b_step: int) -> Array:
    terms = np.empty((count, 2), np.intp)
    for k in range(count):
        terms[k, 0], terms[k, 1] = k * a_step, k * b_step
        keep_rolled()
    return terms
