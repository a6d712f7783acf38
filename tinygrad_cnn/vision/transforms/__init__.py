"""Transforms of images, under torchvision's names."""

# ruff: noqa: F403
from tinygrad_cnn.vision.transforms import augmentation, fixed, functional, v2
from tinygrad_cnn.vision.transforms.augmentation import *
from tinygrad_cnn.vision.transforms.fixed import *
from tinygrad_cnn.vision.transforms.resampling import InterpolationMode

__all__ = ["InterpolationMode", "functional", "v2"]
__all__ += augmentation.__all__
__all__ += fixed.__all__
