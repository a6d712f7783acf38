"""Largest, smallest and sorted elements."""

from typing import Any

import numpy as np

from tinygrad_cnn.engine import Op
from tinygrad_cnn.errors import within
from tinygrad_cnn.ops import discrete, indexing, reductions, shapes
from tinygrad_cnn.tensors import dtypes
from tinygrad_cnn.tensors.arguments import Dims, axes_of, axis_of, numpy_spellings
from tinygrad_cnn.tensors.methods.indexing import Indexing
from tinygrad_cnn.tensors.ordering import Found, found_by
from tinygrad_cnn.tensors.state import TensorT


class Ordering(Indexing[TensorT]):
    """NaN counts as the largest value. Of equal elements, the first is chosen."""

    def _found(self, name: str, dim: int, indices: Any, keepdim: bool = True) -> Found[TensorT]:
        if not self.ndim:
            return found_by(name)(self.clone(), indices)
        positions = indexing.positions(indices, self.array.shape, axis_of(dim, self.ndim))
        if not keepdim:
            positions, indices = positions.squeeze(dim), indices.squeeze(dim)
        return found_by(name)(indexing.gather(self, positions), indices)

    def _position(self, op: Op, dim: int | None, keepdim: bool) -> TensorT:
        axis = axis_of(dim or 0, self.ndim)
        if dim is not None and self.ndim:
            return op(self, axis, keepdim).long()  # NumPy gives int32 on 32-bit systems
        flat = op(shapes.reshape(self, (self.array.size,)), 0, False).long()
        return flat.reshape((1,) * self.ndim) if keepdim else flat

    @numpy_spellings
    def argmax(self, dim: int | None = None, keepdim: bool = False) -> TensorT:
        """The position of the largest element. `argmax(1)`: scores (N, C) → classes (N,)."""
        return self._position(discrete.argmax, dim, keepdim)

    @numpy_spellings
    def argmin(self, dim: int | None = None, keepdim: bool = False) -> TensorT:
        """The position of the smallest element along `dim`, or in the flattened tensor."""
        return self._position(discrete.argmin, dim, keepdim)

    @numpy_spellings
    def amax(self, dim: Dims = None, keepdim: bool = False) -> TensorT:
        """The largest values over `dim`. Tied elements share the gradient evenly."""
        return reductions.max(self, axes_of(dim, self.ndim), keepdim)

    @numpy_spellings
    def amin(self, dim: Dims = None, keepdim: bool = False) -> TensorT:
        """The smallest values over `dim`. Tied elements share the gradient evenly."""
        return reductions.min(self, axes_of(dim, self.ndim), keepdim)

    @numpy_spellings
    def max(self, dim: Any = None, keepdim: bool = False) -> Any:
        """The largest value; along `dim`, (values, indices); with a second tensor, `maximum`."""
        if dim is None or hasattr(dim, "array"):
            return self.amax(None, keepdim) if dim is None else self.maximum(dim)
        return self._found("max", dim, self.argmax(dim, True), keepdim)

    @numpy_spellings
    def min(self, dim: Any = None, keepdim: bool = False) -> Any:
        """The smallest value; along `dim`, (values, indices); with a second tensor, `minimum`."""
        if dim is None or hasattr(dim, "array"):
            return self.amin(None, keepdim) if dim is None else self.minimum(dim)
        return self._found("min", dim, self.argmin(dim, True), keepdim)

    @numpy_spellings
    def argsort(self, dim: int = -1, descending: bool = False, stable: bool = False) -> TensorT:
        """The positions in sorted order. The sort is stable whether or not that is asked for."""
        if not self.ndim:
            return self.argmax(dim)
        return discrete.argsort(self, axis_of(dim, self.ndim), descending).long()

    @numpy_spellings
    def sort(self, dim: int = -1, descending: bool = False, stable: bool = False) -> Found[TensorT]:
        """(values, indices): the elements in order along `dim`, and where they came from."""
        return self._found("sort", dim, self.argsort(dim, descending))

    @numpy_spellings
    def topk(
        self, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
    ) -> Found[TensorT]:
        """(values, indices) of the `k` largest or smallest elements, always in order."""
        within(f"topk's k along dim {dim}", k, 0, self.size(dim) if self.ndim else 1)
        if not self.ndim:
            return self._found("topk", dim, self.argmax(dim))
        order = discrete.argtop(self, axis_of(dim, self.ndim), k, largest)
        return self._found("topk", dim, order.long())

    def unique(
        self,
        sorted: bool = True,
        return_inverse: bool = False,
        return_counts: bool = False,
        dim: int | None = None,
    ) -> Any:
        """The distinct values, or slices along `dim`, in rising order."""
        axis = None if dim is None else axis_of(dim, self.ndim)
        found = np.unique(self._read(), False, return_inverse, return_counts, axis, equal_nan=False)  # type: ignore[call-overload]
        if isinstance(found, tuple):
            return self._wrap(found[0]), *(self._wrap(part).long() for part in found[1:])
        return self._wrap(found)

    def bincount(self, weights: TensorT | None = None, minlength: int = 0) -> TensorT:
        """How often each of 0, 1, 2, … occurs, or the sum of its `weights`."""
        values = self._read().astype(np.intp, casting="same_kind", copy=False)
        shares = None if weights is None else weights._read()
        counts = self._wrap(np.bincount(values, shares, minlength))
        if weights is None:
            return counts.long()
        return counts.float() if weights.dtype is dtypes.float32 else counts.double()
