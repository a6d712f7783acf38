"""Augmentations that pick their changes at random from one table of fourteen."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from tinygrad_cnn.errors import InputError, within
from tinygrad_cnn.vision.transforms import colour, draws
from tinygrad_cnn.vision.transforms import functional as F
from tinygrad_cnn.vision.transforms.base import Geometric, Params, first_of_one_size
from tinygrad_cnn.vision.transforms.geometry import Fill
from tinygrad_cnn.vision.transforms.resampling import NEAREST, Interpolation
from tinygrad_cnn.vision.tv_tensors import Mask

__all__ = ["RandAugment", "TrivialAugmentWide"]

MOVES = ("ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate")
FACTORS = {
    "Brightness": F.adjust_brightness,
    "Color": F.adjust_saturation,
    "Contrast": F.adjust_contrast,
    "Sharpness": F.adjust_sharpness,
}
AUTOMATIC = {"AutoContrast": F.autocontrast, "Equalize": F.equalize}
SIGNED = (*MOVES, *FACTORS)
CHANGES = ("Identity", *SIGNED, "Posterize", "Solarize", *AUTOMATIC)


class _Policy(Geometric):
    num_magnitude_bins: int
    interpolation: Interpolation
    fill: Fill

    _is_v2: ClassVar[bool] = False  # The two versions draw a sign differently.

    def _draw(self, limits: list[float], level: int | None) -> tuple[str, float]:
        """Draw a change, and its amount. `limits` are for each of `SIGNED`, then Posterize."""
        name, bins = CHANGES[draws.up_to(len(CHANGES) - 1)], self.num_magnitude_bins
        if name == "Identity" or name in AUTOMATIC:
            return name, 0
        level = draws.up_to(bins - 1) if level is None else level
        if name == "Posterize":
            return name, 8 - round(level / ((bins - 1) / limits[-1]))
        if name == "Solarize":
            white = 1 if self._is_v2 else 255
            return name, _between(white, 0, level, bins) / white
        amount = _between(0, limits[SIGNED.index(name)], level, bins)
        is_negative = draws.share() <= 0.5 if self._is_v2 else draws.up_to(1)
        return name, -amount if is_negative else amount

    def transform(self, inpt: Any, params: Params) -> Any:
        """Make the `changes` in turn. A mask gets only those that move pixels."""
        for name, amount in params["changes"]:
            if name in MOVES:
                inpt = self._move(inpt, name, amount)
            elif not isinstance(inpt, Mask):
                inpt = _recolour(inpt, name, amount)
        return inpt

    def _move(self, img: Any, name: str, amount: float) -> Any:
        if name == "Rotate":
            return F.rotate(img, amount, self.interpolation, fill=self.fill)
        x, y = (amount, 0) if name.endswith("X") else (0, amount)
        if name.startswith("Translate"):
            return F.affine(img, 0, (int(x), int(y)), 1, 0, self.interpolation, self.fill)
        shear = [math.degrees(math.atan(slope)) for slope in (x, y)]
        return F.affine(img, 0, (0, 0), 1, shear, self.interpolation, self.fill, center=(0, 0))


def _recolour(img: Any, name: str, amount: float) -> Any:
    if name in FACTORS:
        return FACTORS[name](img, 1 + amount)
    if name == "Posterize":
        return F.posterize(img, int(amount))
    if name == "Solarize":
        return F.solarize(img, amount * colour.white(img))
    return AUTOMATIC[name](img) if name in AUTOMATIC else img


def _between(start: float, end: float, level: int, bins: int) -> float:
    """`torch.linspace(start, end, bins)[level]` to its last bit, which can decide a whole pixel."""
    start, end = float(np.float32(start)), float(np.float32(end))
    step = float(np.float32((end - start) / (bins - 1)))
    value = start + step * level if level < bins // 2 else end - step * (bins - 1 - level)
    return float(np.float32(value))


@dataclass(eq=False, repr=False)
class RandAugment(_Policy):
    """`num_ops` random changes, each of strength `magnitude` out of `num_magnitude_bins`."""

    num_ops: int = 2
    magnitude: int = 9
    num_magnitude_bins: int = 31
    interpolation: Interpolation = NEAREST
    fill: Fill = None

    def __post_init__(self) -> None:
        bins = self.num_magnitude_bins
        if self.num_ops < 0 or bins < 2 or self.magnitude not in range(bins):
            raise InputError(
                "RandAugment needs num_ops >= 0, at least 2 bins, and a whole magnitude from 0 to "
                f"{bins - 1}; got {self.extra_repr()}"
            )

    def make_params(self, flat_inputs: list[Any]) -> Params:
        """Draw the `changes`, as (name, amount)."""
        height, width = F.get_size(first_of_one_size(self, flat_inputs))
        limits = [0.3, 0.3, 150 / 331 * width, 150 / 331 * height, 30, 0.9, 0.9, 0.9, 0.9, 4]
        return {"changes": [self._draw(limits, self.magnitude) for _ in range(self.num_ops)]}


@dataclass(eq=False, repr=False)
class TrivialAugmentWide(_Policy):
    """One random change, of a random strength."""

    num_magnitude_bins: int = 31
    interpolation: Interpolation = NEAREST
    fill: Fill = None

    def __post_init__(self) -> None:
        within("TrivialAugmentWide's num_magnitude_bins", self.num_magnitude_bins, 2)

    def make_params(self, flat_inputs: list[Any]) -> Params:
        """Draw the one entry of `changes`, as (name, amount)."""
        first_of_one_size(self, flat_inputs)
        return {"changes": [self._draw([0.99, 0.99, 32, 32, 135, *[0.99] * 4, 6], None)]}


class RandAugmentV2(RandAugment):
    """`v2.RandAugment`."""

    _is_v2 = True


class TrivialAugmentWideV2(TrivialAugmentWide):
    """`v2.TrivialAugmentWide`."""

    _is_v2 = True
