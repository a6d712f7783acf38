"""im2col and col2im in one launch each, padding included.

Columns are (C * kh * kw, N, OH, OW): CuPy keeps every result in C order, so the batch comes first.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import cupy

from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.geometry import Window
from tinygrad_cnn.kernels.gpu.launch import own_pixel, per_thread, reader, split, thread


@cache
def _kernels(window: Window) -> tuple[Callable[..., None], Callable[..., None]]:
    """Compiled for each window, so that the loops over its elements unroll."""
    (height, width), (stride_h, stride_w), (pad_h, pad_w), (gap_h, gap_w) = window[:4]

    def unfold(images: Any, columns: Any) -> None:
        rest, out_x = split(thread(), columns.shape[3])
        rest, out_y = split(rest, columns.shape[2])
        c, n = split(rest, columns.shape[1])
        if c < images.shape[1]:
            for i in range(height):
                for j in range(width):
                    y, x = (
                        out_y * stride_h + i * gap_h - pad_h,
                        out_x * stride_w + j * gap_w - pad_w,
                    )
                    inside = y >= 0 and y < images.shape[2] and x >= 0 and x < images.shape[3]
                    row = (c * height + i) * width + j
                    columns[row, n, out_y, out_x] = images[n, c, y, x] if inside else 0.0

    def fold(columns: Any, images: Any) -> None:
        n, c, y, x = own_pixel(images)
        if n < images.shape[0]:
            total = 0.0
            for i in range(height):
                out_y = reader(y + pad_h - i * gap_h, stride_h, columns.shape[2])
                for j in range(width):
                    out_x = reader(x + pad_w - j * gap_w, stride_w, columns.shape[3])
                    if out_y >= 0 and out_x >= 0:
                        total += columns[(c * height + i) * width + j, n, out_y, out_x]
            images[n, c, y, x] = total

    return per_thread(unfold), per_thread(fold)


def columns_shape(input_shape: Shape, window: Window) -> Shape:
    """The shape (C·kh·kw, N, OH, OW) of the columns of an input (N, C, H, W)."""
    batch, channels, height, width = input_shape
    rows = channels * window.kernel[0] * window.kernel[1]
    return (rows, batch, *window.output_size(height, width))


def unfold(x: Array, shape: Shape, window: Window) -> Array:
    """The columns of x (N, C, H, W); `shape` is their `columns_shape`."""
    columns = cupy.empty(shape, x.dtype)
    _kernels(window)[0](columns.size // (window.kernel[0] * window.kernel[1]), x, columns)
    return columns


def fold(columns: Array, input_shape: Shape, window: Window) -> Array:
    """Each pixel's sum of the entries that were read from it."""
    images = cupy.empty(input_shape, columns.dtype)
    _kernels(window)[1](images.size, columns, images)
    return images
