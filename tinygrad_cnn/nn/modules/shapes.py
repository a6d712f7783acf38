"""Layers that only change a tensor's shape or size."""

from collections.abc import Sequence
from typing import Any, ClassVar

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.nn import functional as F
from tinygrad_cnn.nn.arguments import Sizes, require_tensor
from tinygrad_cnn.nn.modules.module import Module
from tinygrad_cnn.tensors import Tensor


class Identity(Module):
    """Pass the input on. It takes any arguments, so that it can stand in for any layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Any) -> Any:
        """The input itself."""
        return input


class Flatten(Module):
    """Merge the axes from `start_dim` to `end_dim` into one."""

    _shown = ("start_dim", "end_dim")

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: Tensor) -> Tensor:
        """(N, C, H, W) → (N, C·H·W), with the default axes."""
        require_tensor("Flatten", input)
        return input.flatten(self.start_dim, self.end_dim)


class Unflatten(Module):
    """Split axis `dim` into axes of the sizes `unflattened_size`."""

    _shown = ("dim", "unflattened_size")

    def __init__(self, dim: int, unflattened_size: Sequence[int]) -> None:
        super().__init__()
        self.dim, self.unflattened_size = dim, unflattened_size

    def forward(self, input: Tensor) -> Tensor:
        """(N, C·H·W) → (N, C, H, W), for `Unflatten(1, (C, H, W))`."""
        return input.unflatten(self.dim, self.unflattened_size)


class Upsample(Module):
    """Resize to `size`, or by `scale_factor`. See `nn.functional.interpolate`."""

    def __init__(
        self,
        size: Sizes | None = None,
        scale_factor: float | Sequence[float] | None = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
    ) -> None:
        super().__init__()
        self.size, self.mode, self.align_corners = size, mode, align_corners
        self.recompute_scale_factor = recompute_scale_factor
        self.scale_factor: Any = None
        if isinstance(scale_factor, Sequence):
            self.scale_factor = tuple(map(float, scale_factor))
        elif scale_factor is not None:
            self.scale_factor = float(scale_factor)

    def forward(self, input: Tensor) -> Tensor:
        """(N, C, *old size) → (N, C, *new size)."""
        options = self.mode, self.align_corners, self.recompute_scale_factor
        return F.interpolate(input, self.size, self.scale_factor, *options)

    def extra_repr(self) -> str:
        """The settings, as PyTorch prints them."""
        name = "size" if self.scale_factor is None else "scale_factor"
        return f"{name}={getattr(self, name)!r}, mode={self.mode!r}"


class UpsamplingNearest2d(Upsample):
    """`Upsample` that repeats pixels."""

    def __init__(self, size: Sizes | None = None, scale_factor: Any = None) -> None:
        super().__init__(size, scale_factor, "nearest")


class UpsamplingBilinear2d(Upsample):
    """`Upsample` that interpolates, with the corners aligned."""

    def __init__(self, size: Sizes | None = None, scale_factor: Any = None) -> None:
        super().__init__(size, scale_factor, "bilinear", align_corners=True)


class PixelShuffle(Module):
    """Turn each run of r² channels into an r × r block of pixels, for r = `upscale_factor`."""

    _shown = ("upscale_factor",)

    def __init__(self, upscale_factor: int) -> None:
        super().__init__()
        self.upscale_factor = upscale_factor

    def forward(self, input: Tensor) -> Tensor:
        """(*, C·r², H, W) → (*, C, H·r, W·r)."""
        return F.pixel_shuffle(input, self.upscale_factor)


class PixelUnshuffle(Module):
    """Turn each r × r block of pixels into a run of r² channels, for r = `downscale_factor`."""

    _shown = ("downscale_factor",)

    def __init__(self, downscale_factor: int) -> None:
        super().__init__()
        self.downscale_factor = downscale_factor

    def forward(self, input: Tensor) -> Tensor:
        """(*, C, H·r, W·r) → (*, C·r², H, W)."""
        return F.pixel_unshuffle(input, self.downscale_factor)


class _Pad2d(Module):
    """A border of one width, or of the widths (left, right, top, bottom)."""

    mode: ClassVar[str] = "constant"
    value = 0.0

    def __init__(self, padding: Sizes) -> None:
        super().__init__()
        self.padding = tuple(padding) if isinstance(padding, Sequence) else (padding,) * 4

    def forward(self, input: Tensor) -> Tensor:
        """(*, H, W) → (*, top + H + bottom, left + W + right)."""
        return F.pad(input, self.padding, self.mode, self.value)

    def extra_repr(self) -> str:
        """The settings, as PyTorch prints them."""
        return super().extra_repr() or str(self.padding)


class ZeroPad2d(_Pad2d):
    """A border of zeros. `padding` is one width, or (left, right, top, bottom)."""


class ConstantPad2d(_Pad2d):
    """A border of `value`. `padding` is one width, or (left, right, top, bottom)."""

    _shown = ("padding", "value")

    def __init__(self, padding: Sizes, value: float) -> None:
        super().__init__(padding)
        self.value = value


class ReflectionPad2d(_Pad2d):
    """A border that mirrors the image. `padding` is one width, or (left, right, top, bottom)."""

    mode = "reflect"


class ReplicationPad2d(_Pad2d):
    """A border that repeats the edge. `padding` is one width, or (left, right, top, bottom)."""

    mode = "replicate"


class CircularPad2d(_Pad2d):
    """A border from the opposite side. `padding` is one width, or (left, right, top, bottom)."""

    mode = "circular"

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim not in (3, 4):
            raise InputError(f"CircularPad2d expects (N, C, H, W) or (C, H, W), not {input.shape}")

    def forward(self, input: Tensor) -> Tensor:
        """(N, C, H, W) → (N, C, top + H + bottom, left + W + right), or likewise without N."""
        self._check_input_dim(input)
        return super().forward(input)
