"""Small argument checks that layers and functions share."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.errors import one_of as one_of
from tinygrad_cnn.kernels.geometry import Window
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.tensors.dtypes import require_floating

Sizes: TypeAlias = int | Sequence[int]  # one number for every axis, or one for each


def per_axis(name: str, value: Any, axes: int) -> tuple[Any, ...]:
    """Spread one number over `axes` axes: `3` gives `(3, 3)`."""
    values = tuple(value) if isinstance(value, Iterable) else (value,)
    if len(values) == 1:
        return values * axes
    if len(values) != axes:
        raise InputError(f"{name} takes one number, or {axes} (one for each axis); got {value}")
    return values


def unsupported(function: str, **options: Any) -> None:
    """Refuse those of PyTorch's `options` that are switched on, since they would do nothing."""
    for name, value in options.items():
        if value is not None and value is not False:
            raise NotImplementedError(f"{function} does not support {name}; leave it out")


def describe(value: Any) -> str:
    """Name what was passed by mistake, for an error message."""
    if isinstance(value, type):
        return f"the class {value.__name__} (write {value.__name__}(...))"
    if type(value).__module__.partition(".")[0] == "torch":
        return f"PyTorch's own {type(value).__name__} (the two packages do not mix)"
    return f"a {type(value).__name__}"


def require_tensor(function: str, value: Any) -> None:
    """Refuse all but this package's Tensor."""
    if not isinstance(value, Tensor):
        cure = "tinygrad_cnn.tensor(x), or transforms.ToTensor() for an image"
        raise TypeError(f"{function} expects a Tensor but got {describe(value)}; use {cure}")


def require_float(function: str, input: Tensor, **others: Tensor | None) -> None:
    """Refuse all but a floating-point Tensor, and any of `others` that has another dtype."""
    require_tensor(function, input)
    dtype = input.array.dtype
    if dtype.kind != "f":
        require_floating(function, input.dtype)
    for name, other in others.items():
        if other is not None and not (isinstance(other, Tensor) and other.array.dtype == dtype):
            require_tensor(function, other)
            raise InputError(
                f"{function} got {dtype} input but {other.array.dtype} {name}; "
                "give them one dtype, with .float() or .double()"
            )


def as_images(function: str, input: Tensor, axes: int) -> Tensor:
    """View (N, C, *size) or an unbatched (C, *size), with 1 or 2 `axes`, as (N, C, H, W).

    A sequence is an image of height 1, so the 2-d kernels serve both.
    """
    require_tensor(function, input)
    shape = input.array.shape
    if len(shape) not in (axes + 1, axes + 2):
        size = "length" if axes == 1 else "height, width"
        raise InputError(
            f"{function} expects shape (batch, channels, {size}) or (channels, {size}) but got "
            f"{shape}; add the missing axes with unsqueeze, or reshape"
        )
    if len(shape) == 4:
        return input
    batch = shape[0] if len(shape) == axes + 2 else 1
    return input.reshape(batch, shape[-axes - 1], *(1, *shape[-axes:])[-2:])


def like_input(images: Tensor, input: Tensor, axes: int) -> Tensor:
    """Undo `as_images` on a result."""
    if input.array.ndim == 4:
        return images
    batch, channels, *size = images.shape
    return images.reshape((batch, channels, *size[-axes:])[-input.array.ndim :])


def sliding_window(
    axes: int,
    kernel: Sizes,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    ceil_mode: bool = False,
) -> Window:
    """The window over `as_images(...)` for settings along 1 or 2 `axes`."""
    if axes == 1:
        kernel = (1, *per_axis("kernel_size", kernel, 1))
        stride = (1, *per_axis("stride", stride, 1))
        padding = (0, *per_axis("padding", padding, 1))
        dilation = (1, *per_axis("dilation", dilation, 1))
    try:
        return _known_window(kernel, stride, padding, dilation, ceil_mode)
    except TypeError:  # a list cannot be looked up
        return Window.of(kernel, stride, padding, dilation, ceil_mode)


_known_window = lru_cache(maxsize=256, typed=True)(Window.of)  # a layer asks again on every call
