"""Pooling is im2col and one number from each row. Its gradient fills the rows, and ends in col2im.

Each channel is pooled alone, as an image of its own. So here the matrix has N·C·OH·OW rows, each
of kh·kw pixels. A row's *winner* is the place of its maximum. Element (i, j) has place i · kw + j.

`@in_pieces` runs a definition on a few samples at a time, if its matrix would be too large.
`@kernel` hands large inputs to a faster form, which computes the same.
"""

import math
from functools import lru_cache

import numpy as np

from tinygrad_cnn.kernels.arrays import Array, Shape, array_module
from tinygrad_cnn.kernels.columns import col2im, im2col
from tinygrad_cnn.kernels.dispatch import kernel
from tinygrad_cnn.kernels.elementwise import masked
from tinygrad_cnn.kernels.geometry import Window
from tinygrad_cnn.kernels.pieces import in_pieces

SMALLEST_FUSED = 1024  # pixels; a definition here makes many NumPy calls, so fusing pays early


@kernel(large=lambda x, *_: x.size >= SMALLEST_FUSED)
@in_pieces
def max_pool2d(x: Array, window: Window) -> tuple[Array, Array]:
    """x (N, C, H, W) → each window's maximum and its winner, both (N, C, OH, OW)."""
    lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    rows = im2col(x.reshape(_planes(x.shape)), window, fill=lowest)  # (N·C·OH·OW, kh·kw)
    out = rows.max(axis=1).reshape(*x.shape[:2], *window.output_size(*x.shape[2:]))
    winners = _argmax(rows, out, x.shape[2:], window)
    return out, winners


@kernel(large=lambda upstream, winners, shape, window: math.prod(shape) >= SMALLEST_FUSED)
@in_pieces
def to_winners(upstream: Array, winners: Array, input_shape: Shape, window: Window) -> Array:
    """Give each window's gradient to the pixel that won it: (N, C, OH, OW) → (N, C, H, W)."""
    places = array_module(winners).arange(math.prod(window.kernel), dtype=winners.dtype)
    rows = masked(upstream.ravel(), places[:, None] == winners.ravel()).T  # 0 but at the winner
    return col2im(rows, _planes(input_shape), window).reshape(input_shape)


@kernel(large=lambda x, *_: x.size >= SMALLEST_FUSED)
@in_pieces
def avg_pool2d(x: Array, window: Window, count_padding: bool, divisor: int | None) -> Array:
    """x (N, C, H, W) → each window's sum over its count (see `divisors`), (N, C, OH, OW)."""
    counts = array_module(x).asarray(divisors(x.shape[2:], window, count_padding, divisor), x.dtype)
    rows = im2col(x.reshape(_planes(x.shape)), window)
    return rows.sum(axis=1).reshape(*x.shape[:2], *counts.shape) / counts


@kernel(large=lambda upstream, shape, *_: math.prod(shape) >= SMALLEST_FUSED)
@in_pieces
def avg_pool2d_grad(
    upstream: Array, input_shape: Shape, window: Window, count_padding: bool, divisor: int | None
) -> Array:
    """Share each window's gradient equally among its pixels: (N, C, OH, OW) → (N, C, H, W)."""
    counts = divisors(input_shape[2:], window, count_padding, divisor)
    shares = upstream / array_module(upstream).asarray(counts, upstream.dtype)
    rows = np.broadcast_to(shares.reshape(-1, 1), (shares.size, math.prod(window.kernel)))
    return col2im(rows, _planes(input_shape), window).reshape(input_shape)


def min_pool2d(x: Array, window: Window) -> tuple[Array, Array]:
    """x (N, C, H, W) → each window's minimum and its winner, by min(x) = −max(−x)."""
    reverse = np.negative if x.dtype.kind == "f" else np.invert  # -x would overflow an integer
    out, winners = max_pool2d(reverse(x), window)
    return reverse(out), winners


@in_pieces
def from_winners(x: Array, winners: Array, window: Window) -> Array:
    """Read x at each window's winner: (N, C, H, W) → (N, C, OH, OW)."""
    rows = im2col(x.reshape(_planes(x.shape)), window)
    return rows[array_module(x).arange(winners.size), winners.ravel()].reshape(winners.shape)


def _planes(shape: Shape) -> Shape:
    """Make each channel an image of its own: (N, C, H, W) → (N·C, 1, H, W)."""
    return (shape[0] * shape[1], 1, *shape[2:])


def _argmax(rows: Array, maxima: Array, size: Shape, window: Window) -> Array:
    """`rows.argmax(axis=1)` by PyTorch's rules for ties, in the shape of the rows' `maxima`.

    `size` is the height and width of the images.
    """
    # The first of equals wins. In all the rows at once, count the pixels before the maximum.
    winners: Array = np.zeros_like(maxima, winner_dtype(window))
    before_maximum = np.ones_like(maxima, bool)
    for pixels in rows.T:
        before_maximum &= pixels.reshape(maxima.shape) != maxima
        winners += before_maximum
    if any(window.padding):  # Padding never wins, not even against a pixel of -inf.
        winners = np.maximum(winners, array_module(rows).asarray(_first_pixels(size, window)))
    if np.isnan(maxima).any():  # NaN beats everything, even an earlier NaN.
        for place, pixels in enumerate(rows.T):
            winners[np.isnan(pixels).reshape(maxima.shape)] = place
    return winners


def max_indices(x: Array, window: Window) -> Array:
    """x (N, C, H, W) → where each maximum lies in its image, as row · W + column, in int64."""
    xp = array_module(x)
    i, j = np.divmod(max_pool2d(x, window)[1].astype(np.int64), window.kernel[1])
    rows, cols = (xp.asarray(places[:, 0]) for places in window_places(x.shape[2:], window))
    return (rows[:, None] + i * window.dilation[0]) * x.shape[3] + cols + j * window.dilation[1]


def winner_dtype(window: Window) -> type:
    """The smaller of two integer types that can number the kernel's elements."""
    return np.uint8 if window.kernel[0] * window.kernel[1] <= 256 else np.int32


def window_places(size: Shape, window: Window) -> list[Array]:
    """Return the input rows (OH, kh) and columns (OW, kw) that the windows read.

    Those below 0 or from `size` up are padding.
    """
    return [
        np.add.outer(np.arange(outputs) * stride - padding, np.arange(elements) * dilation)
        for outputs, elements, stride, padding, dilation in zip(
            window.output_size(*size), *window[:4], strict=True
        )
    ]


def inside(size: Shape, window: Window) -> list[Array]:
    """Which of the `window_places` are pixels and not padding: (OH, kh) and (OW, kw)."""
    return [
        (places >= 0) & (places < length)
        for places, length in zip(window_places(size, window), size, strict=True)
    ]


@lru_cache(maxsize=64)
def _first_pixels(size: Shape, window: Window) -> Array:
    """Each window's first kernel element that is not padding, (OH, OW)."""
    rows, cols = inside(size, window)
    places = np.add.outer(rows.argmax(axis=1) * window.kernel[1], cols.argmax(axis=1))
    return places.astype(winner_dtype(window))


@lru_cache(maxsize=64)
def divisors(size: Shape, window: Window, count_padding: bool, divisor: int | None) -> Array:
    """What each window's sum is divided by, (OH, OW): `divisor`, else the number of its pixels.

    Padding counts if `count_padding` says so. The overhang of `ceil_mode` never does.
    """
    rows, cols = inside(size, window)
    if count_padding:
        bottom, right = np.add(size, window.end_padding or window.padding)
        down, across = window_places(size, window)
        rows, cols = down < bottom, across < right
    counts = np.outer(rows.sum(axis=1), cols.sum(axis=1)).astype(np.float32)
    return counts if divisor is None else np.full_like(counts, divisor)
