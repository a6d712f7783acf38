"""Weighted sums of a few neighbours along one axis: what resizing and mirroring come down to."""

from functools import cached_property
from typing import Any

import numpy as np

from tinygrad_cnn.kernels.arrays import Array, Shape, array_module
from tinygrad_cnn.kernels.dispatch import kernel


class Taps:
    """A sparse matrix of `shape`: entry i adds `weights[i] * x[columns[i]]` to `out[rows[i]]`.

    Entries of weight 0 are left out, since 0 · NaN and 0 · inf would be NaN.
    """

    def __init__(self, shape: Shape, rows: Array, columns: Array, weights: Any) -> None:
        rows, columns, weights = map(np.ravel, np.broadcast_arrays(rows, columns, weights))
        order = np.argsort(rows, kind="stable")
        order = order[abs(weights[order]) > 1e-12]  # what is smaller is a 0 with a rounding error
        self.shape = shape
        self.rows, self.columns, self.weights = rows[order], columns[order], weights[order]
        self.starts = np.searchsorted(self.rows, np.arange(shape[0] + 1))  # each row's first entry

    @cached_property
    def transposed(self) -> "Taps":
        """The matrix that carries gradients back."""
        return Taps(self.shape[::-1], self.columns, self.rows, self.weights)

    @cached_property
    def rounds(self) -> list[Array]:
        """Every row's first entry, then every second one, and so on: no row twice in a round."""
        starts, lengths = self.starts[:-1], np.diff(self.starts)
        return [starts[lengths > turn] + turn for turn in range(lengths.max())]


@kernel
def resample(x: Array, taps: Taps, axis: int) -> Array:
    """taps @ x, along `axis`."""
    xp = array_module(x)
    slabs = xp.ascontiguousarray(x.swapaxes(0, axis))  # so that picking one is a plain copy
    out = xp.zeros((taps.shape[0], *slabs.shape[1:]), x.dtype)
    for turn, entries in enumerate(taps.rounds):
        terms = slabs[xp.asarray(taps.columns[entries])]
        terms *= xp.asarray(taps.weights[entries], x.dtype).reshape(-1, *[1] * (x.ndim - 1))
        rows = slice(None) if len(entries) == len(out) else xp.asarray(taps.rows[entries])
        if turn:
            out[rows] += terms
        else:  # so that a row of one entry is an exact copy, even of -0.0
            out[rows] = terms
    return out.swapaxes(0, axis)
