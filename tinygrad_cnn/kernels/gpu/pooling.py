"""Max pooling and its gradient, in one launch each and with no columns stored."""

from collections.abc import Callable
from functools import cache
from typing import Any

import cupy

from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.geometry import Window
from tinygrad_cnn.kernels.gpu.launch import own_pixel, per_thread, reader
from tinygrad_cnn.kernels.pooling import winner_dtype


@cache
def _kernels(window: Window) -> tuple[Callable[..., None], Callable[..., None]]:
    (height, width), (stride_h, stride_w), (pad_h, pad_w), (gap_h, gap_w) = window[:4]

    def largest(images: Any, out: Any, winners: Any) -> None:
        n, c, out_y, out_x = own_pixel(out)
        if n < out.shape[0]:
            best, winner = 0.0, -1
            for i in range(height):
                for j in range(width):
                    y, x = (
                        out_y * stride_h + i * gap_h - pad_h,
                        out_x * stride_w + j * gap_w - pad_w,
                    )
                    if y >= 0 and y < images.shape[2] and x >= 0 and x < images.shape[3]:
                        value = images[n, c, y, x]
                        if winner < 0 or value > best or value != value:
                            best, winner = value, i * width + j
            out[n, c, out_y, out_x] = best
            winners[n, c, out_y, out_x] = winners_type(winner)

    def winnings(upstream: Any, winners: Any, images: Any) -> None:
        n, c, y, x = own_pixel(images)
        if n < images.shape[0]:
            total = 0.0
            for i in range(height):
                out_y = reader(y + pad_h - i * gap_h, stride_h, upstream.shape[2])
                for j in range(width):
                    out_x = reader(x + pad_w - j * gap_w, stride_w, upstream.shape[3])
                    if out_y >= 0 and out_x >= 0 and winners[n, c, out_y, out_x] == i * width + j:
                        total += upstream[n, c, out_y, out_x]
            images[n, c, y, x] = total

    winners_type = winner_dtype(window)
    return per_thread(largest), per_thread(winnings)


def max_pool2d(x: Array, window: Window) -> tuple[Array, Array]:
    """x (N, C, H, W) → each window's maximum and its winner, both (N, C, OH, OW)."""
    shape = (*x.shape[:2], *window.output_size(*x.shape[2:]))
    out, winners = cupy.empty(shape, x.dtype), cupy.empty(shape, winner_dtype(window))
    _kernels(window)[0](out.size, x, out, winners)
    return out, winners


def to_winners(upstream: Array, winners: Array, input_shape: Shape, window: Window) -> Array:
    """Each pixel collects from the windows that it won: (N, C, OH, OW) → (N, C, H, W)."""
    images = cupy.empty(input_shape, upstream.dtype)
    _kernels(window)[1](images.size, upstream, winners, images)
    return images
