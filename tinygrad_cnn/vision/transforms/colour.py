"""Changing the values of a PIL picture or a tensor (..., C, H, W), while its pixels stay in place.

Pillow changes its own pictures. A tensor runs from 0 to `white`: 255 for uint8, and 1 for floats.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_cnn import tensors as T
from tinygrad_cnn.errors import InputError, within
from tinygrad_cnn.kernels.geometry import pair
from tinygrad_cnn.nn.arguments import per_axis
from tinygrad_cnn.tensors import Tensor, devices
from tinygrad_cnn.vision import filters
from tinygrad_cnn.vision.pillow import Image, ImageEnhance, ImageOps
from tinygrad_cnn.vision.transforms.conversion import (
    Picture,
    as_float,
    get_dimensions,
    pil_to_tensor,
    rgb_to_grayscale,
    rounded_like,
    to_dtype,
    to_pil_image,
)
from tinygrad_cnn.vision.tv_tensors import changes_values


def white(img: Any) -> int:
    """Return the greatest value of an image. Refuse what is not grey or RGB, in bytes or floats."""
    channels = get_dimensions(img)[0]
    if isinstance(img, Image.Image):
        return 255
    is_float = img.dtype.is_floating_point
    if channels not in (1, 3) or img.ndim < 3 or not (is_float or img.dtype == T.uint8):
        raise InputError(
            "A change of colour takes a uint8 or float tensor (..., 1 or 3, H, W) but got "
            f"{img.dtype} with shape {tuple(img.shape)}; wrap a mask in tv_tensors.Mask"
        )
    return 1 if is_float else 255


def _check_factor(img: Any, name: str, factor: float) -> None:
    white(img)
    if factor < 0:
        raise InputError(f"{name}_factor must be at least 0 but is {factor}; 1 changes nothing")


def _blend(img: Tensor, dull: Tensor, factor: float) -> Tensor:
    """A factor of 0 gives `dull`, 1 gives `img`, and more goes further from `dull`."""
    return _clipped(img, as_float(img) * float(factor) + dull * (1 - float(factor)))


def _clipped(img: Tensor, result: Tensor) -> Tensor:
    return result.clamp(0, white(img)).to(img.dtype)


@changes_values
def adjust_brightness(img: Picture, brightness_factor: float) -> Picture:
    """Multiply by the factor: 0 gives black."""
    _check_factor(img, "brightness", brightness_factor)
    if isinstance(img, Image.Image):
        return ImageEnhance.Brightness(img).enhance(brightness_factor)
    return _clipped(img, as_float(img) * float(brightness_factor))


@changes_values
def adjust_contrast(img: Picture, contrast_factor: float) -> Picture:
    """Scale each value's distance from the image's mean grey: 0 gives a flat grey."""
    _check_factor(img, "contrast", contrast_factor)
    if isinstance(img, Image.Image):
        return ImageEnhance.Contrast(img).enhance(contrast_factor)
    mean = as_float(rgb_to_grayscale(img)).mean((-3, -2, -1), keepdim=True)
    return _blend(img, mean, contrast_factor)


@changes_values
def adjust_saturation(img: Picture, saturation_factor: float) -> Picture:
    """Scale each value's distance from its pixel's grey: 0 gives a grey image."""
    _check_factor(img, "saturation", saturation_factor)
    if isinstance(img, Image.Image):
        return ImageEnhance.Color(img).enhance(saturation_factor)
    if img.shape[-3] == 1:
        return img
    return _blend(img, as_float(rgb_to_grayscale(img)), saturation_factor)


@changes_values
def adjust_sharpness(img: Picture, sharpness_factor: float) -> Picture:
    """Scale each value's distance from a 3×3 blur: 0 gives the blur. The border stays."""
    _check_factor(img, "sharpness", sharpness_factor)
    if isinstance(img, Image.Image):
        return ImageEnhance.Sharpness(img).enhance(sharpness_factor)
    x, blurred = as_float(img), img.clone()
    rows = x[..., :-2, :] + x[..., 1:-1, :] + x[..., 2:, :]
    boxes = rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]
    blurred[..., 1:-1, 1:-1] = rounded_like(img, (boxes + 4 * x[..., 1:-1, 1:-1]) / 13)
    return _blend(img, as_float(blurred), sharpness_factor)


@changes_values
def adjust_hue(img: Picture, hue_factor: float) -> Picture:
    """Turn each colour round the colour wheel, by -0.5 to 0.5 of a turn."""
    white(img)
    within("hue_factor", hue_factor, -0.5, 0.5)
    if get_dimensions(img)[0] == 1:
        return img
    if isinstance(img, Image.Image):
        hue, *others = img.convert("HSV").split()
        turned = hue.point([(level + int(hue_factor * 255)) % 256 for level in range(256)])
        return Image.merge("HSV", [turned, *others]).convert(img.mode)
    x = img if img.dtype.is_floating_point else img / 255
    red, green, blue = x.split(1, dim=-3)
    high = red.maximum(green).maximum(blue)
    chroma = high - red.minimum(green).minimum(blue)
    # The hue, in sixths of a turn from red: green is at 2 and blue at 4.
    others = T.where(green == high, blue - red + 2 * chroma, red - green + 4 * chroma)
    sixths = T.where(red == high, green - blue, others) / (chroma + (chroma == 0))
    away = sixths + x.new_tensor([[[6 * hue_factor - own]] for own in (0, 2, 4)])
    distance = (away - 6 * (away / 6).round()).abs()
    # A channel is at `high` within a sixth of its own hue, and at its lowest beyond two sixths.
    return to_dtype(high - chroma * (distance - 1).clamp(0, 1), img.dtype, scale=True)


@changes_values
def invert(img: Picture) -> Picture:
    """Return the negative."""
    top = white(img)
    return ImageOps.invert(img) if isinstance(img, Image.Image) else top - img


@changes_values
def solarize(img: Picture, threshold: float) -> Picture:
    """Invert the values from `threshold` up."""
    top = white(img)
    if isinstance(img, Image.Image):
        return ImageOps.solarize(img, threshold)  # type: ignore[arg-type]
    return T.where(img >= threshold, top - img, img)


@changes_values
def posterize(img: Picture, bits: int) -> Picture:
    """Keep only the highest `bits` of each value's eight."""
    if bits not in range(9):
        raise InputError(f"posterize keeps 0 to 8 bits, not {bits}")
    if white(img) == 1:
        return (img * 2**bits).floor().clamp(0, 2**bits - 1) / 2**bits
    if isinstance(img, Image.Image):
        return ImageOps.posterize(img, bits)
    return img & (256 - 2 ** (8 - bits))


@changes_values
def autocontrast(img: Picture) -> Picture:
    """Stretch each channel, so that it runs from black to white. A flat one stays."""
    top = white(img)
    if isinstance(img, Image.Image):
        return ImageOps.autocontrast(img)
    low, high = (as_float(extreme((-2, -1), keepdim=True)) for extreme in (img.amin, img.amax))
    flat = low == high
    scale = (high - low).masked_fill(flat, top).reciprocal() * top
    return _clipped(img, (img - low.masked_fill(flat, 0)) * scale)


@changes_values
def equalize(img: Picture) -> Picture:
    """Map each channel's 256 levels, so that all become about equally common. No gradient flows."""
    white(img)
    if isinstance(img, Image.Image):
        return ImageOps.equalize(img)
    planes = devices.on_host(to_dtype(img, T.uint8, scale=True).array).copy()
    for plane in planes.reshape(-1, *img.shape[-2:]):
        counts = np.bincount(plane.ravel())
        if step := counts[:-1].sum() // 255:  # The pixels for each new level.
            darker = counts.cumsum() - counts
            plane[...] = ((darker + step // 2) // step).clip(max=255).take(plane)
    return to_dtype(T.wrap(planes).to(img.device), img.dtype, scale=True)


@changes_values
def gaussian_blur(
    img: Picture, kernel_size: int | Sequence[int], sigma: float | Sequence[float] | None = None
) -> Picture:
    """Average with weights exp(−distance² / 2σ²). As in torchvision, a pair is (x, y)."""
    get_dimensions(img)
    if isinstance(img, Image.Image) and img.mode in ("P", "PA"):
        raise InputError(
            'gaussian_blur cannot average a palette\'s indices; use img.convert("RGB")'
        )
    x = pil_to_tensor(img) if isinstance(img, Image.Image) else img
    size, sigmas = pair("kernel_size", kernel_size, least=1), per_axis("sigma", sigma, 2)
    blurred = rounded_like(x, filters.gaussian_blur(as_float(x), size[::-1], sigmas[::-1]))
    return to_pil_image(blurred, img.mode) if isinstance(img, Image.Image) else blurred
