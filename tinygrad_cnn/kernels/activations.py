"""Activation functions, and the gradient `g` times their slopes, element by element.

The fused forms compile these very formulas, so each is a function of arrays and of plain numbers
that uses only operators and the functions in `fused/simd/lanes.py`.
"""

import math

import numpy as np

from tinygrad_cnn.kernels import special
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.dispatch import kernel


@kernel
def sigmoid(x: Array) -> Array:
    """σ(x) = 1 / (1 + e⁻ˣ)."""
    return 1 / (1 + np.exp(-x))


@kernel
def softplus(x: Array) -> Array:
    """log(1 + eˣ), arranged so that nothing overflows."""
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


@kernel
def leaky_relu(x: Array, leak: float) -> Array:
    """x above zero, and leak · x below."""
    return np.maximum(x, 0) + leak * np.minimum(x, 0)


@kernel
def leaky_relu_grad(g: Array, x: Array, leak: float) -> Array:
    """g above zero, and leak · g below."""
    return np.where(x > 0, g, leak * g)


@kernel
def hardtanh(x: Array, low: float, high: float) -> Array:
    """x held between low and high."""
    return np.clip(x, low, high)


@kernel
def hardtanh_grad(g: Array, x: Array, low: float, high: float) -> Array:
    """g between low and high, and 0 outside."""
    return np.where((x <= low) | (x >= high), 0, g)


@kernel
def hardswish(x: Array) -> Array:
    """x · clamp(x + 3, 0, 6) / 6."""
    return x * np.clip(x + 3, 0, 6) / 6


@kernel
def hardswish_grad(g: Array, x: Array) -> Array:
    """g times 0 up to −3, 1 from 3 on, and x / 3 + ½ between."""
    return g * np.where(x <= -3, 0, np.where(x >= 3, 1, x / 3 + 0.5))


@kernel
def elu(x: Array, alpha: float) -> Array:
    """x above zero, and alpha · (eˣ − 1) below."""
    return np.maximum(x, 0) + alpha * np.expm1(np.minimum(x, 0))


@kernel
def elu_grad(g: Array, x: Array, alpha: float) -> Array:
    """g above zero, and g · alpha · eˣ below."""
    return g * np.where(x > 0, 1, alpha * np.exp(x))


@kernel
def silu(x: Array) -> Array:
    """x · σ(x)."""
    return x / (1 + np.exp(-x))


@kernel
def silu_grad(g: Array, x: Array) -> Array:
    """g · σ(x) · (1 + x · (1 − σ(x)))."""
    share = 1 / (1 + np.exp(-x))
    return g * (share * (1 + x * (1 - share)))


@kernel
def gelu(x: Array) -> Array:
    """x · Φ(x), where Φ is the standard normal distribution function."""
    return 0.5 * x * (1 + special.erf(x * math.sqrt(0.5)))


@kernel
def gelu_grad(g: Array, x: Array) -> Array:
    """g · (Φ(x) + x · φ(x)), where φ is the standard normal density."""
    z = x * math.sqrt(0.5)
    density = np.exp(-z * z) * (1 / math.sqrt(2 * math.pi))
    return g * (0.5 * (1 + special.erf(z)) + x * density)


@kernel
def huber(x: Array, delta: float) -> Array:
    """x² / 2 up to ±delta, and a straight line of that slope beyond."""
    inner = np.clip(x, -delta, delta)
    return inner * (x - 0.5 * inner)
