"""Fused convolution: the definition's products, a band at a time, with no matrix of columns.

Winograd's algorithms add and subtract neighbours before they multiply. That must not show:

- A pixel under a zero weight would cancel only up to rounding, so such layers run directly.
- An infinity would turn into NaN, so results that are not finite are computed again, directly.
- The weight's gradient would have rounding errors for zeros, so `zeros` restores them.
"""

from typing import Any

import numpy as np

from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.fused.convolution.bands import map_bands, sum_bands
from tinygrad_cnn.kernels.fused.convolution.layers import Layer
from tinygrad_cnn.kernels.fused.convolution.plans import plan
from tinygrad_cnn.kernels.fused.convolution.winograd import Result
from tinygrad_cnn.kernels.fused.convolution.zeros import restore_zeros
from tinygrad_cnn.kernels.fused.matmul import product
from tinygrad_cnn.kernels.fused.runtime import buffers
from tinygrad_cnn.kernels.fused.runtime.layout import batch_first, batch_last, readable
from tinygrad_cnn.kernels.fused.runtime.threads import pool_size
from tinygrad_cnn.kernels.geometry import Window

FEW_SUMS = 2**15  # NumPy adds fewer sooner than the threads do


def conv2d(x: Array, weight: Array, bias: Array | None, window: Window, groups: int) -> Array:
    """out = W @ im2col(x) + bias."""
    layer = Layer(x.shape, weight.shape, window, groups)
    return _map("output", layer, x, weight, bias, layer.output_shape)


def conv2d_input_grad(
    g: Array, weight: Array, input_shape: Shape, window: Window, groups: int
) -> Any:
    """dx = col2im(W.T @ g)."""
    layer = Layer(tuple(input_shape), weight.shape, window, groups)
    grad = _map("input_grad", layer, g, weight, None, input_shape)
    if layer.is_pointwise:
        return grad
    # An infinite weight would meet padding, which col2im does not have. It shows in any corner.
    corner = grad[0, :, : window.stride[0], : window.stride[1]]
    return grad if np.isfinite(corner).all() or np.isfinite(weight).all() else NotImplemented


def conv2d_weight_grad(
    g: Array, x: Array, weight_shape: Shape, window: Window, groups: int
) -> Array:
    """dW = g @ im2col(x).T."""
    layer = Layer(x.shape, tuple(weight_shape), window, groups)
    return _sum(layer, batch_last(g).ravel(), batch_last(x).ravel())


def _map(
    result: Result,
    layer: Layer,
    x: Array,
    weight: Array,
    bias: Array | None,
    shape: Shape,
    direct: bool = False,
) -> Array:
    """Carry `x` through the filters: forward to the output, or backward to the input."""
    steps, to_points = plan(result, layer, pool_size(), direct)
    if to_points is None:
        weights = readable(weight)
    elif (weight == 0).any():
        return _map(result, layer, x, weight, bias, shape, direct=True)
    else:
        weights = product(to_points, weight.reshape(-1, to_points.shape[1]).T)
    biases = np.zeros((2, shape[1]), np.float32)
    if bias is not None:
        biases[0] = bias
    out, overflowed = buffers.empty((*shape[1:], shape[0])), np.zeros(1, bool)
    arrays = batch_last(x).ravel(), weights.ravel(), biases, out.ravel(), overflowed
    map_bands(len(steps.tasks), steps, *arrays)
    if overflowed[0]:
        again = _map(result, layer, x, weight, bias, shape, direct=True)
        np.copyto(out, batch_last(again), where=~np.isfinite(out))  # The rest keep their last bits.
    return batch_first(out)


def _sum(layer: Layer, g: Array, x: Array, direct: bool = False) -> Array:
    """Sum the products of `g` and `x` over each part of the sites, and then over the parts."""
    steps, to_taps = plan("weight_grad", layer, pool_size(), direct)
    assert to_taps is not None
    sums = buffers.empty((to_taps.shape[1], layer.groups * steps.steps[0]))
    sum_bands(len(steps.tasks), steps, g, x, sums)
    if len(to_taps) == 1 and (len(sums) == 1 or sums.size < FEW_SUMS):
        return (sums.sum(axis=0) if len(sums) > 1 else sums).reshape(layer.weight_shape)
    by_tap = product(to_taps, sums)
    if len(by_tap) > 1 and not restore_zeros(by_tap, g, x, layer):
        return _sum(layer, g, x, direct=True)
    return readable(by_tap.T).reshape(layer.weight_shape)
