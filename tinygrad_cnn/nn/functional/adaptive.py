"""Pooling whose windows are sized to give the output's size, whatever the input's size is.

Along an axis of n pixels, window i of m runs from floor(i · n / m) up to ceil((i + 1) · n / m).
"""

from typing import Any

from tinygrad_cnn import tensors as T
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.nn.arguments import Sizes, as_images, like_input, per_axis
from tinygrad_cnn.nn.functional.pooling import Maxima, avg_pool2d, each_like_input, max_pool2d
from tinygrad_cnn.nn.functional.resampling import adaptive_spans, interpolate
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.tensors.dtypes import require_floating


def adaptive_avg_pool1d(input: Tensor, output_size: Sizes) -> Tensor:
    """The mean of each of `output_size` windows: (N, C, L) → (N, C, output_size)."""
    return _average(1, input, output_size)


def adaptive_avg_pool2d(input: Tensor, output_size: Any) -> Tensor:
    """The mean of each window: (N, C, H, W) → (N, C, *output_size). A size of None keeps its axis.

    An `output_size` of 1 is global average pooling.
    """
    return _average(2, input, output_size)


def adaptive_max_pool1d(input: Tensor, output_size: Sizes, return_indices: bool = False) -> Maxima:
    """The maximum of each of `output_size` windows: (N, C, L) → (N, C, output_size)."""
    return _maximum(1, input, output_size, return_indices)


def adaptive_max_pool2d(input: Tensor, output_size: Any, return_indices: bool = False) -> Maxima:
    """Each window's maximum: (N, C, H, W) → (N, C, *output_size). A size of None keeps its axis."""
    return _maximum(2, input, output_size, return_indices)


def _average(axes: int, input: Tensor, output_size: Any) -> Tensor:
    images, size = _prepare(f"adaptive_avg_pool{axes}d", input, output_size, axes)
    height, width = images.array.shape[2:]
    if size == [1, 1]:
        return like_input(images.mean((2, 3), keepdim=True), input, axes)
    if height % size[0] == 0 and width % size[1] == 0:
        return like_input(avg_pool2d(images, (height // size[0], width // size[1])), input, axes)
    return like_input(interpolate(images, size, mode="area"), input, axes)


def _maximum(axes: int, input: Tensor, output_size: Any, return_indices: bool) -> Maxima:
    images, size = _prepare(f"adaptive_max_pool{axes}d", input, output_size, axes)
    height, width = images.array.shape[2:]
    if height % size[0] == 0 and width % size[1] == 0:
        kernel = height // size[0], width // size[1]
        result = max_pool2d(images, kernel, return_indices=return_indices)
        return each_like_input(result, input, axes)
    # Lay the windows side by side, all at one size, so that ordinary pooling can take them.
    (rows, _), (columns, _) = adaptive_spans(height, size[0]), adaptive_spans(width, size[1])
    places = T.tensor(rows.reshape(-1, 1) * width + columns.ravel(), device=input.device)
    tiles, kernel = images.flatten(2)[:, :, places], (rows.shape[1], columns.shape[1])
    result = max_pool2d(tiles, kernel, return_indices=return_indices)
    if return_indices:  # as places in the image, not in the tiles
        result = result[0], places.flatten().long()[result[1]]
    return each_like_input(result, input, axes)


def _prepare(name: str, input: Tensor, output_size: Any, axes: int) -> tuple[Tensor, list[int]]:
    """The input as (N, C, H, W), and the output's height and width."""
    images = as_images(name, input, axes)
    require_floating(name, images.dtype)
    wanted = (None, *per_axis("output_size", output_size, axes))[-2:]
    given = images.array.shape[2:]
    size = [old if new is None else new for old, new in zip(given, wanted, strict=True)]
    if min(*size, *given) < 1:
        raise InputError(f"{name} cannot pool shape {tuple(input.shape)} to size {output_size}")
    return images, size
