"""Dropout that hashes each position as it passes, and so never holds a mask."""

import numpy as np
from numpy import uint32

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.dropout import MULTIPLIERS, constants
from tinygrad_cnn.kernels.fused.runtime import buffers
from tinygrad_cnn.kernels.fused.runtime.layout import batch_first, batch_last, readable
from tinygrad_cnn.kernels.fused.runtime.threads import cut, parallel


def dropout(x: Array, p: float, seed: int) -> Array:
    """x / (1 - p) where the hash of the position keeps it, else 0."""
    start, salt, threshold, scale = constants(p, seed)
    in_order = x.flags.c_contiguous
    source = readable(x) if in_order else batch_last(x)
    out = buffers.empty(source.shape)
    run = x.size if in_order else len(x)
    keys = start, salt, threshold
    _dropout(*cut(x.size), source.ravel(), out.ravel(), run, keys, np.float32(scale))
    return out if in_order else batch_first(out)


@parallel
def _dropout(
    task: int, each: int, x: Array, out: Array, run: int, keys: tuple[int, ...], scale: float
) -> None:
    """Memory is in runs. Element k of run r has the position r + k * (the number of runs)."""
    start, salt, threshold = keys
    runs = len(x) // run
    first, end = task * each, min((task + 1) * each, len(x))
    for r in range(first // run, (end - 1) // run + 1):
        low, high = max(first, r * run), min(end, (r + 1) * run)
        offset = start + r + (low - r * run) * runs
        for k in range(high - low):
            # Numba widens integers to 64 bits at every step; the casts keep them at 32.
            bits = uint32(offset + k * runs)
            bits = uint32((bits ^ (bits >> 16)) * MULTIPLIERS[0])
            bits = uint32((bits ^ (bits >> 13) ^ salt) * MULTIPLIERS[1])
            kept = uint32(bits ^ (bits >> 16)) >= threshold
            i = np.uint64(low + k)  # Unsigned, or the test for a negative index bars vectors.
            out[i] = x[i] * (scale if kept else np.float32(0))
