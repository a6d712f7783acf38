"""Comparisons and logic. The results are bools, which have no gradient."""

import math

from tinygrad_cnn.errors import within
from tinygrad_cnn.ops import discrete
from tinygrad_cnn.tensors.arguments import Value, checked_tensor
from tinygrad_cnn.tensors.methods.making import Making
from tinygrad_cnn.tensors.state import TensorT


class Comparison(Making[TensorT]):
    """Element by element, with broadcasting."""

    def eq(self, other: Value) -> TensorT:
        """x == other."""
        return discrete.eq(*self._promoted(other))

    def ne(self, other: Value) -> TensorT:
        """x != other."""
        return discrete.ne(*self._promoted(other))

    def lt(self, other: Value) -> TensorT:
        """x < other."""
        return discrete.lt(*self._promoted(other))

    def le(self, other: Value) -> TensorT:
        """x <= other."""
        return discrete.le(*self._promoted(other))

    def gt(self, other: Value) -> TensorT:
        """x > other."""
        return discrete.lt(*self._promoted(other)[::-1])

    def ge(self, other: Value) -> TensorT:
        """x >= other."""
        return discrete.le(*self._promoted(other)[::-1])

    def bitwise_and(self, other: Value) -> TensorT:
        """x & other, for bools and integers."""
        return discrete.bitwise_and(*self._promoted(other))

    def bitwise_or(self, other: Value) -> TensorT:
        """x | other, for bools and integers."""
        return discrete.bitwise_or(*self._promoted(other))

    def bitwise_xor(self, other: Value) -> TensorT:
        """x ^ other, for bools and integers."""
        return discrete.bitwise_xor(*self._promoted(other))

    def bitwise_not(self) -> TensorT:
        """~x, for bools and integers."""
        return discrete.bitwise_not(self)

    __invert__ = bitwise_not

    def logical_and(self, other: TensorT) -> TensorT:
        """Where both are non-zero."""
        return self.bool() & checked_tensor("logical_and", other).bool()

    def logical_or(self, other: TensorT) -> TensorT:
        """Where either is non-zero."""
        return self.bool() | checked_tensor("logical_or", other).bool()

    def logical_xor(self, other: TensorT) -> TensorT:
        """Where exactly one is non-zero."""
        return self.bool() ^ checked_tensor("logical_xor", other).bool()

    def logical_not(self) -> TensorT:
        """Where x is zero."""
        return ~self.bool()

    def isnan(self) -> TensorT:
        """Where x is NaN."""
        return self.ne(self)

    def isinf(self) -> TensorT:
        """Where x is +inf or −inf."""
        return self.eq(math.inf) | self.eq(-math.inf)

    def isfinite(self) -> TensorT:
        """Where x is neither infinite nor NaN."""
        return discrete.isfinite(self)

    def isclose(
        self, other: TensorT, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
    ) -> TensorT:
        """Where |x − other| ≤ atol + rtol × |other|."""
        within("each of isclose's tolerances", min(rtol, atol), 0)
        a, b = self.detach().double(), checked_tensor("isclose", other).detach().double()
        gap = (a - b).abs()
        close = (a == b) | (gap.isfinite() & (gap <= atol + rtol * b.abs()))
        return close | (a.isnan() & b.isnan()) if equal_nan else close

    def allclose(
        self, other: TensorT, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
    ) -> bool:
        """Whether `isclose` holds everywhere."""
        return bool(self.isclose(other, rtol, atol, equal_nan).all())

    def equal(self, other: TensorT) -> bool:
        """Whether the shapes and all the elements are the same."""
        return self.shape == checked_tensor("equal", other).shape and bool(self.eq(other).all())
