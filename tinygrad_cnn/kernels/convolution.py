"""Convolution is im2col and a matrix product. Its gradients are two more products, and col2im.

Each output is the dot product of one window with one filter. With a row for each window and a row
for each of the F filters, one matrix product gives them all. If g is the gradient of that product:

    out = im2col(x) @ filters.T        dx = col2im(g @ filters)        dfilters = g.T @ im2col(x)

`@in_pieces` runs a definition on a few samples at a time, if its matrix would be too large.
`@kernel` hands large inputs to a faster form, which computes the same.
"""

import math

from tinygrad_cnn.kernels import grouped
from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.columns import col2im, im2col
from tinygrad_cnn.kernels.dispatch import kernel
from tinygrad_cnn.kernels.geometry import Window
from tinygrad_cnn.kernels.pieces import in_pieces

SMALLEST_FUSED = 2**16  # multiplications; a first lesson needs fewer, and waits for no compiler


@kernel(large=lambda x, weight, *_: _large(x, weight.shape))
@in_pieces
def conv2d(x: Array, weight: Array, bias: Array | None, window: Window, groups: int) -> Array:
    """x (N, C, H, W), weight (F, C / groups, kh, kw), bias (F,) → out (N, F, OH, OW)."""
    rows = im2col(x, window)  # (N·OH·OW, C·kh·kw)
    filters = weight.reshape(len(weight), -1)  # (F, C·kh·kw)
    out = rows @ filters.T if groups == 1 else grouped.output(rows, filters, groups)
    if bias is not None:
        out += bias
    out_h, out_w = window.output_size(*x.shape[2:])
    return out.reshape(len(x), out_h, out_w, len(filters)).transpose(0, 3, 1, 2)


@kernel(large=lambda g, weight, *_: _large(g, weight.shape))
@in_pieces
def conv2d_input_grad(
    g: Array, weight: Array, input_shape: Shape, window: Window, groups: int
) -> Array:
    """g (N, F, OH, OW) → dx (N, C, H, W). This is also the transposed convolution of g."""
    g = g.swapaxes(0, 1).reshape(len(weight), -1).T  # (N·OH·OW, F)
    filters = weight.reshape(len(weight), -1)  # (F, C·kh·kw)
    rows_grad = g @ filters if groups == 1 else grouped.rows_grad(g, filters, groups)
    return col2im(rows_grad, input_shape, window)


@kernel(large=lambda g, x, weight_shape, *_: _large(g, weight_shape))
@in_pieces
def conv2d_weight_grad(
    g: Array, x: Array, weight_shape: Shape, window: Window, groups: int
) -> Array:
    """g (N, F, OH, OW), x (N, C, H, W) → dweight (F, C / groups, kh, kw)."""
    g = g.swapaxes(0, 1).reshape(weight_shape[0], -1).T  # (N·OH·OW, F)
    rows = im2col(x, window)  # (N·OH·OW, C·kh·kw)
    filters_grad = g.T @ rows if groups == 1 else grouped.filters_grad(g, rows, groups)
    return filters_grad.reshape(weight_shape)


def _large(images: Array, weight_shape: Shape) -> bool:
    """Whether there is work enough to fuse: about one product per pixel and weight."""
    return images.size // max(1, images.shape[1]) * math.prod(weight_shape) >= SMALLEST_FUSED
