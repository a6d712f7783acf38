"""Cross-entropy over few classes, in one launch and a sum."""

from typing import Any

import cupy
import numpy as np

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.gpu.launch import per_thread, thread
from tinygrad_cnn.kernels.gpu.softmax import LONGEST_ROW, peak_and_sum


def _row_losses(logits: Any, labels: Any, smoothing: Any, n: Any, wanted: Any, losses: Any) -> None:
    row = thread()
    if row < logits.shape[0]:
        peak, powers = peak_and_sum(logits, row)
        even, loss = smoothing / cupy.float32(logits.shape[1]), 0.0
        for k in range(logits.shape[1]):
            share = even + (1.0 - smoothing if k == labels[row] else 0.0)
            wanted[row, k] = share
            if share > 0.0:  # an impossible class that is not asked for costs nothing
                loss -= share * (logits[row, k] - peak - cupy.log(powers))
        losses[row] = loss / n


_launch = per_thread(_row_losses)


def cross_entropy(logits: Array, labels: Array, smoothing: float, n: int) -> Any:
    """logits (N, K), labels (N,) → the sum of the losses over `n`, and the targets (N, K)."""
    if logits.shape[1] > LONGEST_ROW:
        return NotImplemented
    one_hot, losses = cupy.empty(logits.shape, logits.dtype), cupy.empty(len(logits), logits.dtype)
    _launch(len(logits), logits, labels, np.float32(smoothing), np.float32(n), one_hot, losses)
    return losses.sum(), one_hot
