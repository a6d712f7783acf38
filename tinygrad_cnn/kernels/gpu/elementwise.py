"""ReLU and its gradient. A fused function starts sooner than a ufunc that must convert a 0."""

import cupy

from tinygrad_cnn.kernels.arrays import Array


@cupy.fuse()
def relu(x: Array) -> Array:
    """max(x, 0). NaN stays NaN."""
    return cupy.where(x <= 0, 0, x)


@cupy.fuse()
def relu_grad(upstream: Array, out: Array) -> Array:
    """`upstream`, but 0 wherever the ReLU put out 0."""
    return cupy.where(out <= 0, 0, upstream)
