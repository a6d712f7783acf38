"""Transforms that vary each image at random, so that a model never sees the same one twice.

Each draws its numbers in torchvision's order: one seed gives the same images in both libraries.
`get_params` makes the draws, with torchvision's arguments, and `make_params` names them.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from tinygrad_cnn import tensors as T
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.vision.pillow import Image, ImageEnhance
from tinygrad_cnn.vision.transforms import functional as F
from tinygrad_cnn.vision.transforms import geometry
from tinygrad_cnn.vision.transforms.conversion import require_tensor
from tinygrad_cnn.vision.transforms.fixed import Params, Transform
from tinygrad_cnn.vision.transforms.geometry import Fill, Lengths, height_and_width
from tinygrad_cnn.vision.transforms.resampling import BILINEAR, NEAREST, Interpolation

__all__ = [
    "ColorJitter", "RandomAffine", "RandomCrop", "RandomErasing", "RandomHorizontalFlip",
    "RandomResizedCrop", "RandomRotation", "RandomVerticalFlip",
]  # fmt: skip

Span: TypeAlias = float | Sequence[float]
Box: TypeAlias = tuple[int, int, int, int]

BOX = ("top", "left", "height", "width")
BOX_ATTEMPTS = 10
FACTORS = ("brightness_factor", "contrast_factor", "saturation_factor", "hue_factor")


def _uniform(low: float, high: float) -> float:
    """Draw what `torch.empty(1).uniform_(low, high)` would, without the cost of a tensor."""
    [share] = T.default_generator.uniform(1, np.float32)
    return float(share * (np.float32(high) - np.float32(low)) + np.float32(low))


def _up_to(most: int) -> int:
    """Draw what `torch.randint(most + 1, ())` would."""
    return int(T.default_generator.bits(1)[0]) % (most + 1)


def _span(name: str, value: Span) -> Sequence[float]:
    """Read a range given as (low, high), or as one number for (-number, number)."""
    span = value if isinstance(value, Sequence) else [-value, value]
    if len(span) != 2 or span[0] > span[1]:
        raise InputError(f"{name} must be a range (low, high) or a number >= 0 but is {value}")
    return span


def _random_sides(
    whole: int, scale: Sequence[float], ratio: Sequence[float]
) -> Iterator[tuple[int, int]]:
    """Yield a few pairs (a, b), with a * b / whole in the range `scale` and a / b in `ratio`."""
    for _ in range(BOX_ATTEMPTS):
        area = whole * _uniform(*_span("scale", scale))
        shape = math.exp(_uniform(*map(math.log, _span("ratio", ratio))))
        yield round(math.sqrt(area * shape)), round(math.sqrt(area / shape))


@dataclass(eq=False, repr=False)
class _Sometimes(Transform):
    p: float = 0.5

    def __post_init__(self) -> None:
        if not 0 <= self.p <= 1:
            raise InputError(f"{type(self).__name__} needs p from 0 to 1 but got {self.p}")

    def forward(self, img: Any) -> Any:
        """Transform `img` with probability `p`."""
        self.check_inputs([img])
        return self.transform(img, self.make_params([img])) if _uniform(0, 1) < self.p else img


class RandomHorizontalFlip(_Sometimes):
    """Mirrors left to right with probability `p`."""

    def transform(self, inpt: Any, params: Params) -> Any:
        """Apply `functional.hflip`."""
        return F.hflip(inpt)


class RandomVerticalFlip(_Sometimes):
    """Mirrors top to bottom with probability `p`."""

    def transform(self, inpt: Any, params: Params) -> Any:
        """Apply `functional.vflip`."""
        return F.vflip(inpt)


def _spare(img: Any, size: Lengths, padding: Sequence[int] = (0, 0, 0, 0)) -> tuple[int, int]:
    """Return how many more rows and columns than `size` the padded image has."""
    (_, height, width), (rows, columns) = F.get_dimensions(img), height_and_width(size)
    left, top, right, bottom = padding
    return top + height + bottom - rows, left + width + right - columns


def _corner(rows: int, columns: int, always_draw: bool) -> tuple[int, ...]:
    if min(rows, columns) < 0:
        raise InputError(
            f"RandomCrop's size is {-min(rows, columns)} pixel(s) larger than the image; "
            "resize the image, or pass pad_if_needed=True"
        )
    return tuple(_up_to(spare) if spare or always_draw else 0 for spare in (rows, columns))


@dataclass(eq=False, repr=False)
class RandomCrop(Transform):
    """Pads, then cuts out a box of `size` at a random place."""

    size: Lengths
    padding: Lengths | None = None
    pad_if_needed: bool = False
    fill: Fill = 0
    padding_mode: str = "constant"

    def __post_init__(self) -> None:
        self.size = height_and_width(self.size)

    @staticmethod
    def get_params(img: Any, output_size: Lengths) -> tuple[int, ...]:
        """Draw (top, left, height, width) of a box of `output_size` inside `img`."""
        spare = _spare(img, output_size)
        return *_corner(*spare, always_draw=any(spare)), *height_and_width(output_size)

    def forward(self, img: Any) -> Any:
        """Pad `img`, then cut out the box that `get_params` draws."""
        if self.padding is not None:
            img = F.pad(img, self.padding, self.fill, self.padding_mode)
        if self.pad_if_needed:
            lacking = [max(-spare, 0) for spare in reversed(_spare(img, self.size))]
            img = F.pad(img, lacking, self.fill, self.padding_mode)
        return F.crop(img, *self.get_params(img, self.size))


class RandomCropV2(RandomCrop):
    """`v2.RandomCrop`, which pads once, and draws no number for an axis with nothing to spare."""

    forward = Transform.forward

    def make_params(self, flat_inputs: list[Any]) -> Params:
        """Find the `padding`, and draw the box's `top`, `left`, `height` and `width`."""
        img, padding = flat_inputs[0], geometry.four_sides(self.padding or 0)
        if self.pad_if_needed:
            lacking = [max(-spare, 0) for spare in reversed(_spare(img, self.size, padding))]
            padding = [width + more for width, more in zip(padding, lacking * 2, strict=True)]
        spare = _spare(img, self.size, padding)
        box = (*_corner(*spare, always_draw=False), *height_and_width(self.size))
        needs = {"needs_pad": any(padding), "needs_crop": any(spare)}
        return dict(zip(BOX, box, strict=True), padding=padding, **needs)

    def transform(self, inpt: Any, params: Params) -> Any:
        """Pad, then cut out the box."""
        if params["needs_pad"]:
            inpt = F.pad(inpt, params["padding"], self.fill, self.padding_mode)
        return F.crop(inpt, *(params[key] for key in BOX)) if params["needs_crop"] else inpt


@dataclass(eq=False, repr=False)
class RandomResizedCrop(Transform):
    """Cuts out a random box and scales it to `size`.

    `scale` bounds the box's share of the area, and `ratio` its width over its height.
    """

    size: Lengths
    scale: Sequence[float] = (0.08, 1.0)
    ratio: Sequence[float] = (3 / 4, 4 / 3)
    interpolation: Interpolation = BILINEAR
    antialias: bool | None = True

    def __post_init__(self) -> None:
        self.size = height_and_width(self.size)

    @staticmethod
    def get_params(img: Any, scale: Sequence[float], ratio: Sequence[float]) -> Box:
        """Draw (top, left, height, width) of a box. If none fits, take the middle."""
        (_, height, width), (narrowest, widest) = F.get_dimensions(img), _span("ratio", ratio)
        for columns, rows in _random_sides(height * width, scale, ratio):
            if 0 < rows <= height and 0 < columns <= width:
                return _up_to(height - rows), _up_to(width - columns), rows, columns
        rows, columns = min(height, round(width / narrowest)), min(width, round(height * widest))
        return (height - rows) // 2, (width - columns) // 2, rows, columns

    def make_params(self, flat_inputs: list[Any]) -> Params:
        """Draw the box's `top`, `left`, `height` and `width`."""
        return dict(zip(BOX, self.get_params(flat_inputs[0], self.scale, self.ratio), strict=True))

    def transform(self, inpt: Any, params: Params) -> Any:
        """Cut out the box and scale it."""
        box = F.crop(inpt, *(params[key] for key in BOX))
        return F.resize(box, self.size, self.interpolation, antialias=self.antialias)


@dataclass(eq=False, repr=False)
class RandomRotation(Transform):
    """Turns by an angle from the range `degrees`."""

    degrees: Span
    interpolation: Interpolation = NEAREST
    expand: bool = False
    center: Sequence[float] | None = None
    fill: Fill = 0

    def __post_init__(self) -> None:
        self.degrees = _span("degrees", self.degrees)

    @staticmethod
    def get_params(degrees: Span) -> float:
        """Draw an angle from the range `degrees`."""
        return _uniform(*_span("degrees", degrees))

    def make_params(self, flat_inputs: list[Any]) -> Params:
        """Draw the `angle`."""
        return {"angle": self.get_params(self.degrees)}

    def transform(self, inpt: Any, params: Params) -> Any:
        """Apply `functional.rotate`."""
        angle = params["angle"]
        return F.rotate(inpt, angle, self.interpolation, self.expand, self.center, self.fill)


@dataclass(eq=False, repr=False)
class RandomAffine(Transform):
    """Turns, moves, scales and shears.

    `translate` is the largest move along x and y, as shares of the width and the height. `shear` is
    a range of degrees along x, or four numbers for ranges along x and y.
    """

    degrees: Span
    translate: Sequence[float] | None = None
    scale: Sequence[float] | None = None
    shear: Span | None = None
    interpolation: Interpolation = NEAREST
    fill: Fill = 0
    center: Sequence[float] | None = None

    def __post_init__(self) -> None:
        shares = (0, 0) if self.translate is None else self.translate
        if not isinstance(shares, Sequence) or [0 <= share <= 1 for share in shares] != [True] * 2:
            raise InputError(f"RandomAffine's translate is two shares from 0 to 1, not {shares}")
        self.degrees = _span("degrees", self.degrees)
        if not isinstance(self.shear, Sequence | None):
            self.shear = _span("shear", self.shear)

    @staticmethod
    def get_params(
        degrees: Span, translate: Any, scale_ranges: Any, shears: Any, img_size: Sequence[int]
    ) -> tuple[float, tuple[int, ...], float, tuple[float, float]]:
        """Draw (angle, move, scale, shear) for an image whose `img_size` is (width, height)."""
        angle = _uniform(*_span("degrees", degrees))
        reaches = [] if translate is None else np.multiply(translate, img_size)
        move = tuple(round(_uniform(-reach, reach)) for reach in reaches) or (0, 0)
        scale = 1.0 if scale_ranges is None else _uniform(*_span("scale", scale_ranges))
        along_x = _uniform(*_span("shear", shears[:2])) if shears else 0.0
        along_y = _uniform(*_span("shear", shears[2:])) if shears and shears[2:] else 0.0
        return angle, move, scale, (along_x, along_y)

    def make_params(self, flat_inputs: list[Any]) -> Params:
        """Draw `angle`, `translate`, `scale` and `shear`."""
        size = F.get_dimensions(flat_inputs[0])[1:][::-1]
        drawn = self.get_params(self.degrees, self.translate, self.scale, self.shear, size)
        return dict(zip(("angle", "translate", "scale", "shear"), drawn, strict=True))

    def transform(self, inpt: Any, params: Params) -> Any:
        """Apply `functional.affine`."""
        return F.affine(
            inpt, **params, interpolation=self.interpolation, fill=self.fill, center=self.center
        )


@dataclass(eq=False, repr=False)
class RandomErasing(_Sometimes):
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
        for rows, columns in _random_sides(height * width, scale, ratio):
            if rows < height and columns < width:
                if value is None:
                    cover = T.randn(channels, rows, columns, device=img.device)
                else:
                    cover = geometry.fill_for(img, value)
                return _up_to(height - rows), _up_to(width - columns), rows, columns, cover
        return 0, 0, height, width, img

    def check_inputs(self, flat_inputs: list[Any]) -> None:
        """Refuse a PIL picture."""
        require_tensor("RandomErasing", flat_inputs[0])

    def make_params(self, flat_inputs: list[Any]) -> Params:
        """Draw the box's row `i`, column `j`, height `h` and width `w`, and its cover `v`."""
        value = None if self.value == "random" else np.ravel(self.value).tolist()
        drawn = self.get_params(flat_inputs[0], scale=self.scale, ratio=self.ratio, value=value)
        return dict(zip("ijhwv", drawn, strict=True))

    def transform(self, inpt: Any, params: Params) -> Any:
        """Cover the box."""
        top, left, height, width, cover = (params[key] for key in "ijhwv")
        if cover is not None and cover is not inpt:
            inpt = inpt if self.inplace else inpt.clone()
            inpt[..., top : top + height, left : left + width] = cover
        return inpt


@dataclass(eq=False, repr=False)
class ColorJitter(Transform):
    """Changes a PIL picture's brightness, contrast, saturation and hue, in a random order.

    Each setting is a range, or the largest change: of a factor from 1, or of the hue in turns.
    """

    brightness: Span | None = 0
    contrast: Span | None = 0
    saturation: Span | None = 0
    hue: Span | None = 0

    def __post_init__(self) -> None:
        for name, centre in {"brightness": 1, "contrast": 1, "saturation": 1, "hue": 0}.items():
            setting = getattr(self, name) or 0
            low, high = _span(name, setting)
            if centre and not isinstance(setting, Sequence):
                low, high = max(1 + low, 0), 1 + high
            if name == "hue" and (low < -0.5 or high > 0.5):
                raise InputError(f"ColorJitter's hue lies from -0.5 to 0.5, but is {setting}")
            setattr(self, name, None if low == high == centre else (low, high))

    @staticmethod
    def get_params(brightness: Any, contrast: Any, saturation: Any, hue: Any) -> tuple[Any, ...]:
        """Draw the order of the four changes, then a value from each range that is not None."""
        spans = (brightness, contrast, saturation, hue)
        return T.randperm(4), *(None if span is None else _uniform(*span) for span in spans)

    def make_params(self, flat_inputs: list[Any]) -> Params:
        """Draw the order `fn_idx`, and `brightness_factor` and its like."""
        drawn = self.get_params(self.brightness, self.contrast, self.saturation, self.hue)
        return dict(zip(("fn_idx", *FACTORS), drawn, strict=True))

    def transform(self, inpt: Any, params: Params) -> Any:
        """Make the changes in their order."""
        if not isinstance(inpt, Image.Image):
            raise InputError("ColorJitter works on PIL images only; put it before ToTensor()")
        enhancers = (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color)
        for step in map(int, params["fn_idx"]):
            factor = params[FACTORS[step]]
            if factor is not None and step < len(enhancers):
                inpt = enhancers[step](inpt).enhance(factor)
            elif factor is not None and len(inpt.getbands()) > 1:
                inpt = _turn_hue(inpt, factor)
        return inpt


def _turn_hue(picture: Image.Image, turn: float) -> Image.Image:
    hue, *others = picture.convert("HSV").split()
    turned = hue.point([(level + int(turn * 255)) % 256 for level in range(256)])
    return Image.merge("HSV", [turned, *others]).convert(picture.mode)
