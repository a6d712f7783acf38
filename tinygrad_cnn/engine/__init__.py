"""The autograd engine: ops, the nodes that record them, and the walk back through the nodes.

Read it in this order: `op`, `node`, `backward`. It works on arrays and never imports `Tensor`.
"""

from tinygrad_cnn.engine.modes import (
    enable_grad,
    inference_mode,
    is_grad_enabled,
    mode,
    no_grad,
    set_grad_enabled,
)
from tinygrad_cnn.engine.node import Node, reachable
from tinygrad_cnn.engine.observers import Observer, observing
from tinygrad_cnn.engine.op import Op, Operand, op

__all__ = [
    "Node", "Observer", "Op", "Operand", "enable_grad", "inference_mode", "is_grad_enabled", "mode",
    "no_grad", "observing", "op", "reachable", "set_grad_enabled",
]  # fmt: skip
