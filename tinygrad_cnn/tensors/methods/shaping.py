"""The same elements in another shape or order. Most results are views, as in PyTorch."""

import math
from collections.abc import Sequence
from typing import Any, Self

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.arrays import Shape
from tinygrad_cnn.ops import shapes
from tinygrad_cnn.tensors.aliasing import layout
from tinygrad_cnn.tensors.aliasing.editing import take_shape
from tinygrad_cnn.tensors.arguments import Dims, axes_of, axis_of, integers, numpy_spellings
from tinygrad_cnn.tensors.methods.conversion import MemoryFormat
from tinygrad_cnn.tensors.methods.tracking import Tracking
from tinygrad_cnn.tensors.state import TensorT


class Shaping(Tracking[TensorT]):
    """Reshaping, permuting and repeating."""

    def view(self, *shape: Any) -> TensorT:
        """The same memory in another shape. One size may be -1: whatever is left."""
        full = _completed(shape, self.array.shape)
        if not (layout.can_view(self._layout, full) or layout.is_doubtful(self)):
            raise InputError(
                f"view size {list(full)} is not compatible with this tensor's size and stride, "
                "as it is transposed or sliced; use .reshape(...) instead"
            )
        return layout.reshaped(self, full, surely_a_view=True)

    def reshape(self, *sizes: Any, shape: Sequence[int] | None = None) -> TensorT:
        """The same elements in another shape: a view where there can be one, else a copy."""
        return layout.reshaped(
            self, _completed(sizes if shape is None else shape, self.array.shape)
        )

    def view_as(self, other: Any) -> TensorT:
        """`view(other.shape)`."""
        return self.view(other.shape)

    def reshape_as(self, other: TensorT) -> TensorT:
        """`reshape(other.shape)`."""
        return self.reshape(other.shape)

    def contiguous(self, memory_format: MemoryFormat | None = None) -> TensorT:
        """This tensor if it lies in C order, else a copy that does."""
        return layout.contiguous(self)

    def flatten(self, start_dim: int = 0, end_dim: int = -1) -> TensorT:
        """Merge the axes from `start_dim` to `end_dim`. `flatten(1)`: (N, C, H, W) → (N, C·H·W)."""
        shape = self.array.shape
        start, end = axis_of(start_dim, len(shape)), axis_of(end_dim, len(shape))
        if start > end:
            raise InputError(f"flatten: start_dim={start_dim} comes after end_dim={end_dim}")
        if start == end and shape:
            return self._as(None)
        return self.reshape(*shape[:start], math.prod(shape[start : end + 1]), *shape[end + 1 :])

    def ravel(self) -> TensorT:
        """All the elements as one contiguous vector."""
        return self.contiguous().view(-1)

    def unflatten(self, dim: int, sizes: Sequence[int]) -> TensorT:
        """Split the axis `dim` into axes of `sizes`."""
        shape, axis = self.array.shape, axis_of(dim, self.ndim)
        return self.view(*shape[:axis], *_completed(sizes, shape[axis:][:1]), *shape[axis + 1 :])

    @numpy_spellings
    def squeeze(self, dim: Dims = None) -> TensorT:
        """Drop the axes of size 1: all of them, or those among `dim`."""
        axes = () if dim in ((), []) else axes_of(dim, self.ndim)
        kept = [n for axis, n in enumerate(self.array.shape) if n != 1 or axis not in axes]
        return shapes.reshape(self, tuple(kept))

    @numpy_spellings
    def unsqueeze(self, dim: int) -> TensorT:
        """Add an axis of size 1. `unsqueeze(0)`: (C, H, W) → (1, C, H, W)."""
        shape, axis = self.array.shape, axis_of(dim, self.ndim + 1)
        return shapes.reshape(self, (*shape[:axis], 1, *shape[axis:]))

    def squeeze_(self, dim: Dims = None) -> Self:
        """`squeeze`, in place."""
        return take_shape(self, self.squeeze(dim))

    def unsqueeze_(self, dim: int) -> Self:
        """`unsqueeze`, in place."""
        return take_shape(self, self.unsqueeze(dim))

    def resize_(self, *sizes: Any) -> Self:
        """Take another shape in place. Elements are dropped from the end, or zeros added to it."""
        if self.requires_grad or not self.is_contiguous():
            raise InputError("resize_ needs a contiguous tensor with no gradient; use reshape")
        shape = integers(sizes)
        flat, count = self.view(-1), math.prod(shape)
        if count > len(flat):
            flat = shapes.pad(flat, [(0, count - len(flat))], 0)
        self.data = flat[:count].view(shape)
        return self

    def permute(self, *axes: Any, dims: Sequence[int] | None = None) -> TensorT:
        """Put the axes in another order. `permute(0, 3, 1, 2)`: (N, H, W, C) → (N, C, H, W)."""
        order = integers(axes if dims is None else dims)
        if len(order) != self.ndim:
            raise InputError(f"permute got {len(order)} axes for a tensor of shape {self.shape}")
        return shapes.permute(self, axes_of(order, self.ndim))

    def transpose(self, dim0: int, dim1: int) -> TensorT:
        """Swap two axes."""
        ndim = self.ndim
        swap = (axis_of(dim0, ndim), axis_of(dim1, ndim))
        if sorted(swap) == [ndim - 2, ndim - 1]:
            return shapes.transpose(self)
        partner = dict((swap, swap[::-1]))
        return shapes.permute(self, tuple(partner.get(axis, axis) for axis in range(ndim)))

    swapaxes = transpose

    def t(self) -> TensorT:
        """A matrix's transpose: (n, m) → (m, n)."""
        if self.ndim > 2:
            raise InputError(f"t() takes at most 2 dimensions but got {self.ndim}; use transpose")
        return self.transpose(0, -1)

    @property
    def T(self) -> TensorT:
        """The axes in reverse order."""
        return self.t() if self.ndim <= 2 else self.permute(*reversed(range(self.ndim)))

    @property
    def mT(self) -> TensorT:
        """The last two axes swapped: (…, n, m) → (…, m, n)."""
        return self.transpose(-2, -1)

    def movedim(self, source: int | Sequence[int], destination: int | Sequence[int]) -> TensorT:
        """Move axes to new places. The others keep their order."""
        counts = {len(integers([dims])) for dims in (source, destination)}
        if len(counts) > 1:
            raise InputError(f"movedim got source {source} but destination {destination}")
        moved = dict(zip(axes_of(destination, self.ndim), axes_of(source, self.ndim), strict=True))
        rest = (axis for axis in range(self.ndim) if axis not in moved.values())
        return self.permute([moved[i] if i in moved else next(rest) for i in range(self.ndim)])

    def expand(self, *sizes: Any, size: Sequence[int] | None = None) -> TensorT:
        """Repeat axes of size 1 without copying; -1 keeps an axis as it is."""
        shape, own = integers(sizes if size is None else size), self.array.shape
        new = len(shape) - len(own)
        full = tuple(own[i - new] if n == -1 and i >= new >= 0 else n for i, n in enumerate(shape))
        return (shapes.reshape if full == (1,) * new + own else shapes.expand)(self, full)

    broadcast_to = expand

    def expand_as(self, other: TensorT) -> TensorT:
        """`expand(other.shape)`."""
        return self.expand(other.shape)

    def repeat(self, *counts: Any) -> TensorT:
        """Tile the whole tensor, `counts` times along each axis."""
        counts, own = integers(counts), self.array.shape
        if len(counts) < len(own):
            raise InputError(f"repeat needs a count for each axis of {own}, but got {counts}")
        pairs = list(zip(counts, (1,) * (len(counts) - len(own)) + own, strict=True))
        spaced = shapes.reshape(self, sum(((1, size) for _, size in pairs), ()))
        tiles = shapes.contiguous(shapes.expand(spaced, sum(pairs, ())))
        return shapes.reshape(tiles, tuple(map(math.prod, pairs)))

    def tile(self, *counts: Any) -> TensorT:
        """`repeat`, with a count of 1 for any leading axes that have none."""
        counts = integers(counts)
        return self.repeat((1,) * (self.ndim - len(counts)) + counts)

    def flip(self, *axes: Any, dims: Sequence[int] | None = None) -> TensorT:
        """A copy with the elements in reverse order along some axes."""
        chosen = integers(axes if dims is None else dims)
        return shapes.flip(self, axes_of(chosen, self.ndim) if chosen else ())


def _completed(given: Sequence[Any], old: Shape) -> Shape:
    """The requested shape for the elements of `old`, with its -1 worked out."""
    shape, size = integers(given), math.prod(old)
    known = math.prod([n for n in shape if n != -1])
    full = tuple([size // known if n == -1 and known else n for n in shape])
    if math.prod(full) != size or min(full, default=0) < 0 or shape.count(-1) > 1:
        raise InputError(f"shape {list(shape)} is invalid for input of size {size} (shape {old})")
    return full
