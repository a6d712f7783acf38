"""`im2col` and `col2im` with the textbook's arguments, for arrays and for Tensors.

They check their input and call the two functions in `kernels/columns.py` that Conv2d calls.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.geometry import Window
from tinygrad_cnn.ops import convolution as ops
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.tensors.dtypes import from_numpy_dtype, require_floating

Images = TypeVar("Images", Array, Tensor)
Pair = int | tuple[int, int]


def im2col(x: Images, filter_h: int, filter_w: int, stride: Pair = 1, pad: Pair = 0) -> Images:
    """Copy each window of `x` into a row: (N, C, H, W) → (N·OH·OW, C·filter_h·filter_w).

    OH = (H + 2 · pad − filter_h) // stride + 1, and likewise OW. The padding holds zeros.
    """
    _check_images("im2col", x.shape)
    return _in_c_order(ops.im2col(x, Window.of((filter_h, filter_w), stride, pad)))


def col2im(
    col: Images,
    input_shape: Sequence[int],
    filter_h: int,
    filter_w: int,
    stride: Pair = 1,
    pad: Pair = 0,
) -> Images:
    """Add each row back into its window: (N·OH·OW, C·filter_h·filter_w) → (N, C, H, W).

    It is im2col's gradient, not its inverse: where windows overlap, their entries add up.
    """
    window = Window.of((filter_h, filter_w), stride, pad)
    _check_images("col2im", input_shape)
    batch, channels, height, width = input_shape
    out_h, out_w = window.output_size(height, width)
    expected = (batch * out_h * out_w, channels * filter_h * filter_w)
    if col.shape != expected:
        raise InputError(
            f"col2im expects columns of shape {expected} for input shape {tuple(input_shape)} but "
            f"got {tuple(col.shape)}; pass the filter size, stride and pad that im2col was given"
        )
    return _in_c_order(add_windows("col2im", col, tuple(input_shape), window))


def add_windows(name: str, rows: Images, input_shape: Shape, window: Window) -> Images:
    """Run the op col2im, but not where the sums of raw pixels could overflow their few bits."""
    dtype = (rows.array if isinstance(rows, Tensor) else rows).dtype
    if dtype.itemsize < 4 and any(window.stride[i] < window.extent[i] for i in range(2)):
        require_floating(f"{name} with windows that overlap", from_numpy_dtype(dtype))
    return ops.col2im(rows, input_shape, window)


def _check_images(name: str, shape: Sequence[int]) -> None:
    if len(shape) != 4 or min(shape) < 0:
        raise InputError(
            f"{name} expects images of shape (batch, channels, height, width) but got "
            f"{tuple(shape)}; one grey image becomes a batch with x.reshape(1, 1, height, width)"
        )


def _in_c_order(result: Any) -> Any:
    """A Tensor keeps its order in memory to itself. An array goes straight to the user."""
    return result if isinstance(result, Tensor) else result.copy(order="C")
