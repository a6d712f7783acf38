"""Tensors that tell a transform what they hold: an `Image`, or the `Mask` that goes with it."""

import functools
from collections.abc import Callable
from typing import Any, Self, TypeVar, cast

from tinygrad_cnn import tensors as T
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.vision import pillow

__all__ = ["Image", "Mask", "TVTensor", "wrap"]

Function = TypeVar("Function", bound=Callable[..., Any])
Kind = TypeVar("Kind", bound=Tensor)


class TVTensor(Tensor):
    """A tensor with a meaning. It shares the memory of the tensor or the array that it is given.

    Transforms, `to`, `clone` and `detach` keep the class. Any other op gives a plain Tensor.
    """

    def __init__(
        self, data: Any, *, dtype: Any = None, device: Any = None, requires_grad: bool | None = None
    ) -> None:
        if isinstance(data, pillow.Image.Image):
            data = T.wrap(pillow.planes_of(data).copy())
        tensor = T.as_tensor(data, dtype, device)
        if tensor.ndim < 2:
            raise InputError(
                f"{type(self).__name__} needs (..., height, width) but got {tuple(tensor.shape)}"
            )
        tensor = tensor[None] if tensor.ndim == 2 and isinstance(self, Image) else tensor
        tensor = tensor.detach() if requires_grad is False else tensor
        super().__init__(tensor, requires_grad=bool(requires_grad))

    def to(self, *targets: Any, **options: Any) -> Self:
        """`Tensor.to`, in the same class."""
        return wrap(super().to(*targets, **options), like=self)

    def clone(self, **options: Any) -> Self:
        """`Tensor.clone`, in the same class."""
        return wrap(super().clone(**options), like=self)

    def detach(self) -> Self:
        """`Tensor.detach`, in the same class."""
        return wrap(super().detach(), like=self)


class Image(TVTensor):
    """An image (..., C, H, W), from a PIL picture, an array or a tensor. (H, W) gains a channel."""


class Mask(TVTensor):
    """A class for each pixel, (..., H, W). It moves with its image, and its values never mix."""


def wrap(wrappee: Tensor, *, like: Kind) -> Kind:
    """Return `wrappee` as an `Image` or a `Mask`, if `like` is one. Nothing is copied."""
    if type(wrappee) is type(like) or not isinstance(like, TVTensor):
        return cast(Kind, wrappee)
    tensor = object.__new__(type(like))
    Tensor.__init__(tensor, wrappee)
    return tensor


def moves_pixels(function: Function) -> Function:
    """Mark a function that applies to images and masks alike. Its result keeps their class."""
    return _by_kind(function, spared=())


def changes_values(function: Function) -> Function:
    """Mark a function for images only: a mask comes back as it is."""
    return _by_kind(function, spared=(Mask,))


def _by_kind(function: Function, spared: tuple[type, ...]) -> Function:
    first = function.__code__.co_varnames[0]

    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        img = arguments[0] if arguments else options.get(first)
        if not isinstance(img, TVTensor):
            return function(*arguments, **options)
        return img if isinstance(img, spared) else wrap(function(*arguments, **options), like=img)

    return cast(Function, call)
