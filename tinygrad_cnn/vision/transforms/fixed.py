"""Transforms that always do the same thing. Each holds the settings of one plain function."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.tensors import Tensor, float32
from tinygrad_cnn.vision import tv_tensors
from tinygrad_cnn.vision.pillow import Image
from tinygrad_cnn.vision.transforms import functional as F
from tinygrad_cnn.vision.transforms.base import Geometric, Params, Transform
from tinygrad_cnn.vision.transforms.composing import Compose, Lambda
from tinygrad_cnn.vision.transforms.geometry import Fill, Lengths
from tinygrad_cnn.vision.transforms.resampling import BILINEAR, Interpolation
from tinygrad_cnn.vision.transforms.samples import is_plain_tensor

__all__ = [
    "CenterCrop", "Compose", "ConvertImageDtype", "Grayscale", "Lambda", "Normalize", "PILToTensor",
    "Pad", "Resize", "ToPILImage", "ToTensor",
]  # fmt: skip


class ToTensor(Transform):
    """A PIL picture or an array (H, W, C) of bytes becomes a float tensor (C, H, W) in 0..1."""

    _transformed_types = (Image.Image, np.ndarray)

    def transform(self, inpt: Any, params: Params) -> Any:
        """Apply `functional.to_tensor`."""
        return F.to_tensor(inpt)


class PILToTensor(Transform):
    """A PIL picture becomes a tensor (C, H, W) of the same values."""

    _transformed_types = (Image.Image,)

    def transform(self, inpt: Any, params: Params) -> Any:
        """Apply `functional.pil_to_tensor`."""
        return F.pil_to_tensor(inpt)


class ToImage(Transform):
    """A PIL picture, an array (H, W, C) or a tensor becomes a `tv_tensors.Image`, unscaled."""

    _transformed_types = (Tensor, Image.Image, np.ndarray)

    def transform(self, inpt: Any, params: Params) -> Any:
        """Apply `functional.to_image`."""
        return F.to_image(inpt)


@dataclass(eq=False, repr=False)
class ToPILImage(Transform):
    """A tensor (C, H, W) or an array (H, W, C) becomes a PIL picture."""

    mode: str | None = None

    _transformed_types = (is_plain_tensor, tv_tensors.Image, np.ndarray)

    def transform(self, inpt: Any, params: Params) -> Any:
        """Apply `functional.to_pil_image`."""
        return F.to_pil_image(inpt, self.mode)


class ToPureTensor(Transform):
    """A `tv_tensors.Image` or `Mask` becomes a plain tensor."""

    def transform(self, inpt: Any, params: Params) -> Any:
        """Drop the class, with no copy."""
        return Tensor(inpt) if isinstance(inpt, tv_tensors.TVTensor) else inpt


@dataclass(eq=False, repr=False)
class ToDtype(Transform):
    """Changes the dtype. With `scale`, bytes from 0 to 255 become floats from 0 to 1.

    One dtype is for images only. A dict gives each class its own: `{Mask: int64, "others": None}`.
    """

    dtype: Any
    scale: bool = False

    def transform(self, inpt: Any, params: Params) -> Any:
        """Apply `functional.to_dtype`."""
        if not isinstance(self.dtype, dict):
            is_mask = isinstance(inpt, tv_tensors.Mask)
            return inpt if is_mask else F.to_dtype(inpt, self.dtype, self.scale)
        if not self.dtype.keys() & {type(inpt), "others"}:
            raise InputError(
                f'ToDtype has no dtype for {type(inpt).__name__}; add one, or add "others": None'
            )
        dtype = self.dtype.get(type(inpt), self.dtype.get("others"))
        return inpt if dtype is None else F.to_dtype(inpt, dtype, self.scale)


class ConvertImageDtype(ToDtype):
    """The first version's name for `ToDtype(dtype, scale=True)`."""

    def __init__(self, dtype: Any = float32) -> None:
        super().__init__(dtype, scale=True)


@dataclass(eq=False, repr=False)
class Normalize(Transform):
    """(image - mean) / std, channel by channel."""

    mean: Sequence[float] | float
    std: Sequence[float] | float
    inplace: bool = False

    def transform(self, inpt: Any, params: Params) -> Any:
        """Apply `functional.normalize`."""
        return F.normalize(inpt, self.mean, self.std, self.inplace)


@dataclass(eq=False, repr=False)
class Grayscale(Transform):
    """The brightness of each pixel, in one channel or repeated in three."""

    num_output_channels: int = 1

    def transform(self, inpt: Any, params: Params) -> Any:
        """Apply `functional.rgb_to_grayscale`."""
        return F.rgb_to_grayscale(inpt, self.num_output_channels)


@dataclass(eq=False, repr=False)
class Resize(Geometric):
    """Scales to (height, width), or scales the shorter side to `size`."""

    size: Lengths
    interpolation: Interpolation = BILINEAR
    max_size: int | None = None
    antialias: bool | None = True

    def transform(self, inpt: Any, params: Params) -> Any:
        """Apply `functional.resize`."""
        return F.resize(inpt, self.size, self.interpolation, self.max_size, self.antialias)


@dataclass(eq=False, repr=False)
class CenterCrop(Geometric):
    """Cuts out the middle."""

    size: Lengths

    def transform(self, inpt: Any, params: Params) -> Any:
        """Apply `functional.center_crop`."""
        return F.center_crop(inpt, self.size)


@dataclass(eq=False, repr=False)
class Pad(Geometric):
    """Adds a border."""

    padding: Lengths
    fill: Fill = 0
    padding_mode: str = "constant"

    def transform(self, inpt: Any, params: Params) -> Any:
        """Apply `functional.pad`."""
        return F.pad(inpt, self.padding, self.fill, self.padding_mode)
