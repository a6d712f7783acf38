"""The same transforms under the names of `torchvision.transforms.v2`, with ToImage and ToDtype."""

# ruff: noqa: F403
from tinygrad_cnn.vision.transforms import augmentation, fixed, functional
from tinygrad_cnn.vision.transforms.augmentation import *
from tinygrad_cnn.vision.transforms.augmentation import RandomCropV2 as RandomCrop
from tinygrad_cnn.vision.transforms.fixed import *
from tinygrad_cnn.vision.transforms.fixed import ToDtype, ToImage, Transform
from tinygrad_cnn.vision.transforms.resampling import InterpolationMode

__all__ = ["InterpolationMode", "RandomCrop", "ToDtype", "ToImage", "Transform", "functional"]
__all__ += augmentation.__all__
__all__ += fixed.__all__
