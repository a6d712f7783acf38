"""Transforms that vary each image at random, so that a model never sees the same one twice.

Each draws its numbers in torchvision's order: one seed gives the same images in both libraries.
`get_params` makes the draws, with torchvision's arguments, and `make_params` names them.
"""

# ruff: noqa: F403
from tinygrad_cnn.vision.transforms import moving, recolouring
from tinygrad_cnn.vision.transforms.moving import *
from tinygrad_cnn.vision.transforms.moving import RandomCropV2 as RandomCropV2
from tinygrad_cnn.vision.transforms.recolouring import *

__all__: list[str] = []
__all__ += moving.__all__
__all__ += recolouring.__all__
