"""Drawing a pipeline's random settings before any of its steps has run.

This package's random transforms look only at an image's size, and the size after each step is
known. So the numbers can be drawn in PyTorch's order, image after image, while the pixels are moved
later: for a whole batch at once, or on another thread.
"""

import functools
from collections.abc import Container, Sequence
from typing import Any, TypeAlias

import numpy as np

from tinygrad_cnn.tensors import Tensor, wrap
from tinygrad_cnn.vision.transforms import autoaugment, fixed, moving, recolouring
from tinygrad_cnn.vision.transforms.base import Params
from tinygrad_cnn.vision.transforms.geometry import four_sides, height_and_width
from tinygrad_cnn.vision.transforms.resampling import resized_shape

Drawn: TypeAlias = list[Params | None]  # For each step. None leaves the step out.

TO_TENSOR = (fixed.ToTensor, fixed.PILToTensor, fixed.ToImage)
MOVE_PIXELS = (fixed.CenterCrop, fixed.Pad)
FIXED = (*TO_TENSOR, *MOVE_PIXELS, fixed.Resize, fixed.Grayscale, fixed.Normalize, fixed.ToDtype)
CROPS = (moving.RandomCrop, moving.RandomCropV2)
FLIPS = (moving.RandomHorizontalFlip, moving.RandomVerticalFlip)
FORESEEABLE = {
    *FIXED, *CROPS, *FLIPS, fixed.ToPureTensor, moving.RandomResizedCrop,
    moving.RandomRotation, moving.RandomAffine, recolouring.ColorJitter,
    recolouring.GaussianBlur, recolouring.RandomGrayscale, autoaugment.RandAugment,
    autoaugment.RandAugmentV2, autoaugment.TrivialAugmentWide, autoaugment.TrivialAugmentWideV2,
}  # fmt: skip


def is_ours(step: Any, kinds: Container[type]) -> bool:
    """Whether `step` is of one of `kinds`, with none of the user's code: no subclass, no hook."""
    return type(step) in kinds and not step._hook_table


def steps_of(transform: Any) -> list[Any]:
    """List a transform's steps, with each `Compose` opened."""
    if is_ours(transform, [fixed.Compose]):
        return [step for part in transform.transforms for step in steps_of(part)]
    return [] if transform is None else [transform]


def is_foreseeable(step: Any) -> bool:
    """Whether `draw` and `apply` together give just what calling `step` gives."""
    pads_twice = type(step) is moving.RandomCrop and step.pad_if_needed
    return is_ours(step, FORESEEABLE) and not (pads_twice or getattr(step, "expand", False))


def draw(steps: Sequence[Any], height: int, width: int) -> Drawn:
    """Draw what the steps would, for one image of this size."""
    drawn = []
    for step in steps:
        drawn.append(step.make_params([_blank(height, width)]) if step._happens() else None)
        if type(step) is fixed.Resize:
            height, width = resized_shape(height, width, step.size, step.max_size)
        elif type(step) is fixed.Pad:
            left, top, right, bottom = four_sides(step.padding)
            height, width = top + height + bottom, left + width + right
        elif hasattr(step, "size"):
            height, width = height_and_width(step.size)
    return drawn


def apply(steps: Sequence[Any], drawn: Drawn, image: Any) -> Any:
    """Take `image` through the steps, with the settings from `draw`."""
    for step, params in zip(steps, drawn, strict=True):
        image = image if params is None else step.transform(image, params)
    return image


@functools.lru_cache(maxsize=32)
def _blank(height: int, width: int) -> Tensor:
    return wrap(np.broadcast_to(np.uint8(0), (max(height, 0), max(width, 0))))
