"""Batch normalization of (N, C, ...), where x̂ = (x - mean) / sqrt(var + eps).

`mean` and `var` arrive as constants, computed once by `channel_moments(x)`. They do depend on x,
so every rule for x in this file, but for the frozen ops', includes what flows through them.
"""

from typing import Any

import numpy as np

from tinygrad_cnn.engine import op
from tinygrad_cnn.kernels import normalization as kernels
from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.normalization import other_axes
from tinygrad_cnn.ops.reductions import count, spread


@op(
    x=lambda g, x, weight, mean, var, eps: batch_norm_input_grad(g, x, weight, mean, var, eps),
    weight=lambda g, x, mean, var, eps: batch_norm_weight_grad(g, x, mean, var, eps),
    bias=lambda g: channel_sum(g),
)
def batch_norm(
    x: Array, weight: Array | None, bias: Array | None, mean: Array, var: Array, eps: float
) -> Array:
    """weight * x̂ + bias, with the batch's own mean and variance."""
    return kernels.batch_norm(x, weight, bias, mean, var, float(eps))


@op(
    x=lambda g, weight, var, eps: frozen_batch_norm(g, weight, None, None, var, eps),
    weight=lambda g, x, mean, var, eps: frozen_weight_grad(g, x, mean, var, eps),
    bias=lambda g: channel_sum(g),
)
def frozen_batch_norm(
    x: Array, weight: Array | None, bias: Array | None, mean: Array | None, var: Array, eps: float
) -> Array:
    """weight * x̂ + bias, with a mean and variance that do not depend on x."""
    return kernels.batch_norm(x, weight, bias, mean, var, float(eps))


@op(
    upstream=lambda g, x, mean, var, eps: frozen_batch_norm(x, g, None, mean, var, eps),
    x=lambda g, upstream, var, eps: frozen_batch_norm(upstream, g, None, None, var, eps),
    notation="Σ ({upstream} ⊙ x̂)",
)
def frozen_weight_grad(
    upstream: Array, x: Array, mean: Array | None, var: Array, eps: float
) -> Array:
    """Each channel's sum of upstream * x̂, with a mean and variance that do not depend on x."""
    mean = np.zeros_like(var) if mean is None else mean
    return kernels.batch_norm_weight_grad(upstream, x, mean, var, float(eps))


@op(x=lambda g, x_shape: _along(g, x_shape), notation="Σ {x}")
def channel_sum(x: Array) -> Array:
    """(N, C, ...) -> (C,)."""
    return kernels.channel_sum(x)


@op(
    upstream=lambda g, x, mean, var, eps: batch_norm(x, g, None, mean, var, eps),
    x=lambda g, upstream, x, mean, var, eps: batch_norm_input_grad(upstream, x, g, mean, var, eps),
    notation="Σ ({upstream} ⊙ x̂)",
)
def batch_norm_weight_grad(upstream: Array, x: Array, mean: Array, var: Array, eps: float) -> Array:
    """Each channel's sum of upstream * x̂."""
    return kernels.batch_norm_weight_grad(upstream, x, mean, var, float(eps))


def _second_derivative(
    g: Any,
    upstream: Any,
    x: Any,
    weight: Any,
    mean: Any,
    var: Any,
    eps: float,
    out: Any,
    x_shape: Shape,
) -> Any:
    """How `batch_norm_input_grad` changes with x: through 1 / std, then through its two x̂."""
    stats = mean, var, eps
    through_std = batch_norm(x, channel_sum(g * out), None, *stats)
    through_factor = batch_norm_input_grad(g, x, weight, *stats) * _along(
        batch_norm_weight_grad(upstream, x, *stats), x_shape
    )
    through_mean = out * _along(batch_norm_weight_grad(g, x, *stats), x_shape)
    scale = inverse_std(x, *stats) / -_per_channel(x_shape)
    return (through_std + through_factor + through_mean) * _along(scale, x_shape)


@op(
    upstream=lambda g, x, weight, mean, var, eps: batch_norm_input_grad(
        g, x, weight, mean, var, eps
    ),
    x=_second_derivative,
    weight=lambda g, upstream, x, mean, var, eps: channel_sum(
        g * batch_norm_input_grad(upstream, x, None, mean, var, eps)
    ),
    notation="({upstream} − mean({upstream}) − x̂ ⊙ mean({upstream} ⊙ x̂)) × {weight} / σ",
)
def batch_norm_input_grad(
    upstream: Array, x: Array, weight: Array | None, mean: Array, var: Array, eps: float
) -> Array:
    """weight / sqrt(var + eps) * (upstream - mean(upstream) - x̂ * mean(upstream * x̂))."""
    return kernels.batch_norm_input_grad(upstream, x, weight, mean, var, float(eps))


@op(
    x=lambda g, x, mean, var, eps, out, x_shape: batch_norm(
        x, g * out**2 / -_per_channel(x_shape), None, mean, var, eps
    )
)
def inverse_std(x: Array, mean: Array, var: Array, eps: float) -> Array:
    """Each channel's 1 / sqrt(var + eps), as a function of the x that `var` was taken from."""
    return kernels.channel_scale(None, var, float(eps))


def _along(values: Any, shape: Shape) -> Any:
    """Copy each channel's value to all of the channel's elements."""
    return spread(values, shape, other_axes(shape))


def _per_channel(shape: Shape) -> int:
    return count(shape, other_axes(shape))
