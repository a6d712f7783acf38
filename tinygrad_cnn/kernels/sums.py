"""Sums that stay accurate however many elements go into them."""

import math

import numpy as np

from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.dispatch import kernel

LONGEST_RUN = 1024  # float32 additions, one after another, whose rounding errors stay harmless


def count(shape: Shape, axes: tuple[int, ...]) -> int:
    """How many elements go into each result of a reduction."""
    return math.prod([shape[axis] for axis in axes])


@kernel
def total(x: Array, axes: tuple[int, ...], keepdims: bool) -> Array:
    """The sum over `axes`.

    NumPy adds pairwise, which is accurate, only along the axes that are innermost in memory.
    Along others it keeps a running total, and a long one needs float64.
    """
    if x.dtype == np.float16:
        return total(x.astype(np.float32), axes, keepdims).astype(np.float16)
    if x.size <= LONGEST_RUN or x.dtype.kind != "f" or count(x.shape, axes) <= LONGEST_RUN:
        return x.sum(axis=axes, keepdims=keepdims)
    pairwise = x.flags.c_contiguous and min(axes) == x.ndim - len(axes)
    wide = x.dtype if pairwise else np.float64
    return x.sum(axis=axes, keepdims=keepdims, dtype=wide).astype(x.dtype, copy=False)


@kernel
def running_total(x: Array, axis: int) -> Array:
    """The cumulative sum along `axis`."""
    drifts = x.dtype.kind == "f" and x.shape[axis] > LONGEST_RUN
    return x.cumsum(axis, np.float64 if drifts else None).astype(x.dtype, copy=False)
