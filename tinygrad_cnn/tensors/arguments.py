"""Turns what users pass (operands, axes, shapes) into what ops take."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.tensors import dtypes
from tinygrad_cnn.tensors.state import State

Dims: TypeAlias = int | Sequence[int] | None
Value: TypeAlias = State[Any] | float | Array | np.generic  # a Tensor, a number or an array
Function = TypeVar("Function", bound=Callable[..., Any])

NUMBERS = (float, int)
VALUES = (State, *NUMBERS, np.generic, np.ndarray)


def declined(value: Any) -> Any:
    """An operator's answer to a type that it does not know: Python then asks the other operand."""
    if is_pytorchs(value):
        raise not_a_tensor("this operator", value)
    return NotImplemented


def is_pytorchs(value: Any) -> bool:
    """Whether `value` is one of PyTorch's tensors."""
    return hasattr(type(value), "__torch_function__")


def not_a_tensor(name: str, value: Any) -> TypeError:
    """The error for giving `value` to the function `name`, with the likely cure."""
    got = type(value).__name__
    cure = "use tensor(...) for numbers, or stack(...) for a list of tensors"
    if is_pytorchs(value):
        got = "one of PyTorch's"
        cure = "use one library throughout, or convert with tensor(x)"
    return TypeError(f"{name} expects a Tensor but got {got}; {cure}")


def checked_tensor(name: str, value: Any) -> Any:
    """`value`, if it is a Tensor."""
    if not isinstance(value, State):
        raise not_a_tensor(name, value)
    return value


def result_type(*values: Any) -> dtypes.dtype:
    """PyTorch's promotion: a 0-d tensor or a number counts only if it is of a higher category."""
    ranks: dict[int, dtypes.dtype] = {}
    for value in values:
        array = value.array if isinstance(value, State) else value
        if isinstance(array, (float, int, np.generic)):
            rank, dtype = 2, dtypes.of_number(array)
        elif isinstance(value, VALUES):
            rank, dtype = 0 if array.ndim else 1, dtypes.from_numpy_dtype(array.dtype)
        else:
            raise not_a_tensor("this function", value)
        ranks[rank] = dtypes.promote_types(ranks.get(rank, dtype), dtype)
    return max((ranks[rank] for rank in sorted(ranks)), key=lambda dtype: dtype.category)


def as_mask(mask: Any) -> Any:
    """`mask`, if it is a tensor of bools."""
    if checked_tensor("a mask", mask).array.dtype != bool:
        raise InputError(f"a mask or condition must hold bools, not {mask.dtype}; call .bool()")
    return mask


def axis_of(dim: int, ndim: int) -> int:
    """A possibly negative `dim` as an axis number. A 0-d tensor accepts 0 and -1."""
    dim, count = operator.index(dim), ndim or 1
    if not -count <= dim < count:
        raise IndexError(
            f"Dimension out of range (expected to be in range of [{-count}, {count - 1}], "
            f"but got {dim})"
        )
    return dim % count


def axes_of(dim: Dims, ndim: int) -> tuple[int, ...]:
    """The axes that `dim` names; all of them for None or an empty sequence."""
    dims = dim if isinstance(dim, (tuple, list)) else () if dim is None else (dim,)
    axes = tuple([axis_of(one, ndim) for one in dims])
    if len(set(axes)) < len(axes):
        raise InputError(f"dim={dim} names an axis more than once")
    return axes if axes and ndim else tuple(range(ndim))


def integers(given: Sequence[Any]) -> Shape:
    """Sizes or axes that were given either loose or as one sequence."""
    if type(given) is int:
        raise TypeError(f"expected a tuple of whole numbers, such as ({given},), but got {given}")
    if len(given) == 1 and isinstance(given[0], (tuple, list)):
        given = given[0]
    try:
        return tuple(map(operator.index, given))
    except TypeError:
        raise TypeError(f"expected whole numbers, but got {tuple(given)}") from None


def numpy_spellings(function: Function) -> Function:
    """Accept `axis=` and `keepdims=` for `dim=` and `keepdim=`, as PyTorch does."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if "axis" in kwargs:
            kwargs["dim"] = kwargs.pop("axis")
        if "keepdims" in kwargs:
            kwargs["keepdim"] = kwargs.pop("keepdims")
        return function(*args, **kwargs)

    return call  # type: ignore[return-value]
