"""Functions of one tensor, element by element. Their gradients are in `ops/pointwise.py`."""

from tinygrad_cnn.ops import pointwise
from tinygrad_cnn.tensors.methods.comparison import Comparison
from tinygrad_cnn.tensors.state import TensorT


class Elementwise(Comparison[TensorT]):
    """The result has the shape of x. Where it needs fractions, integers become float32."""

    def neg(self) -> TensorT:
        """−x."""
        return pointwise.neg(self)

    def abs(self) -> TensorT:
        """|x|. Its gradient at 0 is 0."""
        return pointwise.abs(self)

    __neg__, __abs__ = neg, abs

    def sign(self) -> TensorT:
        """−1, 0 or 1."""
        return pointwise.sign(self)

    def relu(self) -> TensorT:
        """max(x, 0). Its gradient at 0 is 0."""
        return pointwise.relu(self)

    def floor(self) -> TensorT:
        """Round down."""
        return pointwise.floor(self)

    def ceil(self) -> TensorT:
        """Round up."""
        return pointwise.ceil(self)

    def trunc(self) -> TensorT:
        """Round towards 0."""
        return pointwise.trunc(self)

    def round(self, *, decimals: int = 0) -> TensorT:
        """Round to the nearest, and a half to the even neighbour."""
        return pointwise.round(self, decimals)

    def reciprocal(self) -> TensorT:
        """1 / x."""
        return pointwise.div(1, self._floating())

    def sqrt(self) -> TensorT:
        """√x."""
        return pointwise.sqrt(self._floating())

    def rsqrt(self) -> TensorT:
        """1 / √x."""
        return pointwise.rsqrt(self._floating())

    def exp(self) -> TensorT:
        """eˣ."""
        return pointwise.exp(self._floating())

    def expm1(self) -> TensorT:
        """eˣ − 1, accurate near 0."""
        return pointwise.expm1(self._floating())

    def log(self) -> TensorT:
        """The natural logarithm."""
        return pointwise.log(self._floating())

    def log2(self) -> TensorT:
        """The logarithm to base 2."""
        return pointwise.log2(self._floating())

    def log10(self) -> TensorT:
        """The logarithm to base 10."""
        return pointwise.log10(self._floating())

    def log1p(self) -> TensorT:
        """log(1 + x), accurate near 0."""
        return pointwise.log1p(self._floating())

    def sin(self) -> TensorT:
        """The sine, for x in radians."""
        return pointwise.sin(self._floating())

    def cos(self) -> TensorT:
        """The cosine, for x in radians."""
        return pointwise.cos(self._floating())

    def tan(self) -> TensorT:
        """The tangent, for x in radians."""
        return pointwise.tan(self._floating())

    def asin(self) -> TensorT:
        """The inverse sine, in radians."""
        return pointwise.asin(self._floating())

    def acos(self) -> TensorT:
        """The inverse cosine, in radians."""
        return pointwise.acos(self._floating())

    def atan(self) -> TensorT:
        """The inverse tangent, in radians."""
        return pointwise.atan(self._floating())

    def sinh(self) -> TensorT:
        """(eˣ − e⁻ˣ) / 2."""
        return pointwise.sinh(self._floating())

    def cosh(self) -> TensorT:
        """(eˣ + e⁻ˣ) / 2."""
        return pointwise.cosh(self._floating())

    def tanh(self) -> TensorT:
        """(eˣ − e⁻ˣ) / (eˣ + e⁻ˣ), between −1 and 1."""
        return pointwise.tanh(self._floating())

    def sigmoid(self) -> TensorT:
        """1 / (1 + e⁻ˣ), between 0 and 1."""
        return pointwise.sigmoid(self._floating())

    def erf(self) -> TensorT:
        """The error function: 2/√π × the integral of exp(−t²) from 0 to x."""
        return pointwise.erf(self._floating())
