"""Each formula of `kernels/activations.py`, compiled into one pass along memory."""

from collections.abc import Callable
from functools import partial
from typing import Any

from tinygrad_cnn.kernels import activations
from tinygrad_cnn.kernels.fused.formulas import in_one_pass


def __getattr__(name: str) -> Callable[..., Any]:
    """The fused form of the definition called `name`."""
    return partial(in_one_pass, getattr(activations, name).__wrapped__)
