"""Changing an image's size, by interpolating or by trading channels for pixels."""

import math
import operator
from functools import lru_cache
from typing import Any

import numpy as np

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.resampling import Taps
from tinygrad_cnn.nn.arguments import one_of, per_axis, require_float, require_tensor
from tinygrad_cnn.ops.resampling import resample
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.tensors.precision import in_float32

_NEAREST = ("nearest", "nearest-exact")
_SMOOTH = {"linear": 1, "bilinear": 2, "bicubic": 2, "trilinear": 3}  # and the axes each resizes


@in_float32
def interpolate(
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resize the axes after (N, C) to `size`, or by `scale_factor`.

    `align_corners` lines up the centres of the corner pixels, and not their outer edges.
    `antialias` widens the filter when shrinking, so that every input pixel counts.
    """
    one_of("mode", mode, [*_NEAREST, *_SMOOTH, "area"])
    (require_tensor if mode in _NEAREST else require_float)("interpolate", input)
    old = input.array.shape[2:]
    if not old or _SMOOTH.get(mode, len(old)) != len(old):
        raise InputError(
            f"interpolate with mode {mode!r} expects (batch, channels) and "
            f"{_SMOOTH.get(mode, 'at least 1')} more axes, but got shape {tuple(input.shape)}"
        )
    if (size is None) == (scale_factor is None) or (size is not None and recompute_scale_factor):
        raise InputError(f"interpolate takes size or scale_factor; got {size} and {scale_factor}")
    if align_corners is not None and mode not in _SMOOTH:
        raise InputError(f"align_corners needs a mode that interpolates, not {mode!r}")
    if antialias and _SMOOTH.get(mode) != 2:
        raise InputError(f'antialias needs mode "bilinear" or "bicubic", not {mode!r}')

    factors = per_axis("scale_factor", scale_factor, len(old))
    if size is None:
        size = [math.floor(n * factor) for n, factor in zip(old, factors, strict=True)]
    new = [operator.index(n) for n in per_axis("size", size, len(old))]
    if min(*old, *new) < 1:
        raise InputError(f"interpolate cannot resize {tuple(old)} to {tuple(new)}")

    output = input
    for i in reversed(range(len(old))):
        stride = old[i] / new[i] if recompute_scale_factor or not factors[i] else 1 / factors[i]
        taps = _taps(old[i], new[i], float(stride), mode, bool(align_corners), antialias)
        output = resample(output, taps, 2 + i)
    return output


upsample = interpolate  # the older name


@lru_cache(maxsize=64)
def _taps(old: int, new: int, stride: float, mode: str, aligned: bool, antialias: bool) -> Taps:
    """The matrix that resizes one axis. Neighbouring outputs lie `stride` input pixels apart."""
    rows = np.arange(new)[:, None]
    if mode == "area":
        places, real = adaptive_spans(old, new)
        taken = real.nonzero()[0]
        return Taps((new, old), taken, places[real], 1 / real.sum(1)[taken])
    if mode in _NEAREST:
        stride = old / new if mode == "nearest" and new in (old, 2 * old) else stride
        # In float32, as PyTorch computes it: rounding decides which pixel is taken.
        centres = np.float32(stride) * (rows + 0.5 * (mode != "nearest")).astype(np.float32)
        return Taps((new, old), rows, np.minimum(centres.astype(int), old - 1), 1)

    if aligned:
        stride = (old - 1) / (new - 1) if new > 1 else 0
    elif old == new and mode != "bicubic" and not antialias:
        stride = 1
    centres = rows * stride if aligned and not antialias else (rows + 0.5) * stride - 0.5
    widening = max(stride, 1) if antialias else 1
    reach = math.ceil(widening * (2 if mode == "bicubic" else 1))
    places = np.floor(centres).astype(int) + np.arange(1 - reach, 1 + reach)
    distances = np.abs(places - centres) / widening
    if mode == "bicubic":
        weights = _cubic(distances, -0.5 if antialias else -0.75)
    else:
        weights = np.maximum(1 - distances, 0)
    if antialias:  # pixels past the edge are left out, where otherwise the edge is repeated
        weights *= (places >= 0) & (places < old)
        weights /= weights.sum(1, keepdims=True)
    return Taps((new, old), rows, np.clip(places, 0, old - 1), weights)


def _cubic(d: Array, a: float) -> Array:
    """Keys's cubic filter at distance d: 1 at 0, and 0 at 1 and from 2 on."""
    near = ((a + 2) * d - (a + 3)) * d**2 + 1
    far = a * (((d - 5) * d + 8) * d - 4)
    return np.where(d <= 1, near, far * (d < 2))


def adaptive_spans(size: int, count: int) -> tuple[Array, Array]:
    """Cut `size` places into `count` windows, which may overlap and differ in length.

    Returns each window's places, (count, longest), and which of them are real: a short window
    repeats its last place.
    """
    starts = np.arange(count)[:, None] * size // count
    stops = -(-np.arange(1, count + 1)[:, None] * size // count)
    places = starts + np.arange((stops - starts).max())
    return np.minimum(places, stops - 1), places < stops


def _regrouped(name: str, input: Tensor, divisors: tuple[int, int, int]) -> list[int]:
    """The last three sizes of `input`, each divided exactly by its divisor."""
    sizes = input.array.shape[-3:]
    if len(sizes) < 3 or any(d < 1 or n % d for n, d in zip(sizes, divisors, strict=True)):
        raise InputError(
            f"{name} expects (..., channels, height, width) divisible by {divisors} "
            f"but got shape {tuple(input.shape)}"
        )
    return [n // d for n, d in zip(sizes, divisors, strict=True)]


def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """(*, C·r², H, W) → (*, C, H·r, W·r): each run of r² channels becomes an r × r block."""
    r, batch = upscale_factor, input.shape[:-3]
    channels, height, width = _regrouped("pixel_shuffle", input, (r * abs(r), 1, 1))
    blocks = input.reshape(math.prod(batch) * channels, r, r, height, width).permute(0, 3, 1, 4, 2)
    return blocks.reshape(*batch, channels, height * r, width * r).clone()  # never a view


def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """(*, C, H·r, W·r) → (*, C·r², H, W), the inverse of `pixel_shuffle`."""
    r, batch = downscale_factor, input.shape[:-3]
    channels, height, width = _regrouped("pixel_unshuffle", input, (1, r, r))
    blocks = input.reshape(math.prod(batch) * channels, height, r, width, r).permute(0, 2, 4, 1, 3)
    return blocks.reshape(*batch, channels * r * r, height, width).clone()  # never a view
