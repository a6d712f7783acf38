"""NumPy's element-by-element functions under their own names, for one SIMD vector.

With this module in place of `np`, a formula written for arrays compiles for vectors. The results
are good to a few float32 roundings, and NaN stays NaN.
"""

import hashlib
import math
import operator
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numba
from numba.extending import overload

from tinygrad_cnn.kernels.fused.adapter import OPTIONS
from tinygrad_cnn.kernels.fused.runtime.compiler import inlined
from tinygrad_cnn.kernels.fused.simd.emitter import Argument, Emitter, instruction
from tinygrad_cnn.kernels.fused.simd.target import FLOATS, INT, INTEGERS, LANES, Vector
from tinygrad_cnn.kernels.fused.simd.vectors import fma, select, splat

where = select

_ROUNDER = 1.5 * 2**23  # adding it pushes the fraction out of a float32
_LN2_HIGH = 355 / 512  # so few bits that a multiple of it is exact
_LN2_LOW = math.log(2) - _LN2_HIGH
# Polynomial coefficients, highest power first.
_EXPM1_OVER_X = tuple(1 / math.factorial(n) for n in range(7, 0, -1))
_ATANH_OVER_X = tuple(1 / n for n in range(15, 0, -2))
_ERFC = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)


def vectorised(definition: Callable[..., Any]) -> Any:
    """Compile a formula with this module in place of the ones that it was written against."""
    names = {"np": sys.modules[__name__], "special": sys.modules[__name__], "assign": assign}
    formula = FunctionType(definition.__code__, definition.__globals__ | names)
    return numba.njit(**OPTIONS, forceinline=True)(formula)


def name_of(formula: Callable[..., Any], *more: Any) -> str:
    """A name for a loop round `formula`. The disk cache goes by it, so an edit must change it."""
    code = formula.__code__
    digest = hashlib.sha256(repr((code.co_code, code.co_consts, code.co_names, more)).encode())
    return f"{formula.__name__.strip('<>')}_{digest.hexdigest()[:16]}"


@inlined
def assign(target: Any, values: Any) -> Any:
    """Stand in for a write to `target`: the caller stores what this returns."""
    return values


@overload(operator.neg)
def _negative(x: Any) -> Any:
    def negated(x: Any) -> Any:
        return -1 * x

    return negated if x == Vector else None


@overload(operator.pow)
def _power(x: Any, n: Any) -> Any:
    def squared(x: Any, n: Any) -> Any:
        return x * x

    return squared if x == Vector and getattr(n, "literal_value", None) == 2 else None


@inlined
def maximum(x: Any, floor: Any) -> Any:
    """The larger of the two. NaN in x stays."""
    return select(x < floor, floor, x)


@inlined
def minimum(x: Any, ceiling: Any) -> Any:
    """The smaller of the two. NaN in x stays."""
    return select(x > ceiling, ceiling, x)


@inlined
def clip(x: Any, low: Any, high: Any) -> Any:
    """x, held between `low` and `high`."""
    return minimum(maximum(x, low), high)


@inlined
def abs(x: Any) -> Any:
    """|x|."""
    return select(x < 0, -x, x)


@instruction(Vector)
def sqrt(emit: Emitter, x: Argument) -> Any:
    """√x."""
    return emit.call(f"llvm.sqrt.v{LANES}f32", FLOATS, x.value)


@instruction(Vector)
def _power_of_two(emit: Emitter, rounded: Argument) -> Any:
    """2ⁿ, from n + _ROUNDER: its low bits hold n, which moves into the exponent's field."""
    builder = emit.builder
    biased = builder.add(builder.bitcast(rounded.value, INTEGERS), emit.splat(INT(127)))
    return builder.bitcast(builder.shl(biased, emit.splat(INT(23))), FLOATS)


@inlined
def _polynomial(x: Any, coefficients: tuple[float, ...]) -> Any:
    total = splat(0)
    for coefficient in coefficients:
        total = fma(total, x, coefficient)
    return total


@inlined
def exp(x: Any) -> Any:
    """eˣ = 2ⁿ · eʳ for a small r. 2ⁿ comes in two halves, to reach the very ends of float32."""
    held = select(x < -104, 0, minimum(x, 89))  # An underflow is slow, and masks are full of -inf.
    rounded = fma(held, 1 / math.log(2), _ROUNDER)
    n = rounded - _ROUNDER
    r = held - n * _LN2_HIGH - n * _LN2_LOW
    half = fma(n, 0.5, _ROUNDER)
    power = fma(r, _polynomial(r, _EXPM1_OVER_X), 1) * _power_of_two(half)
    return select(x < -104, 0, power * _power_of_two(rounded - half + _ROUNDER))


@inlined
def expm1(x: Any) -> Any:
    """eˣ - 1, accurate near 0 too."""
    return select(abs(x) < 0.35, x * _polynomial(x, _EXPM1_OVER_X), exp(x) - 1)


@inlined
def log1p(x: Any) -> Any:
    """log(1 + x) = 2 · atanh(x / (2 + x)). Only for x from 0 to 1."""
    twice = x / fma(x, 0.5, 1)
    return twice * _polynomial(0.25 * twice * twice, _ATANH_OVER_X)


@inlined
def erf(x: Any) -> Any:
    """Formula 7.1.26 of Abramowitz and Stegun, within 1.5e-7."""
    t = 1 / fma(abs(x), 0.3275911, 1)
    size = 1 - t * _polynomial(t, _ERFC) * exp(-x * x)
    return select(x < 0, -size, size)
