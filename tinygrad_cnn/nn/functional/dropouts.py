"""Dropout: while training, zero things at random and scale the rest up to keep the mean."""

from tinygrad_cnn import tensors as T
from tinygrad_cnn.errors import InputError, within
from tinygrad_cnn.nn.arguments import require_float
from tinygrad_cnn.ops import dropout as ops
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.tensors.aliasing.editing import edit


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each element with probability `p`, and divide the others by 1 − p."""
    p = float(within("dropout probability", p, 0, 1))
    if not training or p == 0:
        return input
    require_float("dropout", input)
    seed = T.default_generator.draw_seed()
    return edit(input, ops.dropout, p, seed) if inplace else ops.dropout(input, p, seed)


def _drop_channels(input: Tensor, leading: int, p: float, training: bool, inplace: bool) -> Tensor:
    """One draw for each position along the `leading` axes, shared by all the others."""
    if within("dropout probability", p, 0, 1) == 0 or not training:
        return input
    shape = [size if axis < leading else 1 for axis, size in enumerate(input.shape)]
    mask = dropout(T.ones(shape, dtype=input.dtype, device=input.device), p)
    return input.mul_(mask) if inplace else input * mask


def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Drop whole channels of (N, C, L) or (C, L)."""
    if input.ndim not in (2, 3):
        raise InputError(f"dropout1d expects (N, C, L) or (C, L) but got {tuple(input.shape)}")
    return _drop_channels(input, input.ndim - 1, p, training, inplace)


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Drop whole channels of (N, C, H, W): neighbouring pixels are too alike to drop one by one."""
    return _drop_channels(input, 2, p, training, inplace)
