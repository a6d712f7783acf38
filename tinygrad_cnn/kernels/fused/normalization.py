"""Every kind of normalization, in one set of loops over the blocks of `blocks.py`.

A block's sums and statistics lie in *tables*, which repeat its groups until they fill some vectors.
A kernel's passes over a block follow one another, so that it is read from memory only once.
"""

import math
from typing import Any

import numpy as np

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.fused import sums
from tinygrad_cnn.kernels.fused.adapter import helper
from tinygrad_cnn.kernels.fused.blocks import arranged
from tinygrad_cnn.kernels.fused.runtime import buffers
from tinygrad_cnn.kernels.fused.runtime.compiler import inlined
from tinygrad_cnn.kernels.fused.runtime.layout import readable
from tinygrad_cnn.kernels.fused.runtime.scratch import scratch
from tinygrad_cnn.kernels.fused.runtime.threads import Record, parallel
from tinygrad_cnn.kernels.fused.simd.vectors import (
    LANES,
    fma,
    keep_rolled,
    load,
    only,
    prefetch,
    select,
    splat,
    store,
    total,
)
from tinygrad_cnn.kernels.normalization import Grouping

MEAN, SCALE, PLAIN, PRODUCT, RECENT = range(5)  # the tables; the last two are the sums' newest part
TABLES, TURNS = 6, 64  # Sums take so many terms before they join the total, to round less.
ABSENT = np.empty(0, np.float32)  # stands for None, which to Numba is a second signature


def moments(x: Array, grouping: Grouping) -> tuple[Array, Array]:
    """Each group's mean and biased variance."""
    blocks, values = arranged(x, grouping)
    mean, var = np.empty((2, blocks.groups.size), np.float32)
    _moments(len(blocks.tasks), *blocks[:2], values.ravel(), mean, var)
    return mean, var


def normalize(
    x: Array,
    weight: Array | None,
    bias: Array | None,
    mean: Array | None,
    var: Array,
    eps: float,
    grouping: Grouping,
) -> Array:
    """weight * x̂ + bias."""
    blocks, values = arranged(x, grouping)
    out, numbers = buffers.empty(values.shape), map(_flat, (weight, bias, mean, var))
    _normalize(len(blocks.tasks), *blocks[:3], values.ravel(), *numbers, eps, out.ravel())
    return out.transpose(blocks.back).reshape(x.shape)


def gradients(
    upstream: Array,
    x: Array,
    weight: Array | None,
    mean: Array,
    var: Array,
    eps: float,
    grouping: Grouping,
) -> tuple[Array, Array, Array]:
    """The gradients of x, the weight and the bias."""
    (blocks, values), spare = arranged(x, grouping), buffers.is_spare(upstream)
    g = readable(upstream.reshape(grouping.view).transpose(blocks.order))
    out, numbers = g if spare else buffers.empty(g.shape), map(_flat, (weight, mean, var))
    parts = np.zeros((blocks.parts, 2, math.prod(grouping.affine)))
    arrays = g.ravel(), values.ravel(), *numbers, eps, out.ravel(), parts
    _gradients(len(blocks.tasks), *blocks[:3], *arrays)
    sums = parts.sum(axis=0) if len(parts) > 1 else parts[0]
    weight_grad, bias_grad = sums[0].astype(np.float32), sums[1].astype(np.float32)
    return out.transpose(blocks.back).reshape(x.shape), weight_grad, bias_grad


def channel_sum(x: Array) -> Any:
    """(N, C, ...) -> (C,)."""
    return sums.total(x, (0, *range(2, x.ndim)), False)


def _flat(numbers: Array | None) -> Array:
    return ABSENT if numbers is None else readable(numbers).ravel()


@parallel
def _moments(index: int, tasks: Array, groups: Array, x: Array, mean: Array, var: Array) -> None:
    task = tasks[index]
    tables, share = _tables(task), _share(task)
    for block in range(task.first, task.end):
        for j in range(0, task.width, LANES):
            store(tables, (MEAN, j), 0)
        for _ in range(3):  # A first guess of 0 for the mean is good enough, unless it is far out.
            _clear(tables)
            for row in range(task.rows):
                values = x[block * task.block_step + row * task.row_step :]
                _add_row(values, values, np.float32(1), task, row, tables, False)
            _collect(tables, task.period)
            far = splat(0)
            for j in range(0, task.width, LANES):
                guess, error = load(tables, (MEAN, j)), load(tables, (PLAIN, j)) * share
                spread = load(tables, (PRODUCT, j)) * share - error * error
                store(tables, (MEAN, j), select(guess - guess == 0, guess + error, guess))
                store(tables, (SCALE, j), select(spread < 0, 0, spread))
                far += only(task.width - j, select(error * error <= 4 * spread, 0, 1), 0)
            if total(far) == 0:
                break
        for j in range(task.period):
            place = groups[block, task.low + j]
            mean[place], var[place] = tables[MEAN, j], tables[SCALE, j]
            keep_rolled()


@parallel
def _normalize(
    index: int,
    tasks: Array,
    groups: Array,
    weights: Array,
    x: Array,
    weight: Array,
    bias: Array,
    mean: Array,
    var: Array,
    eps: float,
    out: Array,
) -> None:
    task = tasks[index]
    tables, high, width = _tables(task), task.high, task.width
    for block in range(task.first, task.end):
        _look_up(mean, var, eps, groups, block, task, tables)
        for row in range(task.rows):
            corner, place = block * task.block_step + row * task.row_step, weights[block, row]
            factor, shift = _item(weight, place, 1), _item(bias, place, 0)
            for start in range(task.low, high, width):
                j, count = 0, min(width, high - start)
                while j < count:
                    i = corner + start + j
                    prefetch(x, i + task.block_step)
                    centred = load(x, i, count - j) - load(tables, (MEAN, j))
                    store(out, i, fma(centred, load(tables, (SCALE, j)) * factor, shift), count - j)
                    j += LANES


@parallel
def _gradients(
    index: int,
    tasks: Array,
    groups: Array,
    weights: Array,
    g: Array,
    x: Array,
    weight: Array,
    mean: Array,
    var: Array,
    eps: float,
    out: Array,
    parts: Array,
) -> None:
    task = tasks[index]
    tables, high, width = _tables(task), task.high, task.width
    share, part = _share(task), min(index, len(parts) - 1)
    for block in range(task.first, task.end):
        _look_up(mean, var, eps, groups, block, task, tables)
        _clear(tables)
        for row in range(task.rows):
            corner, place = block * task.block_step + row * task.row_step, weights[block, row]
            factor = _item(weight, place, 1)
            plain, product = _add_row(g[corner:], x[corner:], factor, task, row, tables, True)
            parts[part, 0, place] += product
            parts[part, 1, place] += plain
        _collect(tables, task.period)
        for row in range(task.rows):
            corner = block * task.block_step + row * task.row_step
            factor = _item(weight, weights[block, row], 1)
            for start in range(task.low, high, width):
                j, count = 0, min(width, high - start)
                while j < count:
                    i, scale = corner + start + j, load(tables, (SCALE, j))
                    prefetch((g, x), i + task.block_step)  # while this block is in the cache
                    normal = (load(x, i, count - j) - load(tables, (MEAN, j))) * scale
                    through = fma(normal, load(tables, (PRODUCT, j)), load(tables, (PLAIN, j)))
                    direct = load(g, i, count - j) * factor
                    store(out, i, fma(through, -share, direct) * scale, count - j)
                    j += LANES


@inlined
def _tables(task: Record) -> Array:
    return scratch((TABLES, task.width + LANES), np.float32)  # A last vector may overhang.


@inlined
def _width(tables: Array) -> int:
    return tables.shape[1] - LANES


@helper
def _add_row(
    g: Array, x: Array, weight: float, task: Record, row: int, tables: Array, backward: bool
) -> tuple[float, float]:
    """Add a row's terms to the two sums: x - mean and its square, or going `backward` g * weight
    and g * weight * x̂. Return the row's own sums of g and of g * x̂.
    """
    low, high, width = task.low, task.high, task.width
    plain = product = 0.0
    for first in range(low, high, width * TURNS):
        plains, products = splat(0), splat(0)
        for start in range(first, min(first + width * TURNS, high), width):
            j, count = 0, min(width, high - start)
            while j < count:
                if not backward:
                    prefetch(x, start + j + task.block_step)
                term = other = load(x, start + j, count - j) - load(tables, (MEAN, j))
                if backward:
                    term, other = load(g, start + j, count - j), other * load(tables, (SCALE, j))
                if count - j < LANES:
                    term, other = only(count - j, term, 0), only(count - j, other, 0)
                if backward:
                    plains, products = plains + term, products + term * other
                    term *= weight
                store(tables, (RECENT, j), load(tables, (RECENT, j)) + term)
                store(tables, (RECENT + 1, j), fma(term, other, load(tables, (RECENT + 1, j))))
                j += LANES
        plain, product = plain + total(plains), product + total(products)
        if high - low > width or row % TURNS == 0:
            _settle(tables)
    return plain, product


@helper
def _clear(tables: Array) -> None:
    for table in range(PLAIN, TABLES):
        for j in range(0, _width(tables), LANES):
            store(tables, (table, j), 0)
            keep_rolled()


@helper
def _settle(tables: Array) -> None:
    """Move the newest part of each sum into its total."""
    for table in range(PLAIN, RECENT):
        for j in range(0, _width(tables), LANES):
            store(tables, (table, j), load(tables, (table, j)) + load(tables, (table + 2, j)))
            store(tables, (table + 2, j), 0)
            keep_rolled()


@helper
def _collect(tables: Array, period: int) -> None:
    """Give each place in the tables of sums the total of its whole group."""
    _settle(tables)
    width = _width(tables)
    for table in range(PLAIN, RECENT):
        for j in range(0, period if period < width else 0, LANES):
            whole = splat(0)
            for i in range(j, width, period if period > 1 else LANES):
                whole += load(tables, (table, i), width - i)
                keep_rolled()
            store(tables, (table, j), whole if period > 1 else splat(total(whole)), period - j)
        _repeat(tables, table, period)


@helper
def _look_up(
    mean: Array, var: Array, eps: float, groups: Array, block: int, task: Record, tables: Array
) -> None:
    """Fill the tables of the mean and of 1 / sqrt(var + eps)."""
    for j in range(task.period):
        place = groups[block, task.low + j]
        tables[MEAN, j] = _item(mean, place, 0)
        tables[SCALE, j] = np.float32(1) / np.sqrt(var[place] + np.float32(eps))
        keep_rolled()
    _repeat(tables, MEAN, task.period)
    _repeat(tables, SCALE, task.period)


@helper
def _repeat(tables: Array, table: int, period: int) -> None:
    """Copy the start of a table along the rest of it."""
    width = _width(tables)
    for j in range(0, period, LANES):
        start = load(tables, (table, j), period - j) if period > 1 else splat(tables[table, 0])
        step = period if period > 1 else LANES
        for i in range(j, width, step):
            store(tables, (table, i), start, min(step - j, width - i))
            keep_rolled()


@helper
def _item(numbers: Array, place: int, otherwise: float) -> Any:
    return numbers[place] if len(numbers) else np.float32(otherwise)


@helper
def _share(task: Record) -> Any:
    """One over the elements of a group."""
    return np.float32(task.period / (task.rows * (task.high - task.low)))
