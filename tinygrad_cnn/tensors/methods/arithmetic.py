"""Arithmetic on two or three tensors, element by element, with broadcasting."""

import math
from typing import Any

import numpy as np

from tinygrad_cnn.errors import InputError, one_of
from tinygrad_cnn.ops import pointwise
from tinygrad_cnn.tensors import dtypes
from tinygrad_cnn.tensors.aliasing.editing import deliver
from tinygrad_cnn.tensors.arguments import Value, as_mask, result_type
from tinygrad_cnn.tensors.methods.elementwise import Elementwise
from tinygrad_cnn.tensors.precision import in_float32
from tinygrad_cnn.tensors.state import State, TensorT


class Arithmetic(Elementwise[TensorT]):
    """The other operand may be a tensor, a number or an ndarray."""

    def add(self, other: Value, *, alpha: float = 1, out: TensorT | None = None) -> TensorT:
        """x + alpha × other."""
        return deliver(pointwise.add(*self._terms(other, alpha)), out)

    def sub(self, other: Value, *, alpha: float = 1, out: TensorT | None = None) -> TensorT:
        """x − alpha × other."""
        return deliver(pointwise.sub(*self._terms(other, alpha)), out)

    def _terms(self, other: Value, alpha: float) -> tuple[Any, Any]:
        a, b = self._promoted(other)
        return (a, b) if alpha == 1 else a._promoted(b * self._operand(alpha))

    def mul(self, other: Value, *, out: TensorT | None = None) -> TensorT:
        """x × other."""
        return deliver(pointwise.mul(*self._promoted(other)), out)

    def div(
        self, other: Value, *, rounding_mode: str | None = None, out: TensorT | None = None
    ) -> TensorT:
        """x / other, or with `rounding_mode` "floor" or "trunc" a whole-numbered quotient."""
        if rounding_mode is None:
            return deliver(pointwise.div(*self._promoted(other, floating=True)), out)
        floor = one_of("rounding_mode", rounding_mode, ("floor", "trunc")) == "floor"
        divide = pointwise.floor_divide if floor else pointwise.trunc_divide
        return deliver(divide(*self._promoted(other)), out)

    true_divide = div

    def floor_divide(self, other: Value) -> TensorT:
        """x / other, rounded down."""
        return self.div(other, rounding_mode="floor")

    def remainder(self, other: Value) -> TensorT:
        """x − other × floor(x / other), which has the sign of `other`."""
        return pointwise.remainder(*self._promoted(other))

    def fmod(self, other: Value) -> TensorT:
        """x − other × trunc(x / other), which has the sign of x."""
        return pointwise.fmod(*self._promoted(other))

    def atan2(self, other: TensorT) -> TensorT:
        """The angle of the point (other, x) from the first axis, between −π and π."""
        return pointwise.atan2(*self._promoted(self._tensor("atan2", other), floating=True))

    def pow(self, exponent: Value) -> TensorT:
        """x to the power `exponent`."""
        base, n = self._promoted(exponent)
        if isinstance(n, State):
            return pointwise.pow(base, n)
        if n < 0 and not base.is_floating_point():
            raise InputError(f"integers cannot be raised to the power {n}; call .float()")
        return base.rsqrt() if n == -0.5 else pointwise.power(base, n)

    def square(self) -> TensorT:
        """x²."""
        return self.pow(2)

    @in_float32
    def addcmul(self, tensor1: TensorT, tensor2: TensorT, *, value: float = 1) -> TensorT:
        """x + value × tensor1 × tensor2."""
        return self.add(tensor1 * tensor2, alpha=value)

    @in_float32
    def addcdiv(self, tensor1: TensorT, tensor2: TensorT, *, value: float = 1) -> TensorT:
        """x + value × tensor1 / tensor2."""
        return self.add(tensor1 / tensor2, alpha=value)

    @in_float32
    def lerp(self, end: TensorT, weight: Value) -> TensorT:
        """x + weight × (end − x): the point that share of the way from x to `end`."""
        return self.add((end - self) * weight)

    def maximum(self, other: TensorT) -> TensorT:
        """The larger of the two. Equal elements share the gradient."""
        return pointwise.maximum(*self._promoted(self._tensor("maximum", other)))

    def minimum(self, other: TensorT) -> TensorT:
        """The smaller of the two. Equal elements share the gradient."""
        return pointwise.minimum(*self._promoted(self._tensor("minimum", other)))

    def where(self, condition: TensorT, other: Value) -> TensorT:
        """x where `condition` holds, and `other` elsewhere."""
        return pointwise.where(as_mask(condition), *self._choices(other))

    def _choices(self, other: Value) -> tuple[Any, Any]:
        a, b = self._promoted(other)
        if type(b) is int:
            dtypes.require_room(b, a.array.dtype)
        return a, b

    def masked_fill(self, mask: TensorT, value: Value) -> TensorT:
        """x, with `value` where `mask` is true."""
        fill = self._operand(value)
        if getattr(fill, "ndim", 0):
            raise InputError(f"masked_fill takes one value but got shape {fill.shape}; see where")
        own = self.array.dtype
        fill = fill._as(self.dtype) if isinstance(fill, Arithmetic) else own.type(fill).item()
        return pointwise.where(as_mask(mask), fill, self)

    def clamp(self, min: Value | None = None, max: Value | None = None) -> TensorT:
        """Limit to [min, max]. An element that equals a limit keeps its gradient."""
        limits = [self._operand(limit) for limit in (min, max) if limit is not None]
        if not limits:
            raise InputError("clamp needs at least one of min and max")
        x = self._as(result_type(self, *limits))
        bounds = [b._as(x.dtype) if hasattr(b, "array") else x._choices(b)[1] for b in limits]
        far = math.inf if x.is_floating_point() else None
        low, high = far and -far if min is None else bounds[0], far if max is None else bounds[-1]
        by_tensors = any(isinstance(bound, State) for bound in bounds)
        return (pointwise.clamp_between if by_tensors else pointwise.clamp)(x, low, high)

    clip = clamp

    def nan_to_num(
        self, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None
    ) -> TensorT:
        """Replace NaN by `nan`, and infinities by the given or else the largest finite numbers."""
        if not self.is_floating_point():
            return self.clone()
        largest = float(np.finfo(self.array.dtype).max)
        x = self.masked_fill(self.eq(math.inf), largest if posinf is None else posinf)
        x = x.masked_fill(self.eq(-math.inf), -largest if neginf is None else neginf)
        return x.masked_fill(self.isnan(), nan or 0.0)
