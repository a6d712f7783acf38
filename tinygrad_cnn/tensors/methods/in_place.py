"""Methods that end in `_` write their result into the tensor itself, and return it."""

from typing import Self

from tinygrad_cnn.tensors.aliasing.editing import edit, overwrite
from tinygrad_cnn.tensors.arguments import Value
from tinygrad_cnn.tensors.methods.indexing import Indexing
from tinygrad_cnn.tensors.state import TensorT


class InPlace(Indexing[TensorT]):
    """Gradients flow through these as through the ordinary forms."""

    def add_(self, other: Value, *, alpha: float = 1) -> Self:
        """`add`, in place."""
        return edit(self, Indexing.add, other, alpha=alpha)

    def sub_(self, other: Value, *, alpha: float = 1) -> Self:
        """`sub`, in place."""
        return edit(self, Indexing.sub, other, alpha=alpha)

    def mul_(self, other: Value) -> Self:
        """`mul`, in place."""
        return edit(self, Indexing.mul, other)

    def div_(self, other: Value, *, rounding_mode: str | None = None) -> Self:
        """`div`, in place."""
        return edit(self, Indexing.div, other, rounding_mode=rounding_mode)

    def pow_(self, exponent: Value) -> Self:
        """`pow`, in place."""
        return edit(self, Indexing.pow, exponent)

    __iadd__, __isub__, __imul__, __itruediv__, __ipow__ = add_, sub_, mul_, div_, pow_

    def addcmul_(self, tensor1: TensorT, tensor2: TensorT, *, value: float = 1) -> Self:
        """`addcmul`, in place."""
        return edit(self, Indexing.addcmul, tensor1, tensor2, value=value)

    def addcdiv_(self, tensor1: TensorT, tensor2: TensorT, *, value: float = 1) -> Self:
        """`addcdiv`, in place."""
        return edit(self, Indexing.addcdiv, tensor1, tensor2, value=value)

    def lerp_(self, end: TensorT, weight: Value) -> Self:
        """`lerp`, in place."""
        return edit(self, Indexing.lerp, end, weight)

    def masked_fill_(self, mask: TensorT, value: Value) -> Self:
        """`masked_fill`, in place."""
        return edit(self, Indexing.masked_fill, mask, value)

    def scatter_add_(self, dim: int, index: TensorT, src: TensorT) -> Self:
        """`scatter_add`, in place."""
        return edit(self, Indexing.scatter_add, dim, index, src)

    def clamp_(self, min: Value | None = None, max: Value | None = None) -> Self:
        """`clamp`, in place."""
        return edit(self, Indexing.clamp, min, max)

    clip_ = clamp_

    def round_(self, *, decimals: int = 0) -> Self:
        """`round`, in place."""
        return edit(self, Indexing.round, decimals=decimals)

    def neg_(self) -> Self:
        """`neg`, in place."""
        return edit(self, Indexing.neg)

    def abs_(self) -> Self:
        """`abs`, in place."""
        return edit(self, Indexing.abs)

    def sign_(self) -> Self:
        """`sign`, in place."""
        return edit(self, Indexing.sign)

    def relu_(self) -> Self:
        """`relu`, in place."""
        return overwrite(self, Indexing.relu)

    def floor_(self) -> Self:
        """`floor`, in place."""
        return edit(self, Indexing.floor)

    def sqrt_(self) -> Self:
        """`sqrt`, in place."""
        return edit(self, Indexing.sqrt)

    def exp_(self) -> Self:
        """`exp`, in place."""
        return edit(self, Indexing.exp)

    def log_(self) -> Self:
        """`log`, in place."""
        return edit(self, Indexing.log)

    def sin_(self) -> Self:
        """`sin`, in place."""
        return edit(self, Indexing.sin)

    def cos_(self) -> Self:
        """`cos`, in place."""
        return edit(self, Indexing.cos)

    def tanh_(self) -> Self:
        """`tanh`, in place."""
        return edit(self, Indexing.tanh)

    def sigmoid_(self) -> Self:
        """`sigmoid`, in place."""
        return edit(self, Indexing.sigmoid)
