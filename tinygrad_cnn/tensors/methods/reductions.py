"""Sums, means, spreads and norms over some or all axes."""

import math
from typing import Any

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.sums import count
from tinygrad_cnn.ops import discrete, pointwise, reductions, shapes
from tinygrad_cnn.tensors import dtypes
from tinygrad_cnn.tensors.arguments import Dims, axes_of, axis_of, numpy_spellings
from tinygrad_cnn.tensors.methods.arithmetic import Arithmetic
from tinygrad_cnn.tensors.precision import in_float32
from tinygrad_cnn.tensors.state import TensorT

DType = dtypes.dtype | None


class Reductions(Arithmetic[TensorT]):
    """`dim` names the axes to reduce, by default all. `keepdim` leaves each in place, of size 1."""

    def _accumulating(self, dtype: DType) -> Any:
        """This tensor in the dtype that it is added up in: integers and bools count in int64."""
        return self._as(dtype if dtype or self.is_floating_point() else dtypes.int64)

    def _fractional(self, name: str, dtype: DType = None) -> Any:
        x = self._as(dtype)
        dtypes.require_floating(name, x.dtype)
        return x

    @numpy_spellings
    def sum(self, dim: Dims = None, keepdim: bool = False, *, dtype: DType = None) -> TensorT:
        """Σ x over `dim`. `sum(1)`: (N, C) → (N,); with `keepdim`, (N, 1)."""
        x = self._accumulating(dtype)
        return reductions.sum(x, axes_of(dim, x.ndim), keepdim)._as(dtype)

    @numpy_spellings
    def mean(self, dim: Dims = None, keepdim: bool = False, *, dtype: DType = None) -> TensorT:
        """Σ x / n over `dim`. `mean((2, 3))`: (N, C, H, W) → (N, C)."""
        return reductions.mean(self._fractional("mean", dtype), axes_of(dim, self.ndim), keepdim)

    @numpy_spellings
    @in_float32
    def prod(self, dim: Dims = None, keepdim: bool = False, *, dtype: DType = None) -> TensorT:
        """Π x over `dim`."""
        x, axes = self._accumulating(dtype), axes_of(dim, self.ndim)
        if not x.requires_grad or x.all():
            return reductions.prod(x, axes, keepdim)._as(x.dtype)
        # The op's rule divides by the input. With a zero there, multiply halves together instead.
        for axis in axes:
            while (size := x.size(axis)) > 1:
                left, right, odd = x.split([size // 2, size // 2, size % 2], axis)
                x = shapes.joined([left * right, odd], axis)
        return x.sum(axes, keepdim)

    @numpy_spellings
    @in_float32
    def var(
        self,
        dim: Any = None,
        unbiased: bool = True,
        keepdim: bool = False,
        *,
        correction: float | None = None,
    ) -> TensorT:
        """Σ (x − mean)² / (n − correction); the correction is 1 unless `unbiased=False`."""
        if isinstance(dim, bool):  # var(False)
            dim, unbiased = None, dim
        x, axes = self._fractional("var"), axes_of(dim, self.ndim)
        freedom = count(x.array.shape, axes) - (unbiased if correction is None else correction)
        squares = pointwise.power(x - reductions.mean(x, axes, True), 2)
        return reductions.sum(squares, axes, keepdim) / max(freedom, 0)

    @in_float32
    def std(self, *args: Any, **kwargs: Any) -> TensorT:
        """The standard deviation: the square root of `var`, with the same arguments."""
        return pointwise.root(self.var(*args, **kwargs), 2)

    @numpy_spellings
    @in_float32
    def norm(
        self,
        p: float | str | None = 2,
        dim: Dims = None,
        keepdim: bool = False,
        dtype: DType = None,
    ) -> TensorT:
        """(Σ |x|^p)^(1/p) over the elements, whatever their arrangement."""
        x = self._fractional("norm", dtype)
        if p is None or p in (2, "fro"):
            return pointwise.root((x**2).sum(dim, keepdim), 2)
        if isinstance(p, str):
            raise InputError(f'norm takes a number or "fro" for p, but got {p!r}')
        if p in (0, 1):
            return (x if p else x.sign()).abs().sum(dim, keepdim)
        if math.isinf(p):
            return x.abs().amax(dim, keepdim) if p > 0 else x.abs().amin(dim, keepdim)
        sizes = pointwise.unless(x.abs(), x == 0)  # a zero gets no gradient
        return pointwise.root((sizes**p).sum(dim, keepdim), p)

    @numpy_spellings
    def any(self, dim: Dims = None, keepdim: bool = False) -> TensorT:
        """Whether any element is non-zero, over `dim`."""
        return discrete.any(self, () if dim in ((), []) else axes_of(dim, self.ndim), keepdim)

    @numpy_spellings
    def all(self, dim: Dims = None, keepdim: bool = False) -> TensorT:
        """Whether all the elements are non-zero, over `dim`."""
        return discrete.all(self, () if dim in ((), []) else axes_of(dim, self.ndim), keepdim)

    @numpy_spellings
    def count_nonzero(self, dim: Dims = None) -> TensorT:
        """How many elements are non-zero, over `dim`."""
        return self.ne(0).sum(dim)

    @numpy_spellings
    def cumsum(self, dim: int, *, dtype: DType = None) -> TensorT:
        """The running total along `dim`: result[i] = x[0] + … + x[i]."""
        axis, x = axis_of(dim, self.ndim), self._accumulating(dtype)
        return reductions.cumsum(x, axis)._as(dtype) if x.ndim else x.clone()

    @numpy_spellings
    def logsumexp(self, dim: Dims, keepdim: bool = False) -> TensorT:
        """log Σ eˣ over `dim`, without overflow."""
        return reductions.logsumexp(self._floating(), axes_of(dim, self.ndim), keepdim)

    @numpy_spellings
    def softmax(self, dim: int, dtype: DType = None) -> TensorT:
        """eˣ / Σ eˣ along `dim`: scores become probabilities that add up to 1."""
        return reductions.softmax(self._fractional("softmax", dtype), axes_of(dim, self.ndim))

    @numpy_spellings
    def log_softmax(self, dim: int, dtype: DType = None) -> TensorT:
        """x − log Σ eˣ along `dim`: the logarithm of `softmax`, without overflow."""
        x = self._fractional("log_softmax", dtype)
        return reductions.log_softmax(x, axes_of(dim, self.ndim))
