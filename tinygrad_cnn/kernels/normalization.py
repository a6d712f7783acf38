"""Normalization: weight * x̂ + bias, where x̂ = (x - mean) / sqrt(var + eps).

Batch, instance, group and layer norm differ only in their `Grouping`. The mean is always subtracted
before anything is squared: for values near 10,000, mean(x²) - mean(x)² would cancel to noise.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.dispatch import kernel
from tinygrad_cnn.kernels.sums import total


class Grouping(NamedTuple):
    """Which elements share a mean and a variance, and which share a weight and a bias.

    x is seen in the shape `view`, and the other two shapes broadcast against that.
    """

    view: Shape
    statistics: Shape
    affine: Shape

    @staticmethod
    @lru_cache(maxsize=256)
    def by_channel(shape: Shape) -> "Grouping":
        """Batch norm's: each channel of (N, C, ...) is one group."""
        channels = (1, shape[1], *[1] * (len(shape) - 2))
        return Grouping(shape, channels, channels)

    def members(self) -> int:
        """The elements in one group."""
        return math.prod(self.view) // max(1, math.prod(self.statistics))


@kernel
def moments(x: Array, grouping: Grouping) -> tuple[Array, Array]:
    """Each group's mean and biased variance, as flat arrays."""
    x = x.reshape(grouping.view)
    mean = _mean(x, grouping)
    return mean.ravel(), _mean(np.square(x - mean), grouping).ravel()


@kernel
def normalize(
    x: Array,
    weight: Array | None,
    bias: Array | None,
    mean: Array | None,
    var: Array,
    eps: float,
    grouping: Grouping,
) -> Array:
    """weight * x̂ + bias. A missing weight is 1; a missing bias or mean is 0."""
    view, statistics, affine = grouping
    centred = x.reshape(view) if mean is None else x.reshape(view) - mean.reshape(statistics)
    scale = 1 if weight is None else weight.reshape(affine)
    out = centred * (scale / np.sqrt(var + eps).reshape(statistics))
    if bias is not None:
        out += bias.reshape(affine)
    return out.reshape(x.shape)


@kernel
def gradients(
    upstream: Array,
    x: Array,
    weight: Array | None,
    mean: Array,
    var: Array,
    eps: float,
    grouping: Grouping,
) -> tuple[Array, Array, Array]:
    """The gradients of x, and as flat arrays those of the weight and the bias.

    With g = upstream * weight, that of x is (g - mean(g) - x̂ * mean(g * x̂)) / sqrt(var + eps).
    The two means are what flows back through the group's own mean and variance.
    """
    view, statistics, affine = grouping
    std, g = np.sqrt(var + eps).reshape(statistics), upstream.reshape(view)
    normal = (x.reshape(view) - mean.reshape(statistics)) / std
    weight_grad, bias_grad = (_sum(terms, affine).astype(x.dtype) for terms in (g * normal, g))
    g = g if weight is None else g * weight.reshape(affine)
    x_grad = (g - _mean(g, grouping) - normal * _mean(g * normal, grouping)) / std
    return x_grad.reshape(x.shape), weight_grad.ravel(), bias_grad.ravel()


@kernel
def channel_sum(x: Array) -> Array:
    """(N, C, ...) -> (C,)."""
    return total(total(x, tuple(range(2, x.ndim)), False), (0,), False)


def _sum(x: Array, shape: Shape) -> Array:
    # Across strides NumPy adds one by one, and a float32 total soon outgrows what it adds.
    return x.sum(tuple([i for i, n in enumerate(shape) if n == 1]), np.float64, keepdims=True)


def _mean(x: Array, grouping: Grouping) -> Array:
    return (_sum(x, grouping.statistics) / max(1, grouping.members())).astype(x.dtype)
