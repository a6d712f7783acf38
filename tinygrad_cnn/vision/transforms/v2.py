"""The transforms under the names of `torchvision.transforms.v2`, which has a few more."""

# ruff: noqa: F403
from tinygrad_cnn.vision.transforms import augmentation, fixed, functional
from tinygrad_cnn.vision.transforms.augmentation import *
from tinygrad_cnn.vision.transforms.base import Transform
from tinygrad_cnn.vision.transforms.composing import RandomApply
from tinygrad_cnn.vision.transforms.fixed import *
from tinygrad_cnn.vision.transforms.fixed import ToDtype, ToImage, ToPureTensor
from tinygrad_cnn.vision.transforms.mixing import CutMix, MixUp
from tinygrad_cnn.vision.transforms.resampling import InterpolationMode

# isort: split
# These differ from the first version's.
from tinygrad_cnn.vision.transforms.augmentation import RandomCropV2 as RandomCrop
from tinygrad_cnn.vision.transforms.autoaugment import RandAugmentV2 as RandAugment
from tinygrad_cnn.vision.transforms.autoaugment import TrivialAugmentWideV2 as TrivialAugmentWide
from tinygrad_cnn.vision.transforms.composing import LambdaV2 as Lambda
from tinygrad_cnn.vision.transforms.composing import RandomChoiceV2 as RandomChoice

__all__ = [
    "CutMix", "InterpolationMode", "Lambda", "MixUp", "RandAugment", "RandomApply", "RandomChoice",
    "RandomCrop", "ToDtype", "ToImage", "ToPureTensor", "Transform", "TrivialAugmentWide",
    "functional",
]  # fmt: skip
__all__ += augmentation.__all__
__all__ += fixed.__all__
