"""Resampling in one pass, in the input's own layout."""

import math

import numpy as np

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.fused.runtime import buffers
from tinygrad_cnn.kernels.fused.runtime.layout import (
    batch_first,
    batch_last,
    memory_order,
    readable,
)
from tinygrad_cnn.kernels.fused.runtime.threads import cut, parallel
from tinygrad_cnn.kernels.fused.simd.vectors import LANES, fma, load, splat, store
from tinygrad_cnn.kernels.resampling import Taps


def resample(x: Array, taps: Taps, axis: int) -> Array:
    """taps @ x, along `axis`."""
    if x.flags.c_contiguous and 0 < axis == x.ndim - 1 and len(x) >= LANES // 2:
        x = batch_first(batch_last(x))  # Along the innermost axis there would be no runs.
    order, back = memory_order(x)
    values, place = readable(x.transpose(order)), order.index(axis)
    before, after = values.shape[:place], values.shape[place + 1 :]
    out = buffers.empty((*before, taps.shape[0], *after))
    lines, run = math.prod(before), math.prod(after)
    _resample(
        *cut(lines, taps.shape[0] * run),
        values.reshape(lines, taps.shape[1], run),
        out.reshape(lines, taps.shape[0], run),
        taps.starts,
        taps.columns,
        taps.weights.astype(np.float32),
    )
    return out.transpose(back)


@parallel
def _resample(
    task: int, each: int, x: Array, out: Array, starts: Array, columns: Array, weights: Array
) -> None:
    """x and out are (lines, axis, run). All the elements of a run share their weights."""
    lines, rows, run = out.shape
    for line in range(task * each, min((task + 1) * each, lines)):
        for row in range(rows):
            # Adding to -0.0 changes nothing, so a row of one entry is an exact copy.
            zero = np.float32(-0.0 if starts[row] < starts[row + 1] else 0.0)
            if run == 1:
                number = zero
                for entry in range(starts[row], starts[row + 1]):
                    number += weights[entry] * x[line, columns[entry], 0]
                out[line, row, 0] = number
                continue
            for i in range(0, run, LANES):
                total = splat(zero)
                for entry in range(starts[row], starts[row + 1]):
                    total = fma(weights[entry], load(x, (line, columns[entry], i), run - i), total)
                store(out, (line, row, i), total, run - i)
