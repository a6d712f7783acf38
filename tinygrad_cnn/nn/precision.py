"""float16 is for storage. A function of several ops computes in float32 and rounds once."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

from tinygrad_cnn.tensors import Tensor, float16

Arguments = ParamSpec("Arguments")


def widened(value: Any) -> Any:
    """A float16 tensor as float32, and anything else as it is."""
    return value.float() if isinstance(value, Tensor) and value.dtype == float16 else value


def all_half(*values: Any) -> bool:
    """Whether float16 is the one floating-point dtype among the tensors in `values`."""
    return {v.dtype for v in values if isinstance(v, Tensor) and v.is_floating_point()} == {float16}


def in_float32(function: Callable[Arguments, Tensor]) -> Callable[Arguments, Tensor]:
    """Given float16 tensors, run `function` on float32 copies, so it must not write to them."""

    @wraps(function)
    def rounded_once(*args: Any, **kwargs: Any) -> Tensor:
        if not all_half(*args, *kwargs.values()):
            return function(*args, **kwargs)
        named = {name: widened(value) for name, value in kwargs.items()}
        return function(*map(widened, args), **named).half()

    return rounded_once
