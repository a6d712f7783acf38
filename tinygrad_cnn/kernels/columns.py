"""im2col and col2im: each window of an image becomes a row of a matrix, and adds back into it.

                                 1 2 4 5
    1 2 3     im2col, 2 × 2      2 3 5 6
    4 5 6    --------------->    4 5 7 8
    7 8 9                        5 6 8 9

A batch of images is (N, C, H, W): samples, channels, height and width. The kernel is kh × kw, and
its window has OH × OW positions in each image.

The windows are many and the kernel's elements are few. So both functions loop over the elements,
and move one element of *every* window at once.
"""

from collections.abc import Iterator

import numpy as np

from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.geometry import Window


def im2col(x: Array, window: Window, fill: float = 0) -> Array:
    """Copy each window into a row: (N, C, H, W) → (N·OH·OW, C·kh·kw). Padding holds `fill`."""
    batch, channels, height, width = x.shape
    (kernel_h, kernel_w), (top, left) = window.kernel, window.padding
    out_h, out_w = window.output_size(height, width)
    padded_h, padded_w = window.padded_size(height, width)

    padded = np.full_like(x, fill, shape=(channels, batch, padded_h, padded_w), order="C")
    padded[:, :, top : top + height, left : left + width] = x.swapaxes(0, 1)

    # Built with a column for each window, which copies fastest. The last line transposes it.
    windows = np.empty_like(x, shape=(channels, kernel_h, kernel_w, batch, out_h, out_w))
    for i, j, down, across in _elements(window, out_h, out_w):
        windows[:, i, j] = padded[:, :, down, across]
    return windows.reshape(channels * kernel_h * kernel_w, batch * out_h * out_w).T


def col2im(rows: Array, input_shape: Shape, window: Window) -> Array:
    """Add each row back into its window: (N·OH·OW, C·kh·kw) → (N, C, H, W).

    This is im2col's gradient, not its inverse. A pixel that was copied into several rows gets the
    sum of its entries there. What lands on the padding is dropped.
    """
    batch, channels, height, width = input_shape
    (kernel_h, kernel_w), (top, left) = window.kernel, window.padding
    out_h, out_w = window.output_size(height, width)
    padded_h, padded_w = window.padded_size(height, width)

    windows = rows.reshape(batch, out_h, out_w, channels, kernel_h, kernel_w)
    padded = np.zeros_like(rows, shape=(batch, padded_h, padded_w, channels))
    for i, j, down, across in _elements(window, out_h, out_w):
        padded[:, down, across] += windows[..., i, j]
    return padded[:, top : top + height, left : left + width].transpose(0, 3, 1, 2)


def _elements(window: Window, out_h: int, out_w: int) -> Iterator[tuple[int, int, slice, slice]]:
    """Yield each kernel element (i, j), with the pixels that it meets as the window slides.

    They are `out_h` × `out_w` pixels of the padded image, a stride apart.
    """
    (stride_h, stride_w), (dilation_h, dilation_w) = window.stride, window.dilation
    for i in range(window.kernel[0]):
        down = slice(i * dilation_h, i * dilation_h + out_h * stride_h, stride_h)
        for j in range(window.kernel[1]):
            yield i, j, down, slice(j * dilation_w, j * dilation_w + out_w * stride_w, stride_w)
