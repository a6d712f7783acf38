"""float16 is for storage. A function of several ops computes in float32 and rounds once."""

from functools import wraps
from typing import Any

import numpy as np

from tinygrad_cnn.tensors.arguments import Function
from tinygrad_cnn.tensors.state import State

_HALF = np.dtype(np.float16)


def is_half(value: Any) -> bool:
    """Whether `value` is a float16 tensor."""
    return isinstance(value, State) and value.array.dtype == _HALF


def widened(value: Any) -> Any:
    """A float16 tensor as float32, and anything else as it is."""
    return value.float() if is_half(value) else value


def all_half(*values: Any) -> bool:
    """Whether float16 is the one floating-point dtype among the tensors in `values`."""
    found = False
    for value in values:
        if isinstance(value, State) and value.array.dtype.kind == "f":
            if value.array.itemsize != 2:
                return False
            found = True
    return found


def in_float32(function: Function) -> Function:
    """Given float16 tensors, run `function` on float32 copies, so it must not write to them."""

    @wraps(function)
    def rounded_once(*args: Any, **kwargs: Any) -> Any:
        if kwargs.get("dtype") or not all_half(*args, *kwargs.values()):
            return function(*args, **kwargs)
        named = {name: widened(value) for name, value in kwargs.items()}
        return function(*map(widened, args), **named).half()

    return rounded_once  # type: ignore[return-value]
