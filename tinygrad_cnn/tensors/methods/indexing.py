"""Reading and writing the elements that index tensors or masks choose."""

import operator
from typing import Any, Self

import numpy as np

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.arrays import array_module
from tinygrad_cnn.ops import indexing
from tinygrad_cnn.tensors.arguments import as_mask, axis_of, checked_tensor, numpy_spellings
from tinygrad_cnn.tensors.methods.slicing import Slicing
from tinygrad_cnn.tensors.state import TensorT


class Indexing(Slicing[TensorT]):
    """The results are copies. An element that is read twice gets the sum of two gradients."""

    def gather(self, dim: int, index: TensorT) -> TensorT:
        """For dim=1, result[i, j] = x[i, index[i, j]]."""
        if not (self.ndim and index.ndim):
            return _at_least_1d(self).gather(dim, _at_least_1d(index)).view(index.shape)
        axis = _grid_axis("gather", self, dim, index)
        return indexing.gather(self, indexing.positions(index, self.array.shape, axis))

    def scatter_(self, dim: int, index: TensorT, src: Any = None, *, value: Any = None) -> Self:
        """For dim=1, x[i, index[i, j]] = src[i, j]. `src` may be one number."""
        target, index = _at_least_1d(self), _at_least_1d(index)
        key = tuple(_coordinates(index, _grid_axis("scatter", target, dim, index)))
        target[key] = _cropped(src, index, self.dtype) if value is None else value
        return self

    def scatter(self, dim: int, index: TensorT, src: Any = None, *, value: Any = None) -> TensorT:
        """A copy after `scatter_`."""
        return self.clone().scatter_(dim, index, src, value=value)

    def scatter_add(self, dim: int, index: TensorT, src: TensorT) -> TensorT:
        """A copy after, for dim=1, x[i, index[i, j]] += src[i, j]."""
        target, index = _at_least_1d(self), _at_least_1d(index)
        axis = _grid_axis("scatter_add", target, dim, index)
        positions = indexing.positions(index, target.array.shape, axis)
        return self.add(
            indexing.scatter(_cropped(src, index, self.dtype), self.array.shape, positions)
        )

    def index_select(self, dim: int, index: TensorT) -> TensorT:
        """For dim=1, x[:, index], for a vector `index`."""
        x, index = _at_least_1d(self), _at_least_1d(index)
        result = x[(slice(None),) * _checked_axis("index_select", x, dim, index, 1) + (index,)]
        return result if self.ndim else result.view(())

    def masked_select(self, mask: TensorT) -> TensorT:
        """A vector of the elements where `mask` is true."""
        shape = np.broadcast_shapes(self.shape, as_mask(mask).shape)
        return self.expand(shape)[mask.expand(shape)]

    @numpy_spellings
    def repeat_interleave(self, repeats: int | TensorT, dim: int | None = None) -> TensorT:
        """Repeat each element, where `repeat` repeats the whole: [1, 2] → [1, 1, 2, 2]."""
        x, dim = (self.flatten(), 0) if dim is None else (self, dim)
        counts = repeats.tolist() if hasattr(repeats, "tolist") else repeats
        return x.index_select(dim, self._wrap(np.arange(x.size(dim)).repeat(counts)))

    def nonzero(self, *, as_tuple: bool = False) -> Any:
        """The positions of the non-zero elements: a row for each, or a tensor for each axis."""
        if as_tuple:
            return tuple(self._wrap(i).long() for i in np.atleast_1d(self._read()).nonzero())
        return self._wrap(np.argwhere(self._read())).long()

    def _below(self, diagonal: int) -> TensorT:
        if self.ndim < 2:
            raise InputError(f"expected a matrix, but got shape {self.array.shape}")
        return self._wrap(array_module(self.array).tri(*self.shape[-2:], diagonal, dtype=bool))

    def tril(self, diagonal: int = 0) -> TensorT:
        """The lower triangle of (…, n, m), with zeros above the diagonal."""
        return self.masked_fill(~self._below(diagonal), 0)

    def triu(self, diagonal: int = 0) -> TensorT:
        """The upper triangle of (…, n, m), with zeros below the diagonal."""
        return self.masked_fill(self._below(diagonal - 1), 0)

    def diag(self, diagonal: int = 0) -> TensorT:
        """A matrix's diagonal, or the matrix with a vector there. 1 is the diagonal just above."""
        if self.ndim not in (1, 2):
            raise InputError(f"diag takes a vector or a matrix, but got shape {self.array.shape}")
        shape = self.array.shape if self.ndim == 2 else (len(self) + abs(diagonal),) * 2
        rows = array_module(self.array).arange(
            max(-diagonal, 0), min(shape[0], shape[1] - diagonal)
        )
        positions = self._wrap(rows * (shape[1] + 1) + diagonal)
        if self.ndim == 2:
            return indexing.gather(self, positions)
        return indexing.scatter(self, shape, positions)


def _coordinates(index: Any, axis: int) -> list[Any]:
    """Index tensors that take `index` along `axis`, and each element's own position elsewhere."""
    arange, last = array_module(index.array).arange, index.ndim - 1
    return [
        index if i == axis else index._wrap(arange(size).reshape((-1,) + (1,) * (last - i)))
        for i, size in enumerate(index.array.shape)
    ]


def _checked_axis(name: str, input: Any, dim: int, index: Any, ndim: int) -> int:
    """The axis for `dim`, once `index` is known to hold positions along it."""
    axis = axis_of(dim, input.ndim)
    if checked_tensor(name, index).array.dtype.kind != "i" or index.ndim != ndim:
        raise InputError(
            f"{name} needs an int64 index with {ndim} axes, "
            f"but got {index.dtype} of shape {index.array.shape}"
        )
    size = input.array.shape[axis]
    if index.array.size and not 0 <= index.array.min() <= index.array.max() < size:
        outside = (index < 0) | (index >= size)
        raise InputError(
            f"{name}: index {int(index[outside][0])} is out of bounds for dimension {dim} "
            f"with size {size}"
        )
    return axis


def _grid_axis(name: str, input: Any, dim: int, index: Any) -> int:
    axis = _checked_axis(name, input, dim, index, input.ndim)
    if any(i != axis and n > input.array.shape[i] for i, n in enumerate(index.array.shape)):
        raise InputError(
            f"{name}: an index of shape {index.array.shape} is larger than the tensor's "
            f"{input.array.shape} apart from dimension {dim}"
        )
    return axis


def _at_least_1d(tensor: Any) -> Any:
    """To `gather` and `scatter`, a 0-d tensor is a vector of one element."""
    return tensor if tensor.ndim else tensor[None]


def _cropped(src: Any, index: Any, dtype: Any) -> Any:
    """The part of `src` that `index` has positions for."""
    if not isinstance(src, Slicing):
        return src
    if src.dtype is not dtype:
        raise InputError(f"scatter got a {dtype} tensor but a {src.dtype} src; give them one dtype")
    part = _at_least_1d(src)
    if part.ndim != index.ndim or any(map(operator.lt, part.shape, index.shape)):
        raise InputError(
            f"scatter needs a src of at least the index's shape {index.array.shape}, "
            f"but got {src.array.shape}"
        )
    return part[tuple(map(slice, index.shape))]
