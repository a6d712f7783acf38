"""Transforms of images, under torchvision's names."""

# ruff: noqa: F403
from tinygrad_cnn.vision.transforms import augmentation, autoaugment, fixed, functional, v2
from tinygrad_cnn.vision.transforms.augmentation import *
from tinygrad_cnn.vision.transforms.autoaugment import *
from tinygrad_cnn.vision.transforms.composing import RandomApply, RandomChoice
from tinygrad_cnn.vision.transforms.fixed import *
from tinygrad_cnn.vision.transforms.resampling import InterpolationMode

__all__ = ["InterpolationMode", "RandomApply", "RandomChoice", "functional", "v2"]
__all__ += augmentation.__all__
__all__ += autoaugment.__all__
__all__ += fixed.__all__
