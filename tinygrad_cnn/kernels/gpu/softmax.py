"""Softmax of short rows, in one launch with a thread for each row."""

from typing import Any

import cupy

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.gpu.launch import device_rawkernel, per_thread, thread

LONGEST_ROW = 256  # beyond it, the definition's threads share a row to better effect


@device_rawkernel
def peak_and_sum(x: Any, row: Any) -> Any:
    """A row's largest element, and the sum of exp(x − that)."""
    peak, powers = x[row, 0], 0.0
    for k in range(x.shape[1]):
        peak = cupy.maximum(peak, x[row, k])
    for k in range(x.shape[1]):
        powers += cupy.exp(x[row, k] - peak)
    return peak, powers


def _softmax(x: Any, out: Any) -> None:
    row = thread()
    if row < x.shape[0]:
        peak, powers = peak_and_sum(x, row)
        for k in range(x.shape[1]):
            out[row, k] = cupy.exp(x[row, k] - peak) / powers


_launch = per_thread(_softmax)


def softmax(x: Array, axes: tuple[int, ...]) -> Any:
    """exp(x) / sum(exp(x)) in each row of x (N, K). Other shapes are left to the definition."""
    if x.ndim != 2 or axes != (1,) or x.shape[1] > LONGEST_ROW:
        return NotImplemented
    out = cupy.empty(x.shape, x.dtype)
    _launch(len(x), x, out)
    return out
