"""Many tensors into one."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.ops import shapes
from tinygrad_cnn.tensors import dtypes
from tinygrad_cnn.tensors.arguments import axis_of, checked_tensor, numpy_spellings
from tinygrad_cnn.tensors.core import Tensor


def _listed(name: str, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    if not isinstance(tensors, list | tuple):
        raise TypeError(f"{name} takes a list or tuple of Tensors")
    if not tensors:
        raise InputError(f"{name} needs at least one tensor")
    return [checked_tensor(name, tensor) for tensor in tensors]


@numpy_spellings
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join along an existing axis: (2, C) and (3, C) → (5, C)."""
    dtype = reduce(dtypes.promote_types, {t.dtype for t in _listed("cat", tensors)})
    # An empty vector fits anything, so a loop can start from `tensor([])`.
    first = next((t.array.shape for t in tensors if t.array.shape != (0,)), (0,))
    axis = axis_of(dim, len(first))
    nothing = (*first[:axis], 0, *first[axis + 1 :])
    parts = [(t.view(nothing) if t.array.shape == (0,) else t)._as(dtype) for t in tensors]
    for part in parts:
        if not part.ndim or part.ndim != parts[0].ndim:
            raise InputError(
                f"cat cannot join shapes {parts[0].array.shape} and {part.array.shape}: it needs "
                "the same number of axes, at least one; stack adds an axis"
            )
    return shapes.joined(parts, axis)


@numpy_spellings
def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join along a new axis: N tensors of shape (C, H, W) → (N, C, H, W)."""
    dtype = reduce(dtypes.promote_types, {t.dtype for t in _listed("stack", tensors)})
    if len(found := {t.array.shape for t in tensors}) > 1:
        raise InputError(f"stack expects each tensor to be equal size, but got {sorted(found)[:4]}")
    axis = axis_of(dim, tensors[0].ndim + 1)
    return shapes.stack(axis, *[t._as(dtype) for t in tensors])


def vstack(tensors: Sequence[Tensor]) -> Tensor:
    """`cat` along axis 0, with each vector as a row."""
    return cat([t if t.ndim > 1 else t.reshape(1, -1) for t in _listed("vstack", tensors)])


def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """`cat` along axis 1, or along axis 0 for vectors."""
    parts = [t if t.ndim else t.unsqueeze(0) for t in _listed("hstack", tensors)]
    return cat(parts, min(parts[0].ndim - 1, 1))


def meshgrid(*tensors: Any, indexing: str = "ij") -> tuple[Tensor, ...]:
    """Coordinate grids from vectors: (H,) and (W,) → two tensors of shape (H, W)."""
    vectors = tensors[0] if len(tensors) == 1 and isinstance(tensors[0], list | tuple) else tensors
    if indexing not in ("ij", "xy"):
        raise InputError(f'meshgrid: indexing is "ij" or "xy", not {indexing!r}')
    shape = [vector.numel() for vector in vectors]
    grids = [
        v.reshape(-1, *[1] * (len(shape) - 1 - i)).expand(shape) for i, v in enumerate(vectors)
    ]
    swapped = indexing == "xy" and len(grids) > 1
    return tuple(grid.transpose(0, 1) if swapped else grid for grid in grids)
