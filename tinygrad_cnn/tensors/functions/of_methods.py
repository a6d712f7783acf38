"""PyTorch also spells most methods as functions: `torch.exp(x)` is `x.exp()`."""

import functools
import inspect
from typing import Any, overload

import numpy as np

from tinygrad_cnn.ops import pointwise
from tinygrad_cnn.tensors.arguments import (
    VALUES,
    Function,
    Value,
    as_mask,
    checked_tensor,
    not_a_tensor,
    numpy_spellings,
    result_type,
)
from tinygrad_cnn.tensors.core import Tensor, wrap

_TAKE_A_NUMBER = ("pow", "remainder", "bucketize", "bitwise_and", "bitwise_or", "bitwise_xor")
_TAKE_TWO_NUMBERS = ("add", "sub", "mul", "div", "floor_divide", "where")


def function_of(method: Function) -> Function:
    """`method`, with its tensor named `input` and checked."""

    @functools.wraps(method)
    def function(input: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(input, Tensor):
            input = _beside(method.__name__, input, (*args, *kwargs.values(), None)[0])
        return method(input, *args, **kwargs)

    signature = inspect.signature(method)
    first, *rest = signature.parameters.values()
    named = signature.replace(parameters=[first.replace(name="input"), *rest])
    function.__signature__ = named  # type: ignore[attr-defined]
    return function  # type: ignore[return-value]


def _beside(name: str, value: Any, other: Any) -> Tensor:
    """A number or an ndarray as a tensor, where it is the first of two operands: `pow(2, x)`."""
    if isinstance(value, np.ndarray) and isinstance(other, VALUES):
        return wrap(np.array(value, order="C"))
    takes_it = name in _TAKE_TWO_NUMBERS or (name in _TAKE_A_NUMBER and isinstance(other, Tensor))
    if not (takes_it and isinstance(value, VALUES)):
        raise not_a_tensor(name, value)
    return wrap(np.array(value, result_type(value, other).numpy))


@overload
def where(condition: Tensor) -> tuple[Tensor, ...]: ...
@overload
def where(condition: Tensor, input: Value, other: Value) -> Tensor: ...
def where(condition: Tensor, input: Any = None, other: Any = None) -> Any:
    """`input` where `condition` holds, else `other`; alone, the positions where it holds."""
    if isinstance(condition, np.ndarray):
        condition = wrap(condition.copy())
    if input is None and other is None:
        return condition.nonzero(as_tuple=True)
    if isinstance(other, Tensor) and not isinstance(input, Tensor):
        return pointwise.where(as_mask(condition), *other._choices(input)[::-1])
    input = input if isinstance(input, Tensor) else _beside("where", input, other)
    return input.where(condition, other)


@numpy_spellings
def split(tensor: Tensor, split_size_or_sections: Any, dim: int = 0) -> tuple[Tensor, ...]:
    """Views of the given size along `dim` (the last may be smaller), or of each size in a list."""
    return checked_tensor("split", tensor).split(split_size_or_sections, dim)


def is_tensor(value: object) -> bool:
    """Whether `value` is a Tensor."""
    return isinstance(value, Tensor)
