"""Transforms that move an image's pixels at random. A mask moves with them."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.vision.transforms import functional as F
from tinygrad_cnn.vision.transforms import geometry, samples
from tinygrad_cnn.vision.transforms.base import Geometric, Params, Sometimes, first_of_one_size
from tinygrad_cnn.vision.transforms.draws import Span, span, uniform, up_to
from tinygrad_cnn.vision.transforms.geometry import Fill, Lengths, height_and_width
from tinygrad_cnn.vision.transforms.resampling import BILINEAR, NEAREST, Interpolation

__all__ = [
    "RandomAffine", "RandomCrop", "RandomHorizontalFlip", "RandomResizedCrop", "RandomRotation",
    "RandomVerticalFlip",
]  # fmt: skip

Box: TypeAlias = tuple[int, int, int, int]

BOX = ("top", "left", "height", "width")
BOX_ATTEMPTS = 10

box_in: Callable[[Params], Box] = operator.itemgetter(*BOX)


def random_sides(
    whole: int, scale: Sequence[float], ratio: Sequence[float]
) -> Iterator[tuple[int, int]]:
    """Yield a few pairs (a, b), with a * b / whole in the range `scale` and a / b in `ratio`."""
    for _ in range(BOX_ATTEMPTS):
        area = whole * uniform(*span("scale", scale))
        shape = math.exp(uniform(*map(math.log, span("ratio", ratio))))
        yield round(math.sqrt(area * shape)), round(math.sqrt(area / shape))


class RandomHorizontalFlip(Sometimes, Geometric):
    """Mirrors left to right with probability `p`."""

    def transform(self, inpt: Any, params: Params) -> Any:
        """Apply `functional.hflip`."""
        return F.hflip(inpt)


class RandomVerticalFlip(Sometimes, Geometric):
    """Mirrors top to bottom with probability `p`."""

    def transform(self, inpt: Any, params: Params) -> Any:
        """Apply `functional.vflip`."""
        return F.vflip(inpt)


def _spare(img: Any, size: Lengths, padding: Sequence[int] = (0, 0, 0, 0)) -> tuple[int, int]:
    """Return how many more rows and columns than `size` the padded image has."""
    (height, width), (rows, columns) = F.get_size(img), height_and_width(size)
    left, top, right, bottom = padding
    return top + height + bottom - rows, left + width + right - columns


def _corner(rows: int, columns: int, always_draw: bool) -> list[int]:
    if min(rows, columns) < 0:
        raise InputError(
            f"RandomCrop's size is {-min(rows, columns)} pixel(s) larger than the image; "
            "resize the image, or pass pad_if_needed=True"
        )
    return [up_to(spare) if spare or always_draw else 0 for spare in (rows, columns)]


@dataclass(eq=False, repr=False)
class RandomCrop(Geometric):
    """Pads, then cuts out a box of `size` at a random place."""

    size: Lengths
    padding: Lengths | None = None
    pad_if_needed: bool = False
    fill: Fill = 0
    padding_mode: str = "constant"

    _draws_both = True  # A number for each axis, even if only one has pixels to spare.

    def __post_init__(self) -> None:
        self.size = height_and_width(self.size)

    @staticmethod
    def get_params(img: Any, output_size: Lengths) -> tuple[int, ...]:
        """Draw (top, left, height, width) of a box of `output_size` inside `img`."""
        spare = _spare(img, output_size)
        return *_corner(*spare, always_draw=any(spare)), *height_and_width(output_size)

    def forward(self, img: Any, *others: Any) -> Any:
        """Pad `img`, then cut out the box that `get_params` draws."""
        if others or isinstance(img, samples.CONTAINERS):
            return super().forward(img, *others)
        if self.padding is not None:
            img = F.pad(img, self.padding, self.fill, self.padding_mode)
        if self.pad_if_needed:
            lacking = [max(-spare, 0) for spare in reversed(_spare(img, self.size))]
            img = F.pad(img, lacking, self.fill, self.padding_mode)
        return F.crop(img, *self.get_params(img, self.size))

    def make_params(self, flat_inputs: list[Any]) -> Params:
        """Find the `padding`, and draw the box's `top`, `left`, `height` and `width`."""
        img, padding = first_of_one_size(self, flat_inputs), geometry.four_sides(self.padding or 0)
        if self.pad_if_needed:
            lacking = [max(-spare, 0) for spare in reversed(_spare(img, self.size, padding))]
            padding = [width + more for width, more in zip(padding, lacking * 2, strict=True)]
        spare = _spare(img, self.size, padding)
        box = (*_corner(*spare, self._draws_both and any(spare)), *height_and_width(self.size))
        needs = {"needs_pad": any(padding), "needs_crop": any(spare)}
        return dict(zip(BOX, box, strict=True), padding=padding, **needs)

    def transform(self, inpt: Any, params: Params) -> Any:
        """Pad, then cut out the box."""
        if params["needs_pad"]:
            inpt = F.pad(inpt, params["padding"], self.fill, self.padding_mode)
        return F.crop(inpt, *box_in(params)) if params["needs_crop"] else inpt


class RandomCropV2(RandomCrop):
    """`v2.RandomCrop`, which pads once, and draws no number for an axis with nothing to spare."""

    forward = Geometric.forward
    _draws_both = False


@dataclass(eq=False, repr=False)
class RandomResizedCrop(Geometric):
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
        (height, width), (narrowest, widest) = F.get_size(img), span("ratio", ratio)
        for columns, rows in random_sides(height * width, scale, ratio):
            if 0 < rows <= height and 0 < columns <= width:
                return up_to(height - rows), up_to(width - columns), rows, columns
        rows, columns = min(height, round(width / narrowest)), min(width, round(height * widest))
        return (height - rows) // 2, (width - columns) // 2, rows, columns

    def make_params(self, flat_inputs: list[Any]) -> Params:
        """Draw the box's `top`, `left`, `height` and `width`."""
        box = self.get_params(first_of_one_size(self, flat_inputs), self.scale, self.ratio)
        return dict(zip(BOX, box, strict=True))

    def transform(self, inpt: Any, params: Params) -> Any:
        """Cut out the box and scale it."""
        return F.resized_crop(inpt, *box_in(params), self.size, self.interpolation, self.antialias)


@dataclass(eq=False, repr=False)
class RandomRotation(Geometric):
    """Turns by an angle from the range `degrees`."""

    degrees: Span
    interpolation: Interpolation = NEAREST
    expand: bool = False
    center: Sequence[float] | None = None
    fill: Fill = 0

    def __post_init__(self) -> None:
        self.degrees = span("degrees", self.degrees)

    @staticmethod
    def get_params(degrees: Span) -> float:
        """Draw an angle from the range `degrees`."""
        return uniform(*span("degrees", degrees))

    def make_params(self, flat_inputs: list[Any]) -> Params:
        """Draw the `angle`."""
        return {"angle": self.get_params(self.degrees)}

    def transform(self, inpt: Any, params: Params) -> Any:
        """Apply `functional.rotate`."""
        angle = params["angle"]
        return F.rotate(inpt, angle, self.interpolation, self.expand, self.center, self.fill)


@dataclass(eq=False, repr=False)
class RandomAffine(Geometric):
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
        self.degrees = span("degrees", self.degrees)
        if not isinstance(self.shear, Sequence | None):
            self.shear = span("shear", self.shear)

    @staticmethod
    def get_params(
        degrees: Span, translate: Any, scale_ranges: Any, shears: Any, img_size: Sequence[int]
    ) -> tuple[float, tuple[int, ...], float, tuple[float, float]]:
        """Draw (angle, move, scale, shear) for an image whose `img_size` is (width, height)."""
        angle = uniform(*span("degrees", degrees))
        reaches: Any = [] if translate is None else map(operator.mul, translate, img_size)
        move = tuple(round(uniform(-reach, reach)) for reach in reaches) or (0, 0)
        scale = 1.0 if scale_ranges is None else uniform(*span("scale", scale_ranges))
        along_x = uniform(*span("shear", shears[:2])) if shears else 0.0
        along_y = uniform(*span("shear", shears[2:])) if shears and shears[2:] else 0.0
        return angle, move, scale, (along_x, along_y)

    def make_params(self, flat_inputs: list[Any]) -> Params:
        """Draw `angle`, `translate`, `scale` and `shear`."""
        size = F.get_size(first_of_one_size(self, flat_inputs))[::-1]
        drawn = self.get_params(self.degrees, self.translate, self.scale, self.shear, size)
        return dict(zip(("angle", "translate", "scale", "shear"), drawn, strict=True))

    def transform(self, inpt: Any, params: Params) -> Any:
        """Apply `functional.affine`."""
        return F.affine(
            inpt, **params, interpolation=self.interpolation, fill=self.fill, center=self.center
        )
