"""Dropout. For one seed it multiplies by a fixed mask, so its gradient is the same dropout."""

from tinygrad_cnn.engine import op
from tinygrad_cnn.kernels import dropout as kernels
from tinygrad_cnn.kernels.arrays import Array


@op(x=lambda g, p, seed: dropout(g, p, seed), notation="{x} × mask / (1 − {p})")
def dropout(x: Array, p: float, seed: int) -> Array:
    """Zero each element with probability p, and divide the others by 1 - p."""
    return kernels.dropout(x, float(p), seed)
