"""Two marks for an op, which let its rules pass over less memory. They only save time."""

from sys import getrefcount
from typing import Any

from numpy import ndarray

from tinygrad_cnn.engine import Op
from tinygrad_cnn.kernels.elementwise import LARGE, evaluate
from tinygrad_cnn.kernels.spare import ONE_HOLDER, offering


def may_reuse_g(op: Op) -> Op:
    """Let the first rule write its result over `g`, once nothing else can reach that.

    That rule must be one kernel, and the other rules must then need no `g`.
    """
    apply_rule = op.gradient

    def gradient(position: int, values: list[Any]) -> Any:
        if position or type(values[0]) is not ndarray or getrefcount(values[0]) > ONE_HOLDER:
            return apply_rule(position, values)
        result = offering(values[0], apply_rule, position, values)
        values[0] = None
        return result

    op.gradient = gradient  # type: ignore[method-assign]
    return op


def plain_arithmetic(op: Op) -> Op:
    """Let each rule run as one pass. It must use only + − × ÷ and squares, on `g` and more."""

    def gradient(position: int, values: list[Any]) -> Any:
        rule = op.rule_at[position]
        args = rule.pick(values)
        if type(g := args[0]) is ndarray and (g.size >= LARGE or not g.ndim):
            return evaluate(g, rule.formula, *args[1:])
        return rule.formula(*args)

    op.gradient = gradient  # type: ignore[method-assign]
    return op
