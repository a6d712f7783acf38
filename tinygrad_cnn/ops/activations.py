"""Activations. The rule of each multiplies `g` by its slope, the local derivative.

That product is an op too, so that it takes one pass. Its own rules are the second derivative.
"""

import math
from typing import Any

from tinygrad_cnn.engine import op
from tinygrad_cnn.kernels import activations as kernels
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.ops.pointwise import abs, exp, flat, mul, sigmoid, where
from tinygrad_cnn.ops.reuse import may_reuse_g


@may_reuse_g
@op(x=lambda g, x, leak: leaky_relu_grad(g, x, leak))
def leaky_relu(x: Array, leak: float) -> Array:
    """x above zero, and leak · x below."""
    return kernels.leaky_relu(x, leak)


@op(
    upstream=lambda g, x, leak: leaky_relu_grad(g, x, leak),
    x=lambda g: flat(g),
    notation="{upstream} × (1 if {x} > 0 else {leak})",
)
def leaky_relu_grad(upstream: Array, x: Array, leak: float) -> Array:
    """The slope is 1 above zero, and `leak` below."""
    return kernels.leaky_relu_grad(upstream, x, leak)


@may_reuse_g
@op(x=lambda g, x, low, high: hardtanh_grad(g, x, low, high))
def hardtanh(x: Array, low: float, high: float) -> Array:
    """x held between low and high. Unlike `clamp`, it passes no gradient at the two corners."""
    return kernels.hardtanh(x, low, high)


@op(
    upstream=lambda g, x, low, high: hardtanh_grad(g, x, low, high),
    x=lambda g: flat(g),
    notation="{upstream} × [{low} < {x} < {high}]",
)
def hardtanh_grad(upstream: Array, x: Array, low: float, high: float) -> Array:
    """The slope is 1 between low and high, and 0 outside."""
    return kernels.hardtanh_grad(upstream, x, low, high)


@op(x=lambda g, x: where(abs(x) < 3, g / 6, 0))
def hardsigmoid(x: Array) -> Array:
    """clamp(x + 3, 0, 6) / 6."""
    return kernels.hardtanh(x + 3, 0.0, 6.0) / 6


@may_reuse_g
@op(x=lambda g, x: hardswish_grad(g, x))
def hardswish(x: Array) -> Array:
    """x · clamp(x + 3, 0, 6) / 6."""
    return kernels.hardswish(x)


@op(
    upstream=lambda g, x: hardswish_grad(g, x),
    x=lambda g, upstream, x: hardtanh_grad(g * upstream / 3, x, -3.0, 3.0),
    notation="{upstream} × hardswish′({x})",
)
def hardswish_grad(upstream: Array, x: Array) -> Array:
    """The slope is 0 up to −3, 1 from 3 on, and x / 3 + ½ between."""
    return kernels.hardswish_grad(upstream, x)


@may_reuse_g
@op(x=lambda g, x, alpha: elu_grad(g, x, alpha))
def elu(x: Array, alpha: float) -> Array:
    """x above zero, and alpha · (eˣ − 1) below."""
    return kernels.elu(x, alpha)


@op(
    upstream=lambda g, x, alpha: elu_grad(g, x, alpha),
    x=lambda g, x, out: where(x > 0, 0, g * out),
    notation="{upstream} × elu′({x})",
)
def elu_grad(upstream: Array, x: Array, alpha: float) -> Array:
    """The slope is 1 above zero, and alpha · eˣ below."""
    return kernels.elu_grad(upstream, x, alpha)


@may_reuse_g
@op(x=lambda g, x: silu_grad(g, x))
def silu(x: Array) -> Array:
    """x · σ(x)."""
    return kernels.silu(x)


def _silu_curvature(g: Any, upstream: Any, x: Any) -> Any:
    share = sigmoid(x)
    return g * upstream * share * (1 - share) * (2 + x * (1 - 2 * share))


@op(upstream=lambda g, x: silu_grad(g, x), x=_silu_curvature, notation="{upstream} × silu′({x})")
def silu_grad(upstream: Array, x: Array) -> Array:
    """The slope is σ(x) · (1 + x · (1 − σ(x)))."""
    return kernels.silu_grad(upstream, x)


@may_reuse_g
@op(x=lambda g, x: gelu_grad(g, x))
def gelu(x: Array) -> Array:
    """x · Φ(x), where Φ is the standard normal distribution function."""
    return kernels.gelu(x)


def _gelu_curvature(g: Any, upstream: Any, x: Any) -> Any:
    return g * upstream * (2 - x**2) * exp(-(x**2) / 2) / math.sqrt(2 * math.pi)


@op(upstream=lambda g, x: gelu_grad(g, x), x=_gelu_curvature, notation="{upstream} × gelu′({x})")
def gelu_grad(upstream: Array, x: Array) -> Array:
    """The slope is Φ(x) + x · φ(x), where φ is the standard normal density."""
    return kernels.gelu_grad(upstream, x)


@op(x=lambda g, x: mul(g, sigmoid(x)))
def softplus(x: Array) -> Array:
    """log(1 + eˣ)."""
    return kernels.softplus(x)
