"""Measurements of arrays that several checks need."""

import math

import numpy as np

from tinygrad_cnn.kernels.arrays import Array

# A gradient has vanished or exploded when its size is this many times off the output's.
SIZE_FACTOR = 1e4
# A ReLU unit is off for about half of all inputs, so it takes several to tell that it is dead.
MIN_OBSERVATIONS = 16
MIN_ALL_OFF = 8  # numbers; fewer are often all off by chance


def fault_in(*arrays: Array) -> str:
    """The worst that the arrays hold: "NaN", "inf" or nothing."""
    suspect = [array for array in arrays if not np.isfinite(array).all()]
    return "NaN" if any(np.isnan(array).any() for array in suspect) else "inf" * bool(suspect)


def rms(array: Array) -> float:
    """The typical size of an element: the root of the mean square."""
    flat = array.ravel(order="K").astype(np.float64)
    return math.sqrt(float(np.einsum("i,i", flat, flat)) / max(flat.size, 1))


def dead_units(x: Array) -> tuple[Array, float]:
    """Which units of a ReLU's input (N, units, ...) are all off, and the share that is surely dead.

    In a trained network, most channels may be off for one image that lacks their patterns. So in a
    small batch a channel counts only if its inputs lie further below 0 than they are spread out.
    """
    others = tuple(range(1, x.ndim - 1))
    most = x.max(axis=0).max(axis=others)
    sure = dead = most <= 0
    if x.size >= MIN_ALL_OFF and dead.all():
        return dead, 1.0
    if len(x) < MIN_OBSERVATIONS:
        sure = most <= x.min(axis=0).min(axis=others) - most
    return dead, float(sure.mean()) if x.size >= MIN_OBSERVATIONS * dead.size else 0.0
