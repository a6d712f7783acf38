"""Transforms that always do the same thing. Each holds the settings of one plain function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeAlias

from tinygrad_cnn.errors import refuse_overrides
from tinygrad_cnn.vision.transforms import functional as F
from tinygrad_cnn.vision.transforms.geometry import Fill, Lengths
from tinygrad_cnn.vision.transforms.resampling import BILINEAR, Interpolation

__all__ = [
    "CenterCrop", "Compose", "Grayscale", "Lambda", "Normalize", "PILToTensor", "Pad", "Resize",
    "ToPILImage", "ToTensor",
]  # fmt: skip

Params: TypeAlias = dict[str, Any]


@dataclass(eq=False, repr=False)
class Transform:
    """Something to call on an image. A subclass defines `forward`, or the steps that it calls."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        private = ("_get_params", "_transform", "_call_kernel", "_needs_transform_list")
        refuse_overrides(cls, *private, cure="define make_params or transform instead")

    def __call__(self, img: Any) -> Any:
        return self.forward(img)

    def forward(self, img: Any) -> Any:
        """Check `img`, draw this call's random settings, and apply them."""
        self.check_inputs([img])
        return self.transform(img, self.make_params([img]))

    def check_inputs(self, flat_inputs: list[Any]) -> None:
        """Raise if the image, which comes in a list of one, cannot be transformed."""

    def make_params(self, flat_inputs: list[Any]) -> Params:
        """Draw the random settings for the image, which comes in a list of one."""
        return {}

    def transform(self, inpt: Any, params: Params) -> Any:
        """Return the image, changed with the settings from `make_params`."""
        raise NotImplementedError(f"{type(self).__name__} must define forward or transform")

    def extra_repr(self) -> str:
        """Return the settings that `print` shows."""
        return ", ".join(f"{field.name}={getattr(self, field.name)!r}" for field in fields(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.extra_repr()})"


@dataclass(eq=False, repr=False)
class Compose(Transform):
    """Several transforms, one after another."""

    transforms: Sequence[Callable[[Any], Any]]

    def __post_init__(self) -> None:
        if not isinstance(self.transforms, Sequence):
            raise TypeError(f"Compose takes a list of transforms but got {self.transforms!r}")
        for step in self.transforms:
            if isinstance(step, type) and issubclass(step, Transform):
                raise TypeError(f"Compose got the class {step.__name__}; write {step.__name__}()")

    def forward(self, img: Any) -> Any:
        """Pass `img` through each transform in turn."""
        for step in self.transforms:
            img = step(img)
        return img

    def extra_repr(self) -> str:
        """List the transforms, one to a line."""
        return "".join(f"\n    {step}" for step in self.transforms) + "\n"


@dataclass(eq=False, repr=False)
class Lambda(Transform):
    """Any function of an image."""

    lambd: Callable[[Any], Any]

    def transform(self, inpt: Any, params: Params) -> Any:
        """Call the function."""
        return self.lambd(inpt)


class ToTensor(Transform):
    """A PIL picture or an array (H, W, C) of bytes becomes a float tensor (C, H, W) in 0..1."""

    def transform(self, inpt: Any, params: Params) -> Any:
        """Apply `functional.to_tensor`."""
        return F.to_tensor(inpt)


class PILToTensor(Transform):
    """A PIL picture becomes a tensor (C, H, W) of the same values."""

    def transform(self, inpt: Any, params: Params) -> Any:
        """Apply `functional.pil_to_tensor`."""
        return F.pil_to_tensor(inpt)


class ToImage(Transform):
    """A PIL picture, an array (H, W, C) or a tensor becomes a tensor (C, H, W), unscaled."""

    def transform(self, inpt: Any, params: Params) -> Any:
        """Apply `functional.to_image`."""
        return F.to_image(inpt)


@dataclass(eq=False, repr=False)
class ToPILImage(Transform):
    """A tensor (C, H, W) or an array (H, W, C) becomes a PIL picture."""

    mode: str | None = None

    def transform(self, inpt: Any, params: Params) -> Any:
        """Apply `functional.to_pil_image`."""
        return F.to_pil_image(inpt, self.mode)


@dataclass(eq=False, repr=False)
class ToDtype(Transform):
    """Changes the dtype. With `scale`, bytes from 0 to 255 become floats from 0 to 1."""

    dtype: Any
    scale: bool = False

    def transform(self, inpt: Any, params: Params) -> Any:
        """Apply `functional.to_dtype`."""
        return F.to_dtype(inpt, self.dtype, self.scale)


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
class Resize(Transform):
    """Scales to (height, width), or scales the shorter side to `size`."""

    size: Lengths
    interpolation: Interpolation = BILINEAR
    max_size: int | None = None
    antialias: bool | None = True

    def transform(self, inpt: Any, params: Params) -> Any:
        """Apply `functional.resize`."""
        return F.resize(inpt, self.size, self.interpolation, self.max_size, self.antialias)


@dataclass(eq=False, repr=False)
class CenterCrop(Transform):
    """Cuts out the middle."""

    size: Lengths

    def transform(self, inpt: Any, params: Params) -> Any:
        """Apply `functional.center_crop`."""
        return F.center_crop(inpt, self.size)


@dataclass(eq=False, repr=False)
class Pad(Transform):
    """Adds a border."""

    padding: Lengths
    fill: Fill = 0
    padding_mode: str = "constant"

    def transform(self, inpt: Any, params: Params) -> Any:
        """Apply `functional.pad`."""
        return F.pad(inpt, self.padding, self.fill, self.padding_mode)
