"""Convolution as its definition has it, with the whole column matrix made in one launch."""

import math
from typing import Any

from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.geometry import Window
from tinygrad_cnn.kernels.gpu.columns import columns_shape, fold, unfold

MOST_COLUMN_ELEMENTS = 2**28  # 1 GiB; beyond it, the definition works piece by piece


def _matrices(array: Array, groups: int) -> Array:
    """A matrix for each group. One group's is left 2-d, which CuPy multiplies with less ado."""
    rows = len(array) // groups
    return array.reshape((rows, -1) if groups == 1 else (groups, rows, -1))


def _product(a: Array, b: Array) -> Array:
    return a.dot(b) if a.ndim == 2 else a @ b


def conv2d(x: Array, weight: Array, bias: Array | None, window: Window, groups: int) -> Any:
    """filters @ columns + bias: (N, C, H, W) → (N, F, OH, OW)."""
    shape = columns_shape(x.shape, window)
    if math.prod(shape) > MOST_COLUMN_ELEMENTS:
        return NotImplemented
    out = _product(_matrices(weight, groups), _matrices(unfold(x, shape, window), groups))
    out = out.reshape(-1, *shape[1:]).swapaxes(0, 1)
    return out if bias is None else out + bias.reshape(-1, 1, 1)


def conv2d_input_grad(
    g: Array, weight: Array, input_shape: Shape, window: Window, groups: int
) -> Any:
    """col2im(filters.T @ g): (N, F, OH, OW) → (N, C, H, W)."""
    shape = columns_shape(input_shape, window)
    if math.prod(shape) > MOST_COLUMN_ELEMENTS:
        return NotImplemented
    filters = _matrices(weight, groups).swapaxes(-1, -2)
    columns = _product(filters, _matrices(g.swapaxes(0, 1), groups))
    return fold(columns.reshape(shape), input_shape, window)


def conv2d_weight_grad(g: Array, x: Array, weight_shape: Shape, window: Window, groups: int) -> Any:
    """g @ columns.T → (F, C / groups, kh, kw)."""
    shape = columns_shape(x.shape, window)
    if math.prod(shape) > MOST_COLUMN_ELEMENTS:
        return NotImplemented
    columns = _matrices(unfold(x, shape, window), groups).swapaxes(-1, -2)
    return _product(_matrices(g.swapaxes(0, 1), groups), columns).reshape(weight_shape)
