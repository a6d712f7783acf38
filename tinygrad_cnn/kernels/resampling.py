"""Weighted sums of a few neighbours along one axis: what resizing and mirroring come down to."""

import math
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
    def rounds(self) -> list[tuple[Array, Array, Array]]:
        """The rows, columns and weights of every row's first entry, then of every second one, …"""
        starts, lengths = self.starts[:-1], np.diff(self.starts)
        rounds = (starts[lengths > turn] + turn for turn in range(lengths.max()))
        return [(self.rows[some], self.columns[some], self.weights[some, None]) for some in rounds]


@kernel
def resample(x: Array, taps: Taps, axis: int) -> Array:
    """taps @ x, along `axis`."""
    xp = array_module(x)
    x = x.swapaxes(0, axis)
    slabs = xp.ascontiguousarray(x).reshape(len(x), math.prod(x.shape[1:]))
    out = xp.zeros((taps.shape[0], slabs.shape[1]), x.dtype)
    for turn, (rows, columns, weights) in enumerate(taps.rounds):
        terms = slabs.take(xp.asarray(columns), 0)
        terms *= xp.asarray(weights, x.dtype)
        places = slice(None) if len(rows) == len(out) else xp.asarray(rows)
        if turn:
            out[places] += terms
        else:  # so that a row of one entry is an exact copy, even of -0.0
            out[places] = terms
    return out.reshape(len(out), *x.shape[1:]).swapaxes(0, axis)
