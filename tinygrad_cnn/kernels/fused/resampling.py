"""Resampling in one pass, in the input's own layout.

Arrays are (lines, axis, run). All the elements of a run share their weights, so a long run goes a
vector at a time. With short runs, the lanes of a vector pick their own sources instead.
"""

import math
from functools import lru_cache

import numpy as np

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.fused.runtime import buffers
from tinygrad_cnn.kernels.fused.runtime.layout import memory_order, readable
from tinygrad_cnn.kernels.fused.runtime.threads import cut, own, parallel
from tinygrad_cnn.kernels.fused.simd.vectors import LANES, fma, load, permute, select, splat, store
from tinygrad_cnn.kernels.resampling import Taps


def resample(x: Array, taps: Taps, axis: int) -> Array:
    """taps @ x, along `axis`."""
    order, back = memory_order(x)
    values, place = readable(x.transpose(order)), order.index(axis)
    before, after = values.shape[:place], values.shape[place + 1 :]
    out = buffers.empty((*before, taps.shape[0], *after))
    lines, run = math.prod(before), math.prod(after)
    tasks, arrays = cut(lines, taps.shape[0] * run), (values.ravel(), out.reshape(lines, -1))
    if run < LANES:
        _by_lanes(*tasks, *arrays, *_terms(taps, run))
    else:
        _by_runs(*tasks, *arrays, run, taps.starts, taps.columns, taps.weights.astype(np.float32))
    return out.transpose(back)


@lru_cache(maxsize=64)
def _terms(taps: Taps, run: int) -> tuple[Array, Array, Array, Array]:
    """Each vector of a line is a sum of terms: a vector of the source, permuted and weighted.

    Return where each vector's terms start, where each term is read, its order of lanes (-1 for
    none) and its weights, and the zeros that the sums start from.
    """
    within, vectors = np.arange(run), math.ceil(taps.shape[0] * run / LANES)
    target, source = ((i[:, None] * run + within).ravel() for i in (taps.rows, taps.columns))
    turn = (np.arange(len(taps.rows)) - taps.starts[taps.rows]).repeat(run)  # among a row's entries
    turns = turn.max(initial=0) + 1
    step, lowest = target // LANES * turns + turn, np.full(vectors * turns, source.max(initial=0))
    np.minimum.at(lowest, step, source)
    lane = (source - lowest[step]) % LANES
    keys, term = np.unique(step * (taps.shape[1] * run) + source - lane, return_inverse=True)
    steps, places = np.divmod(keys, taps.shape[1] * run)
    lanes = np.full((len(keys), 2, LANES), -1, np.float32)
    lanes[term, 0, target % LANES], lanes[term, 1, target % LANES] = lane, taps.weights.repeat(run)
    zeros = np.zeros(vectors * LANES, np.float32)
    zeros[target] = -0.0  # Adding to -0.0 changes nothing, so a row of one entry is an exact copy.
    return np.searchsorted(steps, np.arange(vectors + 1) * turns), places, lanes, zeros


@parallel
def _by_lanes(
    task: int,
    each: int,
    x: Array,
    out: Array,
    starts: Array,
    places: Array,
    lanes: Array,
    zeros: Array,
) -> None:
    lines, length = out.shape
    for line in own(task, each, lines):
        corner = line * (len(x) // lines)
        for i in range(0, length, LANES):
            total = load(zeros, i)
            for term in range(starts[np.uintp(i // LANES)], starts[np.uintp(i // LANES + 1)]):
                place, order = corner + places[np.uintp(term)], load(lanes, (term, 0, 0))
                picked = permute(load(x, place, len(x) - place), order)
                total = select(order < 0, total, fma(load(lanes, (term, 1, 0)), picked, total))
            store(out, (line, i), total, length - i)


@parallel
def _by_runs(
    task: int,
    each: int,
    x: Array,
    out: Array,
    run: int,
    starts: Array,
    columns: Array,
    weights: Array,
) -> None:
    for line in own(task, each, len(out)):
        corner = line * (len(x) // len(out))
        for row in range(len(starts) - 1):
            first, end = np.uintp(starts[row]), np.uintp(starts[row + 1])
            for i in range(0, run, LANES):
                total = splat(-0.0 if first < end else 0.0)
                for entry in range(first, end):
                    place = corner + columns[entry] * run + i
                    total = fma(weights[entry], load(x, place, run - i), total)
                store(out, (line, row * run + i), total, run - i)
