"""Transforms that change an image's values at random. They leave a mask as it is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tinygrad_cnn import tensors as T
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.geometry import pair
from tinygrad_cnn.nn.arguments import require_tensor
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.vision.pillow import Image
from tinygrad_cnn.vision.transforms import functional as F
from tinygrad_cnn.vision.transforms import geometry
from tinygrad_cnn.vision.transforms.base import Params, Sometimes, Transform, first_of_one_size
from tinygrad_cnn.vision.transforms.draws import Span, span, uniform, up_to
from tinygrad_cnn.vision.transforms.moving import random_sides
from tinygrad_cnn.vision.tv_tensors import Mask

__all__ = ["ColorJitter", "GaussianBlur", "RandomErasing", "RandomGrayscale"]

FACTORS = ("brightness_factor", "contrast_factor", "saturation_factor", "hue_factor")
ADJUSTMENTS = (F.adjust_brightness, F.adjust_contrast, F.adjust_saturation, F.adjust_hue)


@dataclass(eq=False, repr=False)
class RandomErasing(Sometimes):
    """With probability `p`, covers a box of a tensor with `value`, or with noise for "random".

    `scale` bounds the box's share of the area, and `ratio` its height over its width.
    """

    scale: Sequence[float] = (0.02, 0.33)
    ratio: Sequence[float] = (0.3, 3.3)
    value: Any = 0
    inplace: bool = False

    @staticmethod
    def get_params(
        img: Tensor, scale: Sequence[float], ratio: Sequence[float], value: Any = None
    ) -> tuple[int, int, int, int, Tensor]:
        """Draw (top, left, height, width, cover). If no box fits, the image covers itself."""
        channels, height, width = F.get_dimensions(img)
        for rows, columns in random_sides(height * width, scale, ratio):
            if rows < height and columns < width:
                if value is None:
                    cover = T.randn(channels, rows, columns, device=img.device)
                else:
                    cover = geometry.fill_for(img, value)
                return up_to(height - rows), up_to(width - columns), rows, columns, cover
        return 0, 0, height, width, img

    def check_inputs(self, flat_inputs: list[Any]) -> None:
        """Refuse a PIL picture."""
        for part in flat_inputs:
            if len(flat_inputs) == 1 or isinstance(part, Image.Image):
                require_tensor("RandomErasing", part)

    def make_params(self, flat_inputs: list[Any]) -> Params:
        """Draw the box's row `i`, column `j`, height `h` and width `w`, and its cover `v`."""
        value = None if self.value == "random" else np.ravel(self.value).tolist()
        images = sorted(flat_inputs, key=lambda part: isinstance(part, Mask))
        img = first_of_one_size(self, images)
        *box, cover = self.get_params(img, scale=self.scale, ratio=self.ratio, value=value)
        return dict(zip("ijhw", box, strict=True), v=None if cover is img else cover)

    def transform(self, inpt: Any, params: Params) -> Any:
        """Cover the box."""
        top, left, height, width, cover = (params[key] for key in "ijhwv")
        if cover is not None and not isinstance(inpt, Mask):
            inpt = inpt if self.inplace else inpt.clone()
            inpt[..., top : top + height, left : left + width] = cover
        return inpt


@dataclass(eq=False, repr=False)
class ColorJitter(Transform):
    """Changes an image's brightness, contrast, saturation and hue, in a random order.

    Each setting is a range, or the largest change: of a factor from 1, or of the hue in turns.
    """

    brightness: Span | None = 0
    contrast: Span | None = 0
    saturation: Span | None = 0
    hue: Span | None = 0

    def __post_init__(self) -> None:
        for name, centre in {"brightness": 1, "contrast": 1, "saturation": 1, "hue": 0}.items():
            setting = getattr(self, name) or 0
            low, high = span(name, setting)
            if centre and not isinstance(setting, Sequence):
                low, high = max(1 + low, 0), 1 + high
            if name == "hue" and (low < -0.5 or high > 0.5):
                raise InputError(f"ColorJitter's hue lies from -0.5 to 0.5, but is {setting}")
            setattr(self, name, None if low == high == centre else (low, high))

    @staticmethod
    def get_params(brightness: Any, contrast: Any, saturation: Any, hue: Any) -> tuple[Any, ...]:
        """Draw the order of the four changes, then a value from each range that is not None."""
        spans = (brightness, contrast, saturation, hue)
        return T.randperm(4), *(None if ends is None else uniform(*ends) for ends in spans)

    def make_params(self, flat_inputs: list[Any]) -> Params:
        """Draw the order `fn_idx`, and `brightness_factor` and its like."""
        drawn = self.get_params(self.brightness, self.contrast, self.saturation, self.hue)
        return dict(zip(("fn_idx", *FACTORS), drawn, strict=True))

    def transform(self, inpt: Any, params: Params) -> Any:
        """Make the changes in their order."""
        for step in map(int, params["fn_idx"]):
            if (factor := params[FACTORS[step]]) is not None:
                inpt = ADJUSTMENTS[step](inpt, factor)
        return inpt


@dataclass(eq=False, repr=False)
class RandomGrayscale(Sometimes):
    """With probability `p`, makes an image grey. It keeps its number of channels."""

    p: float = 0.1

    def transform(self, inpt: Any, params: Params) -> Any:
        """Apply `functional.rgb_to_grayscale`."""
        return F.rgb_to_grayscale(inpt, F.get_dimensions(inpt)[0])


@dataclass(eq=False, repr=False)
class GaussianBlur(Transform):
    """Blurs with an odd `kernel_size`, and a sigma from the range `sigma`."""

    kernel_size: geometry.Lengths
    sigma: Any = (0.1, 2.0)

    def __post_init__(self) -> None:
        self.kernel_size = pair("kernel_size", self.kernel_size, least=1)
        self.sigma = span("sigma", np.resize(self.sigma, max(np.size(self.sigma), 2)).tolist())
        if math.prod(self.kernel_size) % 2 == 0 or self.sigma[0] <= 0:
            raise InputError(
                f"GaussianBlur needs an odd kernel_size and sigma above 0; got {self.extra_repr()}"
            )

    @staticmethod
    def get_params(sigma_min: float, sigma_max: float) -> float:
        """Draw a sigma."""
        return uniform(sigma_min, sigma_max)

    def make_params(self, flat_inputs: list[Any]) -> Params:
        """Draw `sigma`, the same along x and y."""
        return {"sigma": [self.get_params(*self.sigma)] * 2}

    def transform(self, inpt: Any, params: Params) -> Any:
        """Apply `functional.gaussian_blur`."""
        return F.gaussian_blur(inpt, self.kernel_size, params["sigma"])
