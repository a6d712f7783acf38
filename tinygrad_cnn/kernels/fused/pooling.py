"""Pooling with no columns: each vector holds one pixel of several images.

Arrays are (planes, H, W, lanes). Pooling treats channels and samples alike, so the lanes are the
batch or, where that is too small to fill a vector, all the channels of all the samples.
"""

from functools import lru_cache

import numpy as np

from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.fused.runtime import buffers
from tinygrad_cnn.kernels.fused.runtime.layout import batch_first, batch_last, readable
from tinygrad_cnn.kernels.fused.runtime.threads import parallel, stripes
from tinygrad_cnn.kernels.fused.simd.integers import load_integers, store_integers
from tinygrad_cnn.kernels.fused.simd.vectors import LANES, load, prefetch, select, splat, store
from tinygrad_cnn.kernels.geometry import Window
from tinygrad_cnn.kernels.pooling import divisors, inside, window_places, winner_dtype

# These stand for None, which to Numba would be a second signature.
NO_WINNERS, NO_COUNTS = np.empty((0, 0, 0, 0), np.uint8), np.empty((0, 0), np.float32)


def max_pool2d(x: Array, window: Window) -> tuple[Array, Array]:
    """x (N, C, H, W) → each window's maximum and its winner, both (N, C, OH, OW)."""
    source = _to_lanes(x, window)
    rows, cols = _reach(x.shape[2:], window)
    shape = len(source), len(rows), len(cols), source.shape[3]
    out, winners = buffers.empty(shape), buffers.empty(shape, winner_dtype(window))
    kernel_w = window.kernel[1]
    _pool(*_lines(out), source, rows, cols, window.dilation, kernel_w, NO_COUNTS, out, winners)
    return _from_lanes(out, x.shape, window), _from_lanes(winners, x.shape, window)


def avg_pool2d(x: Array, window: Window, count_padding: bool, divisor: int | None) -> Array:
    """x (N, C, H, W) → each window's sum over its count, (N, C, OH, OW)."""
    source = _to_lanes(x, window)
    rows, cols = _reach(x.shape[2:], window)
    out = buffers.empty((len(source), len(rows), len(cols), source.shape[3]))
    counts = divisors(x.shape[2:], window, count_padding, divisor)
    _pool(*_lines(out), source, rows, cols, window.dilation, 0, counts, out, NO_WINNERS)
    return _from_lanes(out, x.shape, window)


def to_winners(upstream: Array, winners: Array, input_shape: Shape, window: Window) -> Array:
    """Each pixel collects from the windows that it won: (N, C, OH, OW) → (N, C, H, W)."""
    return _gather_back(upstream, _to_lanes(winners, window), NO_COUNTS, input_shape, window)


def avg_pool2d_grad(
    upstream: Array, input_shape: Shape, window: Window, count_padding: bool, divisor: int | None
) -> Array:
    """Each pixel collects a share from the windows over it: (N, C, OH, OW) → (N, C, H, W)."""
    counts = divisors(input_shape[2:], window, count_padding, divisor)
    return _gather_back(upstream, NO_WINNERS, counts, input_shape, window)


def _gather_back(
    upstream: Array, winners: Array, counts: Array, input_shape: Shape, window: Window
) -> Array:
    source = _to_lanes(upstream, window)
    out = buffers.empty((len(source), *input_shape[2:], source.shape[3]))
    rows, cols = _readers(input_shape[2:], window)
    _gradients(*_lines(out), source, winners, counts, rows, cols, window.kernel[1], out)
    return _from_lanes(out, input_shape, window)


def _channels_are_lanes(batch: int, window: Window) -> bool:
    """Whether that repays two transposes. Windows that overlap gain more from full vectors."""
    return batch < (min(8, LANES) if window.kernel == window.stride else LANES)


def _to_lanes(x: Array, window: Window) -> Array:
    if _channels_are_lanes(len(x), window):
        return readable(x.transpose(2, 3, 0, 1)).reshape(1, *x.shape[2:], -1)
    return batch_last(x)


def _from_lanes(lanes: Array, shape: Shape, window: Window) -> Array:
    """Values get the batch innermost again. Winners stay as they lie, for the backward pass."""
    if not _channels_are_lanes(shape[0], window):
        return batch_first(lanes)
    x = lanes.reshape(*lanes.shape[1:3], *shape[:2]).transpose(2, 3, 0, 1)
    return batch_first(batch_last(x)) if x.dtype == np.float32 else x


def _lines(out: Array) -> tuple[int, Array]:
    """A task writes some whole lines of some planes of the output."""
    return stripes(*out.shape[:2], out.shape[2] * out.shape[3])


@lru_cache(maxsize=64)
def _reach(size: Shape, window: Window) -> list[Array]:
    """For each output row, then column: where its window starts, and its elements in the image."""
    tables = []
    for places, real in zip(window_places(size, window), inside(size, window), strict=True):
        first = real.argmax(axis=1)
        tables.append(np.stack([places[:, 0], first, first + real.sum(axis=1)], axis=1))
    return tables


@lru_cache(maxsize=64)
def _readers(size: Shape, window: Window) -> list[Array]:
    """For each input row, then column: the (output, kernel element) pairs that read it.

    The lists are filled up with -1.
    """
    tables = []
    for length, places in zip(size, window_places(size, window), strict=True):
        readers: list[list[Shape]] = [[] for _ in range(length)]
        for reader, place in np.ndenumerate(places):
            if 0 <= place < length:
                readers[place].append(reader)
        most = max(map(len, readers))
        tables.append(np.array([found + [(-1, -1)] * (most - len(found)) for found in readers]))
    return tables


@parallel
def _pool(
    task: int,
    tasks: Array,
    x: Array,
    rows: Array,
    cols: Array,
    dilation: Shape,
    kernel_w: int,
    counts: Array,
    out: Array,
    winners: Array,
) -> None:
    """Take each window's maximum if there are `winners` to fill, and otherwise its average."""
    (_, first, end, low, high), (_, height, width, lanes) = tasks[task], x.shape
    pixels, down, across = x.reshape(-1), dilation[0] * width * lanes, dilation[1] * lanes
    for line in range((end - first) * (high - low)):
        plane, row = first + line // (high - low), low + line % (high - low)
        top, first_i, end_i = rows[row, 0], rows[row, 1], rows[row, 2]
        next_top = rows[row + 1, 0] if row + 1 < high else height + rows[low, 0]
        for col in range(len(cols)):
            left, first_j, end_j = cols[col, 0], cols[col, 1], cols[col, 2]
            corner = ((plane * height + top) * width + left) * lanes
            for n in range(0, lanes, LANES):
                sums, best, winner = splat(0), splat(-np.inf), splat(first_i * kernel_w + first_j)
                for i in range(first_i, end_i):
                    for j in range(first_j, end_j):
                        at = corner + i * down + j * across + n
                        prefetch(pixels, at + (next_top - top) * width * lanes)
                        value = load(pixels, at, lanes - n)
                        if len(winners):
                            better = (value > best) | (value != value)
                            best = select(better, value, best)
                            winner = select(better, i * kernel_w + j, winner)
                        else:
                            sums += value
                if len(winners):
                    store(out, (plane, row, col, n), best, lanes - n)
                    store_integers(winners, (plane, row, col, n), winner, lanes - n)
                else:
                    store(out, (plane, row, col, n), sums / counts[row, col], lanes - n)


@parallel
def _gradients(
    task: int,
    tasks: Array,
    upstream: Array,
    winners: Array,
    counts: Array,
    rows: Array,
    cols: Array,
    kernel_w: int,
    out: Array,
) -> None:
    """col2im turned round: each pixel collects from the windows over it, so it has one writer.

    It takes what it won if there are `winners`, and otherwise a share by the `counts`. A line gets
    the first term of all its pixels, and then each later one is added.
    """
    (_, first, end, low, high), (width, lanes) = tasks[task], out.shape[2:]
    for line in range((end - first) * (high - low)):
        plane, y = first + line // (high - low), low + line % (high - low)
        for down in range(rows.shape[1]):
            row, i = rows[y, down, 0], rows[y, down, 1]
            if row < 0 and down:
                break
            for across in range(cols.shape[1]):
                for x in range(width):
                    col, element = cols[x, across, 0], i * kernel_w + cols[x, across, 1]
                    if min(row, col) < 0:
                        for n in range(0, 0 if down or across else lanes, LANES):
                            store(out, (plane, y, x, n), 0, lanes - n)
                        continue
                    for n in range(0, lanes, LANES):
                        prefetch((upstream, winners), (plane + 1, row, col, n))
                        value = load(upstream, (plane, row, col, n), lanes - n)
                        if len(winners):
                            winner = load_integers(winners, (plane, row, col, n), lanes - n)
                            value = select(winner == element, value, 0)
                        else:
                            value /= counts[row, col]
                        if down or across:
                            value += load(out, (plane, y, x, n), lanes - n)
                        store(out, (plane, y, x, n), value, lanes - n)
