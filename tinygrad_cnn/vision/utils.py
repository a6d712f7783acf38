"""Laying a batch of images out as one picture."""

import io
import math
import os
from collections.abc import Sequence
from typing import Any

from tinygrad_cnn import tensors as T
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.serialization.files import write_all
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.vision.transforms.conversion import to_pil_image


def make_grid(
    tensor: Tensor | Sequence[Tensor],
    nrow: int = 8,
    padding: int = 2,
    normalize: bool = False,
    value_range: tuple[float, float] | None = None,
    scale_each: bool = False,
    pad_value: float = 0.0,
) -> Tensor:
    """Tile images (N, C, H, W) into one image, `nrow` to a row. Grey images become RGB.

    `normalize` stretches `value_range`, by default the least to the greatest value, to 0..1:
    over the whole batch or, with `scale_each`, for each image.
    """
    images = (tensor if isinstance(tensor, Tensor) else T.stack(list(tensor))).detach()
    if not 2 <= images.ndim <= 4 or images.numel() == 0 or nrow < 1 or padding < 0:
        raise InputError(
            "make_grid needs images (N, C, H, W), nrow >= 1 and padding >= 0 but got shape "
            f"{tuple(images.shape)}, nrow={nrow} and padding={padding}"
        )
    images = images.reshape(*[1] * (4 - images.ndim), *images.shape)
    if images.shape[1] == 1:
        images = images.repeat(1, 3, 1, 1)
    if normalize and scale_each:
        images = T.stack([_stretch(image, value_range) for image in images])
    elif normalize:
        images = _stretch(images, value_range)

    count, channels, height, width = images.shape
    if count == 1:
        return images[0]
    columns = min(nrow, count)
    down, across = height + padding, width + padding
    shape = (channels, math.ceil(count / columns) * down + padding, columns * across + padding)
    grid = T.full(shape, pad_value, dtype=images.dtype, device=images.device)
    for position, image in enumerate(images):
        top, left = position // columns * down + padding, position % columns * across + padding
        grid[:, top : top + height, left : left + width] = image
    return grid


def _stretch(images: Tensor, value_range: tuple[float, float] | None) -> Tensor:
    low, high = value_range or (images.min().item(), images.max().item())
    return (images.clamp(low, high) - low) / max(high - low, 1e-5)


def save_image(
    tensor: Tensor | Sequence[Tensor], fp: Any, format: str | None = None, **grid_options: Any
) -> None:
    """Save `make_grid(tensor, **grid_options)`, whose values run from 0 to 1, to a path or file."""
    grid = make_grid(tensor, **grid_options)
    if grid.dtype != T.uint8:
        grid = (grid * 255 + 0.5).clamp(0, 255).to(T.uint8)
    encoded = io.BytesIO()  # Pillow does not check how much of a write arrived.
    encoded.name = os.fspath(fp) if isinstance(fp, str | os.PathLike) else getattr(fp, "name", "")
    to_pil_image(grid).save(encoded, format=format)
    write_all(fp, [encoded.getbuffer()])
