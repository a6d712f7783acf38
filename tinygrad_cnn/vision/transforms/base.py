"""What all transforms share: one draw of settings serves every image and mask of a sample."""

import itertools
import warnings
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from tinygrad_cnn.errors import InputError, refuse_overrides, within
from tinygrad_cnn.nn import Module
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.vision.pillow import Image
from tinygrad_cnn.vision.transforms import draws, samples
from tinygrad_cnn.vision.transforms.conversion import describe, get_size

Params: TypeAlias = dict[str, Any]


@dataclass(eq=False, repr=False)
class Transform(Module):
    """Something to call on an image, or on a sample such as (image, label) or (image, mask).

    A subclass defines `forward`, or the steps that it calls. It may also be a model's layer.
    """

    _transformed_types: ClassVar[Any] = (Tensor, Image.Image)  # Other parts of a sample pass by.

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        private = ("_get_params", "_transform", "_call_kernel", "_needs_transform_list")
        refuse_overrides(cls, *private, cure="define make_params or transform instead")

    def __new__(cls, *args: Any, **options: Any) -> Self:
        """Start the module here, because a dataclass's `__init__` does not call its parent's."""
        Module.__init__(transform := super().__new__(cls))
        return transform

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        """Only hooks see the call: `viz.watch` would take a loader's transform for a model."""
        if self._hook_table:
            return super().__call__(*inputs, **options)
        return self.forward(*inputs, **options)

    def forward(self, img: Any, *others: Any) -> Any:
        """Check the inputs, draw this call's random settings, and apply them."""
        if others or isinstance(img, samples.CONTAINERS):
            return self._on_sample((img, *others) if others else img)
        self.check_inputs([img])
        return self.transform(img, self.make_params([img])) if self._happens() else img

    def _on_sample(self, sample: Any) -> Any:
        parts = samples.parts_of(sample)
        self.check_inputs(parts)
        chosen = samples.chosen(parts, self._transformed_types)
        images = list(itertools.compress(parts, chosen))
        if not images and not any(isinstance(part, Tensor | Image.Image) for part in parts):
            raise TypeError(
                f"{type(self).__name__} found no PIL image or tensor in "
                f"{list(map(describe, parts[:4]))}; for an array, put ToImage() before it"
            )
        if isinstance(self, Geometric):
            _check_that_all_move(type(self).__name__, parts, chosen)
        if not self._happens():
            return sample
        params = self.make_params(images)
        pairs = zip(parts, chosen, strict=True)
        return samples.rebuilt(sample, (self.transform(x, params) if c else x for x, c in pairs))

    def _happens(self) -> bool:
        return True

    def check_inputs(self, flat_inputs: list[Any]) -> None:
        """Raise if the sample, whose parts come in a list, cannot be transformed."""

    def make_params(self, flat_inputs: list[Any]) -> Params:
        """Draw the random settings for the sample's images and masks, which come in a list."""
        return {}

    def transform(self, inpt: Any, params: Params) -> Any:
        """Return one image or mask, changed with the settings from `make_params`."""
        raise NotImplementedError(f"{type(self).__name__} must define forward or transform")

    def extra_repr(self) -> str:
        """Return the settings that `print` shows."""
        return ", ".join(f"{field.name}={getattr(self, field.name)!r}" for field in fields(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.extra_repr()})"


def _check_that_all_move(name: str, parts: list[Any], chosen: list[bool]) -> None:
    """A mask that stays behind no longer fits its image, and training would not show it."""
    sizes = {tuple(get_size(part)) for part in itertools.compress(parts, chosen)}
    for part, moves in zip(parts, chosen, strict=True):
        shape = tuple(part.shape) if isinstance(part, Tensor | np.ndarray) and not moves else ()
        if sizes & {shape[-2:], shape[:2]}:
            warnings.warn(
                f"{name} leaves the {type(part).__name__} of shape {shape} as it is. To move it "
                "with the image, wrap it in tv_tensors.Mask or tv_tensors.Image",
                stacklevel=5,
            )


class Geometric(Transform):
    """A transform that moves pixels, and so applies to masks too."""


@dataclass(eq=False, repr=False)
class Sometimes(Transform):
    """A transform that happens with probability `p`."""

    p: float = 0.5

    def __post_init__(self) -> None:
        within(f"{type(self).__name__}'s p", self.p, 0, 1)

    def _happens(self) -> bool:
        return draws.share() < self.p


def first_of_one_size(transform: Transform, images: list[Any]) -> Any:
    """Return the first of `images`, if settings that are drawn for its size also fit the others."""
    if len(images) > 1 and len(sizes := {tuple(get_size(one)) for one in images}) > 1:
        raise InputError(
            f"{type(transform).__name__} needs images and masks of one size but got "
            f"{sorted(sizes)}; put Resize((height, width)) before it"
        )
    return images[0]
