"""Sums down the rows of a matrix, such as a bias's gradient. CuPy's `sum` is slow to start."""

from typing import Any

import cupy

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.gpu.launch import per_thread, thread
from tinygrad_cnn.kernels.sums import LONGEST_RUN


def _column_sums(matrix: Any, sums: Any) -> None:
    column = thread()
    if column < sums.size:
        running = 0.0
        for row in range(matrix.shape[0]):
            running += matrix[row, column]
        sums[column] = running


_launch = per_thread(_column_sums)


def column_sums(matrix: Array) -> Array:
    """Add up the rows: (M, N) → (N,)."""
    if len(matrix) > LONGEST_RUN:
        return matrix.sum(axis=0)
    sums = cupy.empty(matrix.shape[1], matrix.dtype)
    _launch(sums.size, matrix, sums)
    return sums


def total(x: Array, axes: tuple[int, ...], keepdims: bool) -> Any:
    """The sum over `axes`."""
    if x.ndim == 2 and axes == (0,) and not keepdims:
        return column_sums(x)
    return x.sum(axis=axes, keepdims=keepdims)  # a tree of additions, so float32 is enough
