"""Lets a rule write its result over `g`, once nothing else can reach that. It only saves time."""

from sys import getrefcount
from typing import Any

from numpy import ndarray

from tinygrad_cnn.engine import Op
from tinygrad_cnn.kernels.spare import ONE_HOLDER, offering


def may_reuse_g(op: Op) -> Op:
    """Mark an op whose first rule is one kernel, and whose other rules then need no `g`."""
    apply_rule = op.gradient

    def gradient(position: int, values: list[Any]) -> Any:
        if position or type(values[0]) is not ndarray or getrefcount(values[0]) > ONE_HOLDER:
            return apply_rule(position, values)
        result = offering(values[0], apply_rule, position, values)
        values[0] = None
        return result

    op.gradient = gradient  # type: ignore[method-assign]
    return op
