"""Square brackets, and other ways to take a tensor apart."""

import itertools
import operator
from collections.abc import Iterator
from typing import Any

from tinygrad_cnn.errors import InputError, within
from tinygrad_cnn.ops import indexing, shapes
from tinygrad_cnn.tensors import dtypes
from tinygrad_cnn.tensors.aliasing.editing import assign
from tinygrad_cnn.tensors.aliasing.layout import row
from tinygrad_cnn.tensors.arguments import Value, axis_of, integers, numpy_spellings
from tinygrad_cnn.tensors.methods.keys import parsed
from tinygrad_cnn.tensors.methods.reductions import Reductions
from tinygrad_cnn.tensors.state import TensorT


class Slicing(Reductions[TensorT]):
    """Parts that integers and slices choose are views: they share the tensor's memory."""

    def __getitem__(self, key: Any) -> TensorT:
        if type(key) is int:
            return row(self, key)
        x, pattern, arrays = parsed(self, key)
        return indexing.index(x, pattern, *arrays)

    def __setitem__(self, key: Any, value: Value) -> None:
        source = self._operand(value)
        target, pattern, arrays = parsed(self, key)
        if isinstance(source, Slicing):
            source = source.to(self.device, self.dtype)
            while source.ndim and len(source) == 1:  # spare leading axes are allowed
                source = source[0]
        assign(target, source, pattern, *arrays)

    def __iter__(self) -> Iterator[TensorT]:
        return map(self.__getitem__, range(len(self)))

    def __reversed__(self) -> TensorT:
        return self.flip(0)

    def __contains__(self, value: Value) -> bool:
        return bool(self.eq(value).any())

    def select(self, dim: int, index: int) -> TensorT:
        """For dim=1, x[:, index]."""
        return self[(slice(None),) * axis_of(dim, self.ndim) + (index,)]

    def narrow(self, dim: int, start: int, length: int) -> TensorT:
        """For dim=1, x[:, start : start + length]."""
        axis, size = axis_of(dim, self.ndim), self.size(dim)
        first = operator.index(start) + (size if start < 0 else 0)
        if getattr(start, "dtype", None) is dtypes.bool or not 0 <= first <= first + length <= size:
            raise InputError(f"narrow: start={start} and length={length} do not fit in size {size}")
        return indexing.index(self, (slice(None),) * axis + (slice(first, first + length),))

    @numpy_spellings
    def split(self, split_size_or_sections: Any, dim: int = 0) -> tuple[TensorT, ...]:
        """Parts of the given size along `dim` (the last may be smaller), or of each in a list."""
        sizes, total = split_size_or_sections, self.size(dim)
        if not isinstance(sizes, list | tuple):
            size = operator.index(sizes)
            if size < 1 and total:
                raise InputError(f"split needs a size of at least 1, but got {size}")
            sizes = [min(size, total - start) for start in range(0, total, size or 1)] or [0]
        if sum(sizes) != total:
            raise InputError(f"split sizes {list(sizes)} do not add up to {total}")
        starts = itertools.accumulate(sizes, initial=0)
        return tuple(self.narrow(dim, start, n) for start, n in zip(starts, sizes, strict=False))

    @numpy_spellings
    def chunk(self, chunks: int, dim: int = 0) -> tuple[TensorT, ...]:
        """At most `chunks` parts of equal size along `dim`; the last may be smaller."""
        within("the number of chunks", chunks, 1)
        return self.split(-(-self.size(dim) // chunks) or [0] * chunks, dim)

    @numpy_spellings
    def unbind(self, dim: int = 0) -> tuple[TensorT, ...]:
        """Every slice along `dim`, without that axis: (N, C) → N tensors of shape (C,)."""
        return tuple(self.select(dim, i) for i in range(self.size(dim)))

    def roll(self, shifts: Any, dims: Any = None) -> TensorT:
        """Shift elements along, bringing those that fall off the end back to the start."""
        shifts, dims = integers([shifts]), integers([() if dims is None else dims])
        if not dims and len(shifts) == 1:
            return self.flatten().roll(shifts, 0).view(self.shape)
        if not shifts or len(shifts) != len(dims):
            raise InputError(f"roll needs a shift for each dim, but got {shifts} and {dims}")
        x: Any = self
        for shift, dim in zip(shifts, dims, strict=True):
            size = x.size(dim)
            tail = shift % size if size else 0
            x = shapes.joined(x.split([size - tail, tail], dim)[::-1], axis_of(dim, x.ndim))
        return x
