"""Convolution and its gradients, im2col and col2im.

Convolution is linear in the image and linear in the weight. So it and its two gradients are three
ops whose rules are one another, and derivatives of any order need nothing more.

The functions in `nn/functional/` have checked the arguments. The arithmetic is in `kernels/`.
"""

from tinygrad_cnn.engine import op
from tinygrad_cnn.kernels import columns as column_kernels
from tinygrad_cnn.kernels import convolution as kernels
from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.geometry import Window
from tinygrad_cnn.ops.normalization import channel_sum


@op(
    x=lambda g, weight, x_shape, window, groups: conv2d_input_grad(
        g, weight, x_shape, window, groups
    ),
    weight=lambda g, x, weight_shape, window, groups: conv2d_weight_grad(
        g, x, weight_shape, window, groups
    ),
    bias=lambda g: channel_sum(g),
    notation="{x} ⋆ {weight} + {bias}",
)
def conv2d(x: Array, weight: Array, bias: Array | None, window: Window, groups: int) -> Array:
    """im2col(x) @ weight.T + bias: (N, C, H, W) → (N, F, OH, OW)."""
    return kernels.conv2d(x, weight, bias, window, groups)


@op(
    upstream=lambda g, weight, window, groups: conv2d(g, weight, None, window, groups),
    weight=lambda g, upstream, weight_shape, window, groups: conv2d_weight_grad(
        upstream, g, weight_shape, window, groups
    ),
    notation="col2im({upstream} @ {weight})",
)
def conv2d_input_grad(
    upstream: Array, weight: Array, input_shape: Shape, window: Window, groups: int
) -> Array:
    """col2im(upstream @ weight): the input's gradient, and also transposed convolution."""
    return kernels.conv2d_input_grad(upstream, weight, input_shape, window, groups)


@op(
    upstream=lambda g, x, window, groups: conv2d(x, g, None, window, groups),
    x=lambda g, upstream, x_shape, window, groups: conv2d_input_grad(
        upstream, g, x_shape, window, groups
    ),
    notation="{upstream}ᵀ @ im2col({x})",
)
def conv2d_weight_grad(
    upstream: Array, x: Array, weight_shape: Shape, window: Window, groups: int
) -> Array:
    """upstream.T @ im2col(x): the weight's gradient."""
    return kernels.conv2d_weight_grad(upstream, x, weight_shape, window, groups)


@op(x=lambda g, x_shape, window: col2im(g, x_shape, window))
def im2col(x: Array, window: Window) -> Array:
    """Copy each window into a row: (N, C, H, W) → (N·OH·OW, C·kh·kw)."""
    return column_kernels.im2col(x, window)


@op(columns=lambda g, window: im2col(g, window))
def col2im(columns: Array, input_shape: Shape, window: Window) -> Array:
    """Add each row back into its window: (N·OH·OW, C·kh·kw) → (N, C, H, W)."""
    return column_kernels.col2im(columns, input_shape, window)
