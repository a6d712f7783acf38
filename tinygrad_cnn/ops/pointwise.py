"""Ops that treat each element alone. The local derivative is a plain factor of `g`."""

import math
from typing import Any

import numpy as np

from tinygrad_cnn.engine import op
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels import activations, elementwise, special
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.elementwise import LARGE  # from here on, a kernel may use several cores
from tinygrad_cnn.ops.reuse import may_reuse_g, plain_arithmetic


@op(a=lambda g: g, b=lambda g: g, notation="{a} + {b}")
def add(a: Array, b: Array) -> Array:
    return a + b if getattr(a, "size", 1) < LARGE else elementwise.add(a, b)


@op(a=lambda g: g, b=lambda g: -g, notation="{a} − {b}")
def sub(a: Array, b: Array) -> Array:
    return a - b


@plain_arithmetic
@op(a=lambda g, b: g * b, b=lambda g, a: g * a, notation="{a} × {b}")
def mul(a: Array, b: Array) -> Array:
    return a * b if getattr(a, "size", 1) < LARGE else elementwise.multiply(a, b)


@op(a=lambda g, b: g / b, b=lambda g, a, b: -g * (a / b / b), notation="{a} / {b}")
def div(a: Array, b: Array) -> Array:
    return a / b


@op(a=lambda g: g, b=lambda g, a, b: -g * floor_divide(a, b), notation="{a} mod {b}")
def remainder(a: Array, b: Array) -> Array:
    return a % _divisor(a, b)


@op(a=lambda g: g, b=lambda g, a, b: -g * trunc_divide(a, b))
def fmod(a: Array, b: Array) -> Array:
    return np.fmod(a, _divisor(a, b))


@op(a=lambda g: flat(g), b=lambda g: flat(g))
def floor_divide(a: Array, b: Array) -> Array:
    return a // _divisor(a, b)


@op(a=lambda g: flat(g), b=lambda g: flat(g))
def trunc_divide(a: Array, b: Array) -> Array:
    if np.result_type(a, b).kind == "f":
        return np.trunc(a / b)
    return (a - np.fmod(a, b)) // _divisor(a, b)


def _divisor(a: Array, b: Array) -> Array:
    if np.result_type(a, b).kind != "f" and np.any(b == 0):
        raise InputError("ZeroDivisionError: an integer tensor was divided by zero")
    return b


@op(x=lambda g: -g, notation="−{x}")
def neg(x: Array) -> Array:
    return -x


@op(x=lambda g: g)
def clone(x: Array) -> Array:
    return x.copy(order="K")


@op(x=lambda g, x, n: g * (n * x ** (n - 1)) if n else flat(g), notation="{x} ^ {n}")
def power(x: Array, n: float) -> Array:
    """`x` to a fixed exponent."""
    return x**n


@op(
    a=lambda g, a, b: g * unless(b * a ** (b - 1), b == 0),
    b=lambda g, a, b, out: g * unless(out * log(a), (a == 0) & (b >= 0)),
    notation="{a} ^ {b}",
)
def pow(a: Array, b: Array) -> Array:
    return a**b


@op(x=lambda g, out: g / (2 * out), notation="√{x}")
def sqrt(x: Array) -> Array:
    return np.sqrt(x)


@op(x=lambda g, out: g * (-0.5 * out**3), notation="1 / √{x}")
def rsqrt(x: Array) -> Array:
    return 1 / np.sqrt(x)


@op(x=lambda g, n, out: unless(g / (n * out ** (n - 1)), out == 0), notation="{x}^(1/{n})")
def root(x: Array, n: float) -> Array:
    """The last step of a norm or a standard deviation, which have gradient 0 where they are 0."""
    return x ** (1 / n)


@op(x=lambda g, out: g * out)
def exp(x: Array) -> Array:
    return np.exp(x)


@op(x=lambda g, out: g * (out + 1))
def expm1(x: Array) -> Array:
    return np.expm1(x)


@op(x=lambda g, x: g / x)
def log(x: Array) -> Array:
    return np.log(x)


@op(x=lambda g, x: g / (x * math.log(2)))
def log2(x: Array) -> Array:
    return np.log2(x)


@op(x=lambda g, x: g / (x * math.log(10)))
def log10(x: Array) -> Array:
    return np.log10(x)


@op(x=lambda g, x: g / (1 + x))
def log1p(x: Array) -> Array:
    return np.log1p(x)


@op(x=lambda g, x: g * cos(x))
def sin(x: Array) -> Array:
    return np.sin(x)


@op(x=lambda g, x: -g * sin(x))
def cos(x: Array) -> Array:
    return np.cos(x)


@op(x=lambda g, out: g * (1 + out**2))
def tan(x: Array) -> Array:
    return np.tan(x)


@op(x=lambda g, x: g / sqrt(1 - x**2))
def asin(x: Array) -> Array:
    return np.arcsin(x)


@op(x=lambda g, x: -g / sqrt(1 - x**2))
def acos(x: Array) -> Array:
    return np.arccos(x)


@op(
    y=lambda g, y, x: g * unless(x / (x**2 + y**2), (x == 0) & (y == 0)),
    x=lambda g, y, x: -g * unless(y / (x**2 + y**2), (x == 0) & (y == 0)),
)
def atan2(y: Array, x: Array) -> Array:
    return np.arctan2(y, x)


@op(x=lambda g, x: g / (1 + x**2))
def atan(x: Array) -> Array:
    return np.arctan(x)


@op(x=lambda g, x: g * cosh(x))
def sinh(x: Array) -> Array:
    return np.sinh(x)


@op(x=lambda g, x: g * sinh(x))
def cosh(x: Array) -> Array:
    return np.cosh(x)


@plain_arithmetic
@op(x=lambda g, out: g * (1 - out**2))
def tanh(x: Array) -> Array:
    return np.tanh(x)


@plain_arithmetic
@op(x=lambda g, out: g * (out * (1 - out)), notation="σ({x})")
def sigmoid(x: Array) -> Array:
    return activations.sigmoid(x)


@op(x=lambda g, x: g * (2 / math.sqrt(math.pi) * exp(-(x**2))))
def erf(x: Array) -> Array:
    return special.erf(x)


@may_reuse_g
@op(x=lambda g, out: gate(g, out))
def relu(x: Array) -> Array:
    return elementwise.relu(x)


@op(x=lambda g, by: gate(g, by), notation="{x} × [{by} > 0]")
def gate(x: Array, by: Array) -> Array:
    """`x` where the ReLU that put out `by` was open, and 0 elsewhere."""
    return elementwise.relu_grad(x, by)


@op(x=lambda g, x: g * sign(x), notation="|{x}|")
def abs(x: Array) -> Array:
    return np.abs(x)


@op(
    a=lambda g, condition: where(condition, g, 0),
    b=lambda g, condition: where(condition, 0, g),
    notation="{a} if {condition} else {b}",
)
def where(condition: Array, a: Array, b: Array) -> Array:
    return elementwise.where(condition, a, b)


@op(x=lambda g, singular: unless(g, singular), notation="{x}")
def unless(x: Array, singular: Array) -> Array:
    """`x`, but 0 at the points where its formula breaks down. Formulas leave the guard out."""
    return np.where(singular, 0, x)


def _share(g: Any, mine: Any, other: Any) -> Any:
    """The gradient for `mine` in `maximum(mine, other)`. A tie is split."""
    return where(mine < other, 0, where(mine == other, g / 2, g))


@op(a=lambda g, a, b: _share(g, a, b), b=lambda g, a, b: _share(g, b, a))
def maximum(a: Array, b: Array) -> Array:
    return np.maximum(a, b)


@op(a=lambda g, a, b: _share(g, b, a), b=lambda g, a, b: _share(g, a, b))
def minimum(a: Array, b: Array) -> Array:
    return np.minimum(a, b)


@op(
    x=lambda g, x, low, high: where((x >= low) & (x <= high), g, 0),
    notation="clamp({x}, {low}, {high})",
)
def clamp(x: Array, low: float, high: float) -> Array:
    return x.clip(low, high)


@op(
    x=clamp.rules["x"].formula,
    low=lambda g, x, low, high: where((x < low) & (high is math.inf or low < high), g, 0),
    high=lambda g, x, low, high: where((x > high) | (high < low), g, 0),
    notation=clamp.notation,
)
def clamp_between(x: Array, low: Array, high: Array) -> Array:
    """`clamp`, for limits that are tensors and may need a gradient."""
    return x.clip(low, high)


@op(x=lambda g: flat(g), notation="0")
def flat(x: Array) -> Array:
    """Zeros: the gradient of a function that is flat between its steps."""
    return np.zeros_like(x)


@op(x=lambda g: flat(g))
def sign(x: Array) -> Array:
    return ((x > 0).view(np.int8) - (x < 0).view(np.int8)).astype(x.dtype)  # 0 for NaN


@op(x=lambda g: flat(g))
def floor(x: Array) -> Array:
    return np.floor(x)


@op(x=lambda g: flat(g))
def ceil(x: Array) -> Array:
    return np.ceil(x)


@op(x=lambda g: flat(g))
def trunc(x: Array) -> Array:
    return np.trunc(x)


@op(x=lambda g: flat(g))
def round(x: Array, decimals: int) -> Array:
    return np.round(x, decimals) if x.dtype.kind == "f" else x.copy()
