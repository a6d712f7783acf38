"""Transforms of images, under torchvision's names."""

# ruff: noqa: F403
from tinygrad_cnn.vision.transforms import (
    augmentation,
    autoaugment,
    composing,
    fixed,
    functional,
    recolouring,
    v2,
)
from tinygrad_cnn.vision.transforms.augmentation import *
from tinygrad_cnn.vision.transforms.autoaugment import *
from tinygrad_cnn.vision.transforms.composing import *
from tinygrad_cnn.vision.transforms.fixed import *
from tinygrad_cnn.vision.transforms.recolouring import *
from tinygrad_cnn.vision.transforms.resampling import InterpolationMode

__all__ = ["InterpolationMode", "functional", "v2"]
__all__ += augmentation.__all__
__all__ += autoaugment.__all__
__all__ += composing.__all__
__all__ += fixed.__all__
__all__ += recolouring.__all__
