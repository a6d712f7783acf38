"""The transforms as plain functions of a PIL picture or a tensor (..., C, H, W)."""

# isort: off
from tinygrad_cnn.vision.transforms.colour import (
    adjust_brightness, adjust_contrast, adjust_hue, adjust_saturation, adjust_sharpness,
    autocontrast, equalize, gaussian_blur, invert, posterize, solarize,
)  # fmt: skip
from tinygrad_cnn.vision.transforms.conversion import (
    get_dimensions, get_size, normalize, pil_to_tensor, rgb_to_grayscale, to_dtype, to_image,
    to_pil_image, to_tensor,
)  # fmt: skip
from tinygrad_cnn.vision.transforms.geometry import center_crop, crop, hflip, pad, vflip
from tinygrad_cnn.vision.transforms.resampling import (
    InterpolationMode, affine, resize, resized_crop, rotate,
)  # fmt: skip

horizontal_flip, vertical_flip = hflip, vflip  # Their names in v2.

__all__ = [
    "InterpolationMode", "adjust_brightness", "adjust_contrast", "adjust_hue", "adjust_saturation",
    "adjust_sharpness", "affine", "autocontrast", "center_crop", "crop", "equalize",
    "gaussian_blur", "get_dimensions", "get_size", "hflip", "horizontal_flip", "invert",
    "normalize", "pad", "pil_to_tensor", "posterize", "resize", "resized_crop", "rgb_to_grayscale",
    "rotate", "solarize", "to_dtype", "to_image", "to_pil_image", "to_tensor", "vertical_flip",
    "vflip",
]  # fmt: skip
