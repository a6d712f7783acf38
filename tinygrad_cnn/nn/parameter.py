"""`Parameter`: a tensor that a module trains."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NoReturn

from tinygrad_cnn import tensors as T
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.nn.arguments import describe
from tinygrad_cnn.tensors import Tensor


class Parameter(Tensor):
    """A tensor that requires a gradient, and that `Module.parameters()` lists once assigned."""

    _copied_alone = True

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        if not isinstance(data, Tensor | None):
            raise TypeError(f"Parameter takes a Tensor, not {describe(data)}")
        super().__init__(T.empty(0) if data is None else data.detach(), requires_grad=requires_grad)

    def __repr__(self) -> str:
        return "Parameter containing:\n" + super().__repr__()


def blank_parameter(shape: Sequence[int], device: Any, dtype: Any) -> Parameter:
    """A parameter for a layer's `reset_parameters` to fill."""
    if not all(hasattr(size, "__index__") and operator.index(size) >= 0 for size in shape):
        raise InputError(
            f"a layer's sizes must be integers of at least 0, but its weight would have shape "
            f"{tuple(shape)}; divide sizes with //, not /"
        )
    return Parameter(T.empty(tuple(shape), device=device, dtype=dtype))


def clear_gradients(parameters: Iterable[Tensor], set_to_none: bool) -> None:
    """Set each `.grad` to None, or fill it with zeros."""
    for parameter in parameters:
        if set_to_none:
            parameter.grad = None
        elif parameter.grad is not None:
            parameter.grad.detach_().zero_()


class Uninitialized(Tensor):
    """A lazy layer's tensor, before the layer has seen an input.

    It later turns into an ordinary one in place, so an optimizer may already hold it.
    """

    becomes: ClassVar[type[Tensor]]

    def __init__(self, like: Tensor) -> None:
        Tensor.__init__(self, like.new_empty(0), requires_grad=like.requires_grad)
        self.pattern = like.array.shape  # the shape to come, with 0 for the size that is unknown

    def accepts(self, shape: Sequence[int]) -> bool:
        """Whether `shape` agrees with the sizes that are already known."""
        pairs = zip(self.pattern, shape, strict=False)
        return len(shape) == len(self.pattern) and all(own in (0, size) for own, size in pairs)

    def materialize(self, shape: Sequence[int]) -> None:
        """Become an ordinary tensor of `shape`, still to be filled."""
        del self.pattern
        self.__class__ = self.becomes  # type: ignore[assignment]
        self.data = self.new_empty(shape)

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Raise: there is no answer before the layer's first call."""
        raise InputError("a lazy layer has no weights yet; pass one batch through the model first")

    shape = property(_refuse)
    size = numel = nelement = writable_array = _refuse

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


def is_lazy(param: Any) -> bool:
    """Whether `param` belongs to a lazy layer that has not yet seen an input."""
    return isinstance(param, Uninitialized)


class UninitializedParameter(Uninitialized, Parameter):
    """A lazy layer's parameter, before it has a shape."""

    becomes = Parameter


class UninitializedBuffer(Uninitialized):
    """A lazy layer's buffer, before it has a shape."""

    becomes = Tensor
