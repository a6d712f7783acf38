"""Sums in two stages: threads add up short pieces, and the definition adds up the pieces."""

import math
from typing import Any

from tinygrad_cnn.kernels import sums
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.fused.runtime import buffers
from tinygrad_cnn.kernels.fused.runtime.layout import memory_order, readable
from tinygrad_cnn.kernels.fused.runtime.threads import cut, own, parallel
from tinygrad_cnn.kernels.fused.simd import vectors
from tinygrad_cnn.kernels.fused.simd.vectors import LANES, load, splat, store

TERMS = 64  # that a piece adds into each lane


def total(x: Array, axes: tuple[int, ...], keepdims: bool) -> Any:
    """The sum over `axes`."""
    order, back = memory_order(x)
    summed = [place for place, axis in enumerate(order) if axis in axes and x.shape[axis] > 1]
    if not summed:
        return NotImplemented
    # The pieces are cut from the innermost summed axes that are neighbours in memory.
    start = end = summed[-1] + 1
    while start - 1 in summed:
        start -= 1
    values = readable(x.transpose(order))
    before, after = values.shape[:start], values.shape[end:]
    values = values.reshape(math.prod(before), -1, math.prod(after))
    outer, length, inner = values.shape
    piece = min(length, TERMS * LANES if inner == 1 else TERMS)
    pieces = buffers.empty((outer, math.ceil(length / piece), inner))
    _add_pieces(*cut(pieces.size // inner, piece * inner), values, piece, pieces)
    pieces = pieces.reshape(*before, -1, *[1] * (end - start - 1), *after).transpose(back)
    return sums.total.__wrapped__(pieces, axes, keepdims)  # type: ignore[attr-defined]


@parallel
def _add_pieces(task: int, each: int, x: Array, piece: int, out: Array) -> None:
    """x is (outer, length, inner) and out is (outer, pieces, inner)."""
    outer, pieces, inner = out.shape
    rows = x.reshape(outer, x.shape[1] * inner)
    for item in own(task, each, outer * pieces):
        row, index = divmod(item, pieces)
        start, end = index * piece, min((index + 1) * piece, x.shape[1])
        if inner == 1:
            lanes = splat(0)
            for i in range(start, end, LANES):
                lanes += load(rows, (row, i), end - i)
            out[row, index, 0] = vectors.total(lanes)
        else:
            for j in range(0, inner, LANES):
                lanes = splat(0)
                for i in range(start, end):
                    lanes += load(x, (row, i, j), inner - j)
                store(out, (row, index, j), lanes, inner - j)


def running_total(x: Array, axis: int) -> Array:
    """The cumulative sum along `axis`."""
    values = readable(x.swapaxes(axis, -1))
    out = buffers.empty(values.shape)
    rows = values.reshape(-1, values.shape[-1])
    count, each = cut(*rows.shape)
    _run_along(count, each, rows, out.reshape(rows.shape))
    return out.swapaxes(axis, -1)


@parallel
def _run_along(task: int, each: int, rows: Array, out: Array) -> None:
    for row in own(task, each, len(rows)):
        running = 0.0  # float64, so a long row does not drift
        for place in range(rows.shape[1]):
            running += rows[row, place]
            out[row, place] = running
