"""Fused convolution: the definition's products, a band at a time, with no matrix of columns.

Winograd's algorithms add and subtract neighbours before they multiply. That must not show:

- A pixel under a zero weight would cancel only up to rounding, so such layers run directly.
- An infinity would turn into NaN, so results that are not finite are computed again, directly.
- The weight's gradient would have rounding errors for zeros, so `zeros` restores them.
"""

import math
from typing import Any

import numpy as np

from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.fused.convolution import depthwise
from tinygrad_cnn.kernels.fused.convolution.bands import map_bands, sum_bands
from tinygrad_cnn.kernels.fused.convolution.plans import Layer, Result, plan
from tinygrad_cnn.kernels.fused.convolution.zeros import restore_zeros
from tinygrad_cnn.kernels.fused.matmul import product
from tinygrad_cnn.kernels.fused.runtime import buffers
from tinygrad_cnn.kernels.fused.runtime.layout import batch_first, batch_last, readable
from tinygrad_cnn.kernels.fused.runtime.threads import pool_size
from tinygrad_cnn.kernels.geometry import Window


def conv2d(x: Array, weight: Array, bias: Array | None, window: Window, groups: int) -> Any:
    """out = W @ im2col(x) + bias."""
    layer = Layer(x.shape, weight.shape, window, groups)
    return NotImplemented if _misses_nan(layer, weight) else _map("output", layer, x, weight, bias)


def conv2d_input_grad(
    g: Array, weight: Array, input_shape: Shape, window: Window, groups: int
) -> Array:
    """dx = col2im(W.T @ g)."""
    layer = Layer(tuple(input_shape), weight.shape, window, groups)
    return _map("input_grad", layer, g, weight, None)


def conv2d_weight_grad(g: Array, x: Array, weight_shape: Shape, window: Window, groups: int) -> Any:
    """dW = g @ im2col(x).T."""
    layer = Layer(x.shape, tuple(weight_shape), window, groups)
    grad = _sum(layer, g, x)
    return NotImplemented if _misses_nan(layer, grad) else grad


def _misses_nan(layer: Layer, weights: Array) -> bool:
    """Depthwise layers skip the padding, where the definition has 0 * inf = NaN."""
    return layer.is_depthwise and not np.isfinite(weights).all()


def _map(
    result: Result, layer: Layer, x: Array, weight: Array, bias: Array | None, direct: bool = False
) -> Array:
    """Carry `x` through the filters: forward to the output, or backward to the input."""
    to_points, reads, writes, shape, rounds = plan(result, layer, pool_size(), direct)
    groups, backward = layer.groups, result == "input_grad"
    if backward:
        reads, writes, shape = writes, reads, layer.input_shape
    if to_points is None:
        points = readable(weight)[None]
    elif (weight == 0).any():
        return _map(result, layer, x, weight, bias, direct=True)
    else:
        points = product(to_points, weight.reshape(-1, to_points.shape[1]).T)
    offsets = np.zeros((len(points), shape[1] * writes.rows), np.float32)
    if bias is not None:
        offsets[0] = bias  # The first point enters every output of its tile once.
    out, checksums = buffers.empty((*shape[1:], shape[0])), np.zeros(len(rounds[0]))
    source, target = _grouped(batch_last(x), groups), _grouped(out, groups)
    for tasks in rounds:
        if layer.is_depthwise:
            images, outputs = (target, source) if backward else (source, target)
            unknown, sweep = (depthwise.IMAGES, writes) if backward else (depthwise.OUTPUTS, reads)
            taps = points.reshape(1, groups, -1)
            depthwise.bands(len(tasks), tasks, unknown, images, sweep, taps, offsets[0], outputs)
        else:
            filters = points.reshape(len(points), groups, len(weight) // groups, -1)
            operands = source, reads, filters, offsets.reshape(len(points), groups, -1), target
            map_bands(len(tasks), tasks, *operands, writes, backward, checksums)
    if not np.isfinite(checksums).all():
        again = _map(result, layer, x, weight, bias, direct=True)
        np.copyto(out, batch_last(again), where=~np.isfinite(out))  # The rest keep their last bits.
    return batch_first(out)


def _sum(layer: Layer, g: Array, x: Array, direct: bool = False) -> Array:
    """Sum the products of `g` and `x` over each part of the sites, and then over the parts."""
    to_points, x_sweep, g_sweep, _, (tasks,) = plan("weight_grad", layer, pool_size(), direct)
    groups, (filters, channels, _, _) = layer.groups, layer.weight_shape
    parts, points = int(tasks["part"][-1]) + 1, 1 if to_points is None else len(to_points)
    sums = buffers.empty((parts, points, groups, filters // groups, channels * x_sweep.rows))
    upstream, images = _grouped(batch_last(g), groups), _grouped(batch_last(x), groups)
    if layer.is_depthwise:
        taps, no_bias = sums.reshape(parts, groups, -1), np.empty(0, np.float32)
        unknown = depthwise.WEIGHTS
        depthwise.bands(len(tasks), tasks, unknown, images, x_sweep, taps, no_bias, upstream)
    else:
        sum_bands(len(tasks), tasks, upstream, g_sweep, images, x_sweep, sums)
    if to_points is None:
        return (sums.sum(axis=0) if parts > 1 else sums).reshape(layer.weight_shape)
    by_tap = product(np.tile(to_points.T, parts), sums.reshape(parts * points, -1))
    if not math.isfinite(by_tap.sum()):
        return _sum(layer, g, x, direct=True)
    grad = readable(by_tap.T).reshape(filters, channels, -1)
    restore_zeros(grad, upstream, images, plan("weight_grad", layer, pool_size(), True).input_sweep)
    return grad.reshape(layer.weight_shape)


def _grouped(images: Array, groups: int) -> Array:
    """(C, H, W, N) -> (groups, C / groups, H * W * N)."""
    return images.reshape(groups, len(images) // groups, -1)
