"""Cropping, padding and flipping a PIL picture or a tensor (..., H, W): pixels move unchanged."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from tinygrad_cnn.errors import InputError, one_of
from tinygrad_cnn.kernels.geometry import pair
from tinygrad_cnn.ops import shapes
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.vision.pillow import Image
from tinygrad_cnn.vision.transforms.conversion import Picture, describe, get_dimensions, get_size
from tinygrad_cnn.vision.tv_tensors import moves_pixels

Lengths: TypeAlias = int | Sequence[int]
Fill: TypeAlias = float | Sequence[float] | dict[Any, Any] | None

PADDING_MODES = ("constant", "edge", "reflect", "symmetric")


def height_and_width(size: Lengths) -> tuple[int, int]:
    """Read a size given as n, (n,) or (height, width)."""
    return pair("size", size, least=1)


def four_sides(padding: Lengths) -> list[int]:
    """Read a padding given as 1, 2 or 4 widths, as [left, top, right, bottom]."""
    widths = list(padding) if isinstance(padding, Sequence) else [padding]
    if len(widths) not in (1, 2, 4):
        raise InputError(f"Pad takes 1, 2 or 4 widths but got {padding}")
    return widths * (4 // len(widths))


def for_kind(img: Any, setting: Any) -> Any:
    """Read a setting that may be a dict, with an entry for each class and one for "others"."""
    if not isinstance(setting, dict):
        return setting
    kinds = (kind for kind in type(img).__mro__ if kind in setting)
    return setting.get(next(kinds, "others"))


def fill_for(img: Image.Image | Tensor, fill: Fill) -> Any:
    """Return `fill` as a tensor that broadcasts against `img`, or as the colour that PIL wants."""
    fill = for_kind(img, fill)
    if isinstance(img, Tensor):
        levels = img.new_tensor(fill or 0)
        if levels.numel() not in (1, get_dimensions(img)[0]):
            raise InputError(
                f"fill={fill} does not fit {describe(img)}; give one value for each channel. "
                'A mask can have its own: fill={tv_tensors.Mask: 255, "others": (0, 0, 0)}'
            )
        return levels.reshape(-1, 1, 1) if levels.numel() > 1 else levels
    if not fill:
        return 0
    values = fill if isinstance(fill, Sequence) else [fill]
    if len(values) == 1:
        values = [*values] * len(img.getbands())
    colour = tuple(values if img.mode == "F" else map(int, values))
    return colour[0] if len(colour) == 1 else colour


@moves_pixels
def crop(img: Picture, top: int, left: int, height: int, width: int, fill: Fill = 0) -> Picture:
    """Cut out a box. Any part of it that lies outside the image is `fill`."""
    (old_height, old_width), fill = get_size(img), for_kind(img, fill)
    inside = 0 <= top <= old_height - height and 0 <= left <= old_width - width
    if isinstance(img, Image.Image):
        box = img.crop((left, top, left + width, top + height))
        if fill and not inside:
            colour = fill_for(img, fill)
            if img.mode.startswith("I;16"):  # `paste` would cut a number to one byte.
                colour = Image.new(img.mode, box.size, colour)
            box.paste(colour, (0, 0, width, height))
            box.paste(img, (-left, -top))
        return box
    seen = img
    if top > 0 or left > 0 or top + height < old_height or left + width < old_width or inside:
        seen = img[..., max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
    if inside:
        return seen
    *planes, rows, columns = seen.array.shape
    row, column = min(max(-top, 0), height), min(max(-left, 0), width)
    if not fill:  # The usual case, at a third of the cost.
        margins = [(row, height - rows - row), (column, width - columns - column)]
        return shapes.pad(seen, [(0, 0)] * len(planes) + margins, 0)
    canvas = fill_for(img, fill).expand(*planes, height, width).clone()
    canvas[..., row : row + rows, column : column + columns] = seen
    return canvas


def center_crop(img: Picture, output_size: Lengths) -> Picture:
    """Cut out the middle. An image that is too small is padded with zeros."""
    (height, width), (old_height, old_width) = height_and_width(output_size), get_size(img)
    return crop(img, _half(old_height - height), _half(old_width - width), height, width)


def _half(spare: int) -> int:
    """As torchvision rounds it: to an even number when it crops, and towards 0 when it pads."""
    return round(spare / 2) if spare > 0 else int(spare / 2)


@moves_pixels
def pad(img: Picture, padding: Lengths, fill: Fill = 0, padding_mode: str = "constant") -> Picture:
    """Add a border: one width for all sides, (left and right, top and bottom), or all four.

    Four widths are in the order left, top, right, bottom.
    """
    one_of("Pad's padding_mode", padding_mode, PADDING_MODES)
    left, top, right, bottom = four_sides(padding)
    height, width = get_size(img)
    if padding_mode == "constant":
        return crop(img, -top, -left, top + height + bottom, left + width + right, fill)
    rows = _source_positions(height, top, bottom, padding_mode)
    columns = _source_positions(width, left, right, padding_mode)
    if isinstance(img, Image.Image):
        padded = img.crop((0, 0, len(columns), len(rows)))  # Keeps the mode and any palette.
        padded.frombytes(Image.fromarray(np.asarray(img)[rows][:, columns]).tobytes())
        return padded
    return img[..., rows, :][..., columns]


def _source_positions(length: int, before: int, after: int, mode: Any) -> np.ndarray:
    """Return the old position of each pixel along a padded axis. A negative width crops."""
    kept = np.arange(max(-before, 0), length - max(-after, 0))
    return np.pad(kept, (max(before, 0), max(after, 0)), mode)


@moves_pixels
def hflip(img: Picture) -> Picture:
    """Mirror left to right."""
    get_size(img)
    if isinstance(img, Image.Image):
        return img.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return img.flip(-1)


@moves_pixels
def vflip(img: Picture) -> Picture:
    """Mirror top to bottom."""
    get_size(img)
    if isinstance(img, Image.Image):
        return img.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
    return img.flip(-2)
