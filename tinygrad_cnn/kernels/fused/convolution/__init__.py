"""Fused convolution: the definition's products, a band at a time, with no matrix of columns.

Winograd's algorithm subtracts neighbours, which turns an infinity into NaN and can spread one over
a tile. So whenever its result is not finite, the direct product is run instead.
"""

import math

import numpy as np

from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.fused.convolution.bands import map_bands, sum_bands
from tinygrad_cnn.kernels.fused.convolution.depthwise import (
    IMAGES,
    OUTPUTS,
    WEIGHTS,
    depthwise_bands,
)
from tinygrad_cnn.kernels.fused.convolution.plans import Layer, Result, plan
from tinygrad_cnn.kernels.fused.matmul import product
from tinygrad_cnn.kernels.fused.runtime import buffers
from tinygrad_cnn.kernels.fused.runtime.layout import batch_first, batch_last, readable
from tinygrad_cnn.kernels.fused.runtime.threads import pool_size
from tinygrad_cnn.kernels.geometry import Window


def conv2d(x: Array, weight: Array, bias: Array | None, window: Window, groups: int) -> Array:
    """out = W @ im2col(x) + bias."""
    return _map("output", Layer(x.shape, weight.shape, window, groups), x, weight, bias)


def conv2d_input_grad(
    g: Array, weight: Array, input_shape: Shape, window: Window, groups: int
) -> Array:
    """dx = col2im(W.T @ g)."""
    layer = Layer(tuple(input_shape), weight.shape, window, groups)
    return _map("input_grad", layer, g, weight, None)


def conv2d_weight_grad(
    g: Array, x: Array, weight_shape: Shape, window: Window, groups: int
) -> Array:
    """dW = g @ im2col(x).T."""
    return _sum(Layer(x.shape, tuple(weight_shape), window, groups), g, x)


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
    else:
        points = product(to_points, weight.reshape(-1, to_points.shape[1]).T)
    offsets = np.zeros((len(points), shape[1] * writes.rows), np.float32)
    if bias is not None:
        offsets[0] = bias  # The first point enters every output of its tile once.
    out, checksums = buffers.empty((*shape[1:], shape[0])), np.zeros(len(rounds[0]))
    source, target = _grouped(batch_last(x), groups), _grouped(out, groups)
    for tasks in rounds:
        if layer.is_depthwise:
            taps, count = points.reshape(1, groups, -1), len(tasks)
            if backward:
                depthwise_bands(count, tasks, IMAGES, target, writes, taps, offsets[0], source)
            else:
                depthwise_bands(count, tasks, OUTPUTS, source, reads, taps, offsets[0], target)
        else:
            filters = points.reshape(len(points), groups, len(weight) // groups, -1)
            operands = source, reads, filters, offsets.reshape(len(points), groups, -1), target
            map_bands(len(tasks), tasks, *operands, writes, backward, checksums)
    if to_points is None or np.isfinite(checksums).all():
        return batch_first(out)
    return _map(result, layer, x, weight, bias, direct=True)


def _sum(layer: Layer, g: Array, x: Array, direct: bool = False) -> Array:
    """Sum the products of `g` and `x` over each part of the sites, and then over the parts."""
    to_points, x_sweep, g_sweep, _, (tasks,) = plan("weight_grad", layer, pool_size(), direct)
    groups, (filters, channels, _, _) = layer.groups, layer.weight_shape
    parts, points = int(tasks["part"][-1]) + 1, 1 if to_points is None else len(to_points)
    sums = buffers.empty((parts, points, groups, filters // groups, channels * x_sweep.rows))
    upstream, images = _grouped(batch_last(g), groups), _grouped(batch_last(x), groups)
    if layer.is_depthwise:
        taps, no_bias = sums.reshape(parts, groups, -1), np.empty(0, np.float32)
        depthwise_bands(len(tasks), tasks, WEIGHTS, images, x_sweep, taps, no_bias, upstream)
    else:
        sum_bands(len(tasks), tasks, upstream, g_sweep, images, x_sweep, sums)
    if to_points is None:
        return (sums.sum(axis=0) if parts > 1 else sums).reshape(layer.weight_shape)
    by_tap = product(np.tile(to_points.T, parts), sums.reshape(parts * points, -1))
    if math.isfinite(by_tap.sum()):
        return readable(by_tap.T).reshape(layer.weight_shape)
    return _sum(layer, g, x, direct=True)


def _grouped(images: Array, groups: int) -> Array:
    """(C, H, W, N) -> (groups, C / groups, H * W * N)."""
    return images.reshape(groups, len(images) // groups, -1)
