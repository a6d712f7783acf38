"""Pooling. The gradient of a maximum goes to the pixel that won; that of an average is shared.

The functions in `nn/functional/` have checked the arguments. The arithmetic is in `kernels/`.
"""

from tinygrad_cnn.engine import op
from tinygrad_cnn.kernels import pooling as kernels
from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.geometry import Window


@op(x=lambda g, winners, x_shape, window: to_winners(g, winners, x_shape, window), extra="winners")
def max_pool2d(x: Array, window: Window) -> tuple[Array, Array]:
    """Each window's maximum: (N, C, H, W) → (N, C, OH, OW)."""
    return kernels.max_pool2d(x, window)


@op(x=lambda g, winners, x_shape, window: to_winners(g, winners, x_shape, window), extra="winners")
def min_pool2d(x: Array, window: Window) -> tuple[Array, Array]:
    """Each window's minimum: (N, C, H, W) → (N, C, OH, OW)."""
    return kernels.min_pool2d(x, window)


@op()
def max_indices(x: Array, window: Window) -> Array:
    """Where each window's maximum lies in its image, as row · W + column."""
    return kernels.max_indices(x, window)


@op(
    upstream=lambda g, winners, window: from_winners(g, winners, window),
    notation="to_winners({upstream})",
)
def to_winners(upstream: Array, winners: Array, input_shape: Shape, window: Window) -> Array:
    """col2im of rows that hold `upstream` at each window's winner and 0 elsewhere."""
    return kernels.to_winners(upstream, winners, input_shape, window)


@op(x=lambda g, winners, x_shape, window: to_winners(g, winners, x_shape, window))
def from_winners(x: Array, winners: Array, window: Window) -> Array:
    """The value of x at each window's winner: (N, C, H, W) → (N, C, OH, OW)."""
    return kernels.from_winners(x, winners, window)


@op(
    x=lambda g, x_shape, window, count_padding, divisor: avg_pool2d_grad(
        g, x_shape, window, count_padding, divisor
    )
)
def avg_pool2d(x: Array, window: Window, count_padding: bool, divisor: int | None) -> Array:
    """Each window's sum, over `divisor` or its number of pixels: (N, C, H, W) → (N, C, OH, OW)."""
    return kernels.avg_pool2d(x, window, count_padding, divisor)


@op(
    upstream=lambda g, window, count_padding, divisor: avg_pool2d(
        g, window, count_padding, divisor
    ),
    notation="share({upstream})",
)
def avg_pool2d_grad(
    upstream: Array, input_shape: Shape, window: Window, count_padding: bool, divisor: int | None
) -> Array:
    """col2im of rows that hold each window's `upstream` in equal shares."""
    return kernels.avg_pool2d_grad(upstream, input_shape, window, count_padding, divisor)
