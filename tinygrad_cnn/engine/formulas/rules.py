"""A node's forward and its rules, as text."""

import math
import re
from collections.abc import Sequence
from typing import Any

from tinygrad_cnn.engine.formulas.symbols import Symbol, expression, symbol
from tinygrad_cnn.engine.node import Node
from tinygrad_cnn.engine.op import Op
from tinygrad_cnn.engine.sums import whole
from tinygrad_cnn.kernels.arrays import Shape

# What to call each of an op's arguments. A number stands for itself.
Names = Sequence[str | float]


def bracketed(name: str) -> str:
    """A name that is itself a sum or a product, such as "x*w", must hold together in a formula."""
    return f"({name})" if re.search(r"\w *[-−+*/·×] *\w", name) else name


def variable(name: str | float, shape: Shape) -> Symbol:
    """The Symbol for a tensor."""
    many = math.prod(shape) != 1
    result = Symbol(bracketed(name), many=many) if isinstance(name, str) else symbol(name)
    result.shape = shape
    return result


def _arguments(node: Node, names: Names) -> list[Any]:
    return [
        arg if shape is None else variable(name, shape)
        for arg, shape, name in zip(node.args, node.shapes, names, strict=True)
    ]


def forward_formula(node: Node, names: Names) -> str:
    """What the node computed, such as `w·x`. `names` lines up with its arguments."""
    assert node.op is not None
    return expression(node.op, _arguments(node, names)).text


def gradient_formulas(
    node: Node, names: Names, out: str | None = None, upstream: str | float = "g"
) -> dict[int, str]:
    """What the node sends to each input, by position. With `upstream=1`, the local derivatives.

    Unless `out` names the node's result, it is written in full: σ(x)(1 − σ(x)).
    """
    assert node.op is not None
    args = _arguments(node, names)
    result = expression(node.op, args) if out is None else variable(out, node.shape)
    extra = Symbol(node.op.extra or "extra", many=True)
    values = node.op.values(variable(upstream, node.shape), result, extra, args, node.shapes)
    return {i: _formula(node.op, i, values) for i, parent in enumerate(node.parents) if parent}


def _formula(op: Op, position: int, values: list[Any]) -> str:
    try:
        return symbol(whole(op.gradient(position, values))).text
    except Exception:  # a user's rule may do anything, and much of that needs real numbers
        return f"{op.name}.backward({values[0]})"
