"""The transforms as plain functions of a PIL picture or a tensor (..., C, H, W)."""

# isort: off
from tinygrad_cnn.vision.transforms.conversion import (
    get_dimensions, normalize, pil_to_tensor, rgb_to_grayscale, to_dtype, to_image, to_pil_image,
    to_tensor,
)  # fmt: skip
from tinygrad_cnn.vision.transforms.geometry import center_crop, crop, hflip, pad, vflip
from tinygrad_cnn.vision.transforms.resampling import (
    InterpolationMode, affine, resize, resized_crop, rotate,
)  # fmt: skip

__all__ = [
    "InterpolationMode", "affine", "center_crop", "crop", "get_dimensions", "hflip", "normalize",
    "pad", "pil_to_tensor", "resize", "resized_crop", "rgb_to_grayscale", "rotate", "to_dtype",
    "to_image", "to_pil_image", "to_tensor", "vflip",
]  # fmt: skip
