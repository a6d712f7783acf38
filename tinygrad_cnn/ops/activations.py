"""Activations, each with its slope: the local derivative that multiplies `g`.

A slope is an op too, and its rule is the second derivative.
"""

import math
from typing import Any

from tinygrad_cnn.engine import op
from tinygrad_cnn.kernels import activations as kernels
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.ops.pointwise import abs, exp, flat, gate, mul, sigmoid, where


@op(x=lambda g, x, leak: mul(g, leaky_relu_slope(x, leak)))
def leaky_relu(x: Array, leak: float) -> Array:
    """x above zero, and leak · x below."""
    return kernels.leaky_relu(x, leak)


@op(x=lambda g: flat(g), notation="(1 if {x} > 0 else {leak})")
def leaky_relu_slope(x: Array, leak: float) -> Array:
    """1 above zero, and `leak` below."""
    return kernels.leaky_relu_slope(x, leak)


@op(x=lambda g, x, low, high: gate(g, hardtanh_slope(x, low, high)))
def hardtanh(x: Array, low: float, high: float) -> Array:
    """x held between low and high. Unlike `clamp`, it passes no gradient at the two corners."""
    return kernels.hardtanh(x, low, high)


@op(x=lambda g: flat(g), notation="hardtanh′({x})")
def hardtanh_slope(x: Array, low: float, high: float) -> Array:
    """1 between low and high, and 0 outside."""
    return kernels.hardtanh_slope(x, low, high)


@op(x=lambda g, x: where(abs(x) < 3, g / 6, 0))
def hardsigmoid(x: Array) -> Array:
    """clamp(x + 3, 0, 6) / 6."""
    return kernels.hardtanh(x + 3, 0.0, 6.0) / 6


@op(x=lambda g, x: mul(g, hardswish_slope(x)))
def hardswish(x: Array) -> Array:
    """x · clamp(x + 3, 0, 6) / 6."""
    return kernels.hardswish(x)


@op(x=lambda g, x: g / 3 * hardtanh_slope(x, -3.0, 3.0), notation="hardswish′({x})")
def hardswish_slope(x: Array) -> Array:
    """0 up to −3, 1 from 3 on, and x / 3 + ½ between."""
    return kernels.hardswish_slope(x)


@op(x=lambda g, x, alpha: mul(g, elu_slope(x, alpha)))
def elu(x: Array, alpha: float) -> Array:
    """x above zero, and alpha · (eˣ − 1) below."""
    return kernels.elu(x, alpha)


@op(x=lambda g, x, out: where(x > 0, 0, g * out), notation="elu′({x})")
def elu_slope(x: Array, alpha: float) -> Array:
    """1 above zero, and alpha · eˣ below."""
    return kernels.elu_slope(x, alpha)


@op(x=lambda g, x: mul(g, silu_slope(x)))
def silu(x: Array) -> Array:
    """x · σ(x)."""
    return kernels.silu(x)


def _silu_curvature(g: Any, x: Any) -> Any:
    share = sigmoid(x)
    return g * share * (1 - share) * (2 + x * (1 - 2 * share))


@op(x=_silu_curvature, notation="silu′({x})")
def silu_slope(x: Array) -> Array:
    """σ(x) · (1 + x · (1 − σ(x)))."""
    return kernels.silu_slope(x)


@op(x=lambda g, x: mul(g, gelu_slope(x)))
def gelu(x: Array) -> Array:
    """x · Φ(x), where Φ is the standard normal distribution function."""
    return kernels.gelu(x)


@op(
    x=lambda g, x: g * (2 - x**2) * exp(-(x**2) / 2) / math.sqrt(2 * math.pi), notation="gelu′({x})"
)
def gelu_slope(x: Array) -> Array:
    """Φ(x) + x · φ(x), where φ is the standard normal density."""
    return kernels.gelu_slope(x)


@op(x=lambda g, x: mul(g, sigmoid(x)))
def softplus(x: Array) -> Array:
    """log(1 + eˣ)."""
    return kernels.softplus(x)
