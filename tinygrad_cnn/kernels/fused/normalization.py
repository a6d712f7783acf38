"""Batch normalization. Arrays are (outer, C, inner), so a channel is a few long runs of memory.

With the batch innermost it is a single run. Each stripe of it is summed by itself, and the sums
are added in float64.
"""

import math

import numpy as np

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.fused.runtime import buffers
from tinygrad_cnn.kernels.fused.runtime.compiler import compiled
from tinygrad_cnn.kernels.fused.runtime.layout import batch_first, batch_last, readable
from tinygrad_cnn.kernels.fused.runtime.threads import parallel, stripes
from tinygrad_cnn.kernels.fused.simd.vectors import LANES, fma, load, only, splat, store, total
from tinygrad_cnn.kernels.normalization import channel_scale

STRETCH = 64 * LANES  # elements summed in float32 before their sum joins a float64 total
SHORTEST_RUN = 256  # below this, it pays to move the batch innermost
ABSENT = np.empty((0, 0, 0), np.float32)  # stands for None, which to Numba is a second signature


def channel_moments(x: Array) -> tuple[Array, Array]:
    """Each channel's mean and biased variance, both (C,)."""
    runs = _runs(x, x)
    count, tasks = _tasks(runs)
    moments = np.empty((3, tasks[-1, 0] + 1, x.shape[1]))
    _moments(count, tasks, runs, moments)
    shares, means, variances = moments  # of each stripe
    mean = (shares * means).sum(axis=0)
    var = (shares * (variances + (means - mean) ** 2)).sum(axis=0)
    return mean.astype(np.float32), var.astype(np.float32)


def channel_sum(x: Array) -> Array:
    """(N, C, ...) -> (C,)."""
    runs = _runs(x, x)
    return _totals(runs, runs, None)[0].astype(np.float32)


def batch_norm(
    x: Array, weight: Array | None, bias: Array | None, mean: Array | None, var: Array, eps: float
) -> Array:
    """weight * x̂ + bias."""
    return _map(x, _runs(x, x), ABSENT, mean, channel_scale(weight, var, eps), bias)


def batch_norm_weight_grad(upstream: Array, x: Array, mean: Array, var: Array, eps: float) -> Array:
    """Each channel's sum of upstream * x̂."""
    products = _totals(_runs(upstream, x), _runs(x, x), mean)[1]
    return products.astype(np.float32) * channel_scale(None, var, eps)


def batch_norm_input_grad(
    upstream: Array, x: Array, weight: Array | None, mean: Array, var: Array, eps: float
) -> Array:
    """weight / sqrt(var + eps) * (upstream - mean(upstream) - x̂ * mean(upstream * x̂))."""
    runs, g = _runs(x, x), _runs(upstream, x)
    through_mean, product = _totals(g, runs, mean) / (-x.size / len(mean))
    scale = channel_scale(weight, var, eps)
    return _map(x, runs, g, mean, product / (var + eps), through_mean, scale)


def _in_order(x: Array) -> bool:
    return x.flags.c_contiguous and math.prod(x.shape[2:]) >= SHORTEST_RUN


def _runs(array: Array, x: Array) -> Array:
    """(N, C, ...) -> (outer, C, inner), in the layout that suits x."""
    if _in_order(x):
        return readable(array).reshape(*x.shape[:2], -1)
    return batch_last(array).reshape(1, x.shape[1], -1)


def _tasks(runs: Array) -> tuple[int, Array]:
    return stripes(*runs.shape[1:], 1, len(runs))


def _table(channels: int, *rows: Array | None) -> Array:
    """Stack numbers for each channel. None stands for zeros."""
    table = np.zeros((len(rows), channels), np.float32)
    for i, row in enumerate(rows):
        if row is not None:
            table[i] = row
    return table


def _map(x: Array, runs: Array, upstream: Array, *numbers: Array | None) -> Array:
    """Run `_normalize`, and return a result of x's shape."""
    out = buffers.empty(runs.shape)
    _normalize(*_tasks(runs), runs, upstream, _table(x.shape[1], *numbers), out)
    return out.reshape(x.shape) if _in_order(x) else batch_first(out.reshape(*x.shape[1:], -1))


def _totals(upstream: Array, x: Array, mean: Array | None) -> Array:
    """Each channel's sums of upstream and of upstream * (x - mean): (2, C) in float64."""
    count, tasks = _tasks(x)
    sums = np.empty((tasks[-1, 0] + 1, 2, x.shape[1]))
    _sum_stripes(count, tasks, upstream, x, _table(x.shape[1], mean), sums)
    return sums.sum(axis=0)


@compiled
def _sums(
    c: int, low: int, high: int, a: Array, a_centre: float, b: Array, b_centre: float
) -> tuple[float, float]:
    """Over [:, c, low:high], the sums of a - a_centre and of (a - a_centre) * (b - b_centre)."""
    plain = product = 0.0
    for run in range(len(a)):
        for start in range(low, high, STRETCH):
            plains, products = splat(0), splat(0)
            for i in range(start, min(start + STRETCH, high), LANES):
                left = load(a, (run, c, i), high - i) - a_centre
                right = load(b, (run, c, i), high - i) - b_centre
                if high - i < LANES:
                    left, right = only(high - i, left, 0), only(high - i, right, 0)
                plains += left
                products = fma(left, right, products)
            plain += total(plains)
            product += total(products)
    return plain, product


@parallel
def _moments(task: int, tasks: Array, x: Array, moments: Array) -> None:
    """Each stripe's share of its channel, its mean and its variance."""
    stripe, first, end, low, high = tasks[task]
    zero, count = np.float32(0), len(x) * (high - low)
    for c in range(first, end):
        rough = np.float32(_sums(c, low, high, x, zero, x, zero)[0] / count)
        error, squares = _sums(c, low, high, x, rough, x, rough)
        moments[0, stripe, c] = (high - low) / x.shape[2]
        moments[1, stripe, c] = rough + error / count if math.isfinite(rough) else rough
        moments[2, stripe, c] = (squares - error * error / count) / count


@parallel
def _sum_stripes(task: int, tasks: Array, g: Array, x: Array, means: Array, sums: Array) -> None:
    stripe, first, end, low, high = tasks[task]
    for c in range(first, end):
        plain, product = _sums(c, low, high, g, np.float32(0), x, means[0, c])
        sums[stripe, 0, c], sums[stripe, 1, c] = plain, product


@parallel
def _normalize(
    task: int, tasks: Array, x: Array, upstream: Array, table: Array, out: Array
) -> None:
    """(x - mean) * slope + shift, for the rows (mean, slope, shift) of `table`.

    With an `upstream`, that joins the shift, and a fourth row scales the result.
    """
    _, first, end, low, high = tasks[task]
    for c in range(first, end):
        mean, slope, shift, scale = table[0, c], table[1, c], table[2, c], table[-1, c]
        for run in range(len(x)):
            for i in range(low, high, LANES):
                centred = load(x, (run, c, i), high - i) - mean
                if len(upstream):
                    direct = load(upstream, (run, c, i), high - i) + shift
                    value = fma(centred, slope, direct) * scale
                else:
                    value = fma(centred, slope, shift)
                store(out, (run, c, i), value, high - i)
