"""Resizing, rotating and warping: each new pixel is a weighted sum of a few old ones.

PIL resamples its own pictures. Tensors (..., H, W) are resampled with tensor operations, so
gradients flow through them. Where a new pixel is just one old one, it is copied with no arithmetic,
so a NaN or an infinity does not spread. A mask always takes the nearest pixel.
"""

import enum
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from tinygrad_cnn import tensors as T
from tinygrad_cnn.errors import InputError, positive
from tinygrad_cnn.nn.functional import interpolate
from tinygrad_cnn.ops.indexing import gather
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.vision.pillow import Image
from tinygrad_cnn.vision.transforms.conversion import Picture, as_float, get_size, rounded_like

# isort: off
from tinygrad_cnn.vision.transforms.geometry import (
    Fill, Lengths, crop, fill_for, for_kind, height_and_width,
)  # fmt: skip
from tinygrad_cnn.vision.tv_tensors import Mask, moves_pixels


class InterpolationMode(enum.Enum):
    """How a value is found between the old pixels."""

    NEAREST = "nearest"
    NEAREST_EXACT = "nearest-exact"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    BOX = "box"
    HAMMING = "hamming"
    LANCZOS = "lanczos"


Interpolation: TypeAlias = InterpolationMode | str | int  # An int is one of PIL's constants.
NEAREST, BILINEAR = InterpolationMode.NEAREST, InterpolationMode.BILINEAR
BICUBIC, NEAREST_EXACT = InterpolationMode.BICUBIC, InterpolationMode.NEAREST_EXACT
PICTURES_ONLY = "works on PIL images only; put this transform before ToTensor()"
PIL_NAMES = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")  # By PIL's number.
PIL_FILTERS = [InterpolationMode(name) for name in PIL_NAMES]


def _mode(img: Any, interpolation: Interpolation, *for_tensors: Any) -> InterpolationMode:
    if not isinstance(interpolation, InterpolationMode):
        name = dict(enumerate(PIL_NAMES)).get(interpolation, interpolation)  # type: ignore[arg-type]
        if name not in [mode.value for mode in InterpolationMode]:
            raise InputError(f"interpolation must be an InterpolationMode but is {interpolation!r}")
        interpolation = InterpolationMode(name)
    if interpolation is NEAREST_EXACT:  # Only `resize` of a tensor has two ways to the nearest.
        is_resize = isinstance(img, Tensor) and NEAREST_EXACT in for_tensors
        return interpolation if is_resize else NEAREST
    if isinstance(img, Mask):
        return NEAREST
    if isinstance(img, Tensor) and interpolation not in for_tensors:
        raise InputError(f"{interpolation} {PICTURES_ONLY}")
    return interpolation


def _with_pil(img: Image.Image, call: Callable[[Any], Any]) -> Any:
    """Return `call(img)`. PIL mixes 16-bit pixels wrongly, so they go through 32 bits."""
    if not img.mode.startswith("I;16"):
        return call(img)
    pixels = np.asarray(img)
    wide = call(Image.fromarray(pixels.astype(np.int32)))
    return Image.fromarray(np.clip(wide, 0, 2**16 - 1).astype(pixels.dtype))


def resized_shape(height: int, width: int, size: Lengths, max_size: int | None) -> tuple[int, int]:
    """One number sets the shorter side and keeps the proportions; `max_size` caps the longer."""
    sides, is_pair = height_and_width(size), isinstance(size, Sequence) and len(size) == 2
    if max_size is not None and (is_pair or max_size <= sides[0]):
        raise InputError(f"Resize needs one size below max_size={max_size} but got size={size}")
    if is_pair:
        return sides
    short, long = sides[0], int(sides[0] * max(height, width) / min(height, width))
    if max_size is not None and long > max_size:
        short, long = int(max_size * short / long), max_size
    return (long, short) if width <= height else (short, long)


@moves_pixels
def resize(
    img: Picture,
    size: Lengths,
    interpolation: Interpolation = BILINEAR,
    max_size: int | None = None,
    antialias: bool | None = True,
) -> Picture:
    """Scale to `size`. With `antialias`, which PIL always has, shrinking averages all pixels."""
    old_height, old_width = get_size(img)
    height, width = resized_shape(old_height, old_width, size, max_size)
    mode = _mode(img, interpolation, NEAREST, NEAREST_EXACT, BILINEAR, BICUBIC)
    if isinstance(img, Image.Image):
        return _with_pil(img, lambda pic: pic.resize((width, height), PIL_FILTERS.index(mode)))
    if mode in (NEAREST, NEAREST_EXACT) or (height, width) == (old_height, old_width):
        rows, columns = _nearest(old_height, height, mode), _nearest(old_width, width, mode)
        return _gathered(img, rows[:, None], columns)
    planes = as_float(img).reshape(-1, 1, old_height, old_width)
    resized = interpolate(planes, (height, width), mode=mode.value, antialias=bool(antialias))
    return rounded_like(img, resized.reshape(*img.shape[:-2], height, width))


def _nearest(old: int, new: int, mode: InterpolationMode) -> np.ndarray:
    """Return the old position of each new pixel along an axis, in float32 as PyTorch finds it."""
    places = np.arange(new, dtype=np.float32) + (0.5 if mode is NEAREST_EXACT else 0)
    return (places * np.float32(old / new)).astype(int).clip(max=old - 1)


def resized_crop(
    img: Picture,
    top: int,
    left: int,
    height: int,
    width: int,
    size: Lengths,
    interpolation: Interpolation = BILINEAR,
    antialias: bool | None = True,
) -> Picture:
    """Cut out a box and scale it to `size`."""
    return resize(crop(img, top, left, height, width), size, interpolation, antialias=antialias)


@moves_pixels
def rotate(
    img: Picture,
    angle: float,
    interpolation: Interpolation = NEAREST,
    expand: bool = False,
    center: Sequence[float] | None = None,
    fill: Fill = None,
) -> Picture:
    """Turn anticlockwise by `angle` degrees. With `expand`, the image grows to lose no corner."""
    height, width = get_size(img)
    pivot = center or (width / 2, height / 2)
    if isinstance(img, Image.Image):
        mode = _mode(img, interpolation)
        if angle % 90 == 0 and _only_moves(_inverse_affine(-angle, (0, 0), 1, (0, 0), pivot)):
            mode = NEAREST
        options = {"expand": expand, "center": center, "fillcolor": fill_for(img, fill)}
        return _with_pil(img, lambda pic: pic.rotate(angle, PIL_FILTERS.index(mode), **options))
    if not expand:
        return affine(img, -angle, (0, 0), 1, 0, interpolation, fill, center)
    a, b, c, d, e, f = _inverse_affine(-angle, (0, 0), 1, (0, 0), pivot)
    # PIL's size, so that a mask still fits its picture.
    corners = [(x, y) for x in (0, width) for y in (0, height)]
    xs, ys = np.round([(a * x + b * y + c, d * x + e * y + f) for x, y in corners], 9).T
    columns, rows = (math.ceil(ends.max()) - math.floor(ends.min()) for ends in (xs, ys))
    if angle % 90 == 0 and center is None:
        rows, columns = (width, height) if angle % 180 else (height, width)
    x, y = (width - columns) / 2, (height - rows) / 2
    matrix = [a, b, a * x + b * y + c, d, e, d * x + e * y + f]
    return _warp(img, matrix, (rows, columns), interpolation, fill)


@moves_pixels
def affine(
    img: Picture,
    angle: float,
    translate: Sequence[float],
    scale: float,
    shear: float | Sequence[float],
    interpolation: Interpolation = NEAREST,
    fill: Fill = None,
    center: Sequence[float] | None = None,
) -> Picture:
    """Shear, turn clockwise and scale about `center`, then move by `translate` (x, y) pixels."""
    positive("affine's scale", scale)
    height, width = get_size(img)
    slants = (shear[0], shear[-1]) if isinstance(shear, Sequence) else (shear, 0)
    matrix = _inverse_affine(angle, translate, scale, slants, center or (width / 2, height / 2))
    return _warp(img, matrix, (height, width), interpolation, fill)


def _warp(
    img: Picture, matrix: list[float], size: tuple[int, int], interpolation: Any, fill: Fill
) -> Picture:
    """Make an image of `size`, in which `matrix` takes each position to its old one."""
    mode, fill = _mode(img, interpolation, NEAREST, BILINEAR), for_kind(img, fill)
    mode = NEAREST if mode is NEAREST or _only_moves(matrix) else mode
    if isinstance(img, Image.Image):
        warp = size[::-1], Image.Transform.AFFINE, matrix, PIL_FILTERS.index(mode)
        return _with_pil(img, lambda pic: pic.transform(*warp, fillcolor=fill_for(img, fill)))

    # Where each new pixel's centre comes from, in units where the old pixels' centres are whole.
    rows, columns = (axis + 0.5 for axis in np.indices(size, sparse=True))
    x, y = (a * columns + b * rows + c - 0.5 for a, b, c in (matrix[:3], matrix[3:]))
    if mode is NEAREST:
        return _pixels_at(img, x.round(), y.round(), fill)
    return rounded_like(img, _bilinear(as_float(img), x.round(9), y.round(9), fill))


def _only_moves(matrix: list[float]) -> bool:
    """Whether every new pixel's centre comes from an old one's, as in a quarter turn."""
    steps = [n for a, b, c in (matrix[:3], matrix[3:]) for n in (a, b, (a + b - 1) / 2 + c)]
    return all(abs(step - round(step)) < 1e-9 for step in steps)


def _pixels_at(img: Tensor, x: np.ndarray, y: np.ndarray, fill: Fill) -> Tensor:
    """Copy the pixels at the whole positions (x, y). Outside the image they are `fill`."""
    height, width = img.shape[-2:]
    rows, columns = y.clip(-1, height).astype(int) + 1, x.clip(-1, width).astype(int) + 1
    return _gathered(crop(img, -1, -1, height + 2, width + 2, fill), rows, columns)


def _gathered(img: Tensor, rows: np.ndarray, columns: np.ndarray) -> Tensor:
    """`img[..., rows, columns]`, for places inside the image."""
    *planes, height, width = img.shape
    places = rows * width + columns
    if math.prod(planes) > 4:
        return img.flatten(-2)[..., places]
    # For a single image, a position for each value is several times as fast.
    starts = np.arange(math.prod(planes)).reshape(planes) * (height * width)
    return gather(img, T.wrap(np.add.outer(starts, places)).to(img.device))


def _bilinear(img: Tensor, x: np.ndarray, y: np.ndarray, fill: Fill) -> Tensor:
    """Mix the four pixels around each position (x, y), by how near they are."""
    (columns, across), (rows, down) = _neighbours(x), _neighbours(y)
    columns, shares = columns[:, None], across[:, None] * down  # The four are (2, 2, H, W).
    mixed = _pixels_at(img, columns, rows, 0) * img.new_tensor(shares)
    warped = mixed.flatten(-4, -3).sum(dim=-3)
    if fill is None:
        return warped
    # As torchvision does, fade the edge once more, into `fill`.
    outside = (columns < 0) | (columns >= img.shape[-1]) | (rows < 0) | (rows >= img.shape[-2])
    bare = img.new_tensor((shares * outside).sum(axis=(0, 1)))
    return warped * (1 - bare) + bare * T.where(bare > 0, fill_for(img, fill), 0)


def _neighbours(position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the two whole positions around each `position`, and the share of each."""
    before = np.floor(position)
    part = position - before
    after = np.where(part > 0, before + 1, -1)  # With no share, read a 0: for 0 * NaN is NaN.
    return np.stack([before, after]), np.stack([1 - part, part])


def _inverse_affine(
    angle: float,
    translate: Sequence[float],
    scale: float,
    shear: Sequence[float],
    center: Sequence[float],
) -> list[float]:
    """Return the two rows of the matrix that takes a new position (x, y, 1) to its old one."""
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    slant_x, slant_y = map(math.tan, map(math.radians, shear))
    # [[a, b], [c, d]] is rotation @ shear along y @ shear along x. Its determinant is 1.
    a, c = cos + sin * slant_y, sin - cos * slant_y
    b, d = -sin - a * slant_x, cos - c * slant_x
    x, y = center[0] + translate[0], center[1] + translate[1]
    return [
        *(d / scale, -b / scale, center[0] - (d * x - b * y) / scale),
        *(-c / scale, a / scale, center[1] - (a * y - c * x) / scale),
    ]
