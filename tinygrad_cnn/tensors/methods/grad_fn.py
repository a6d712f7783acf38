"""`tensor.grad_fn`: a tape node, dressed as PyTorch shows one."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any

from tinygrad_cnn.engine import Node

# Where PyTorch's name is not simply the op's own, capitalised.
_NAMES = {
    "leaf": "AccumulateGrad",
    "linear": "AddmmBackward0",
    "matmul": "MmBackward0",
    "conv2d": "ConvolutionBackward0",
    "max_pool2d": "MaxPool2DWithIndicesBackward0",
    "avg_pool2d": "AvgPool2DBackward0",
    "batch_norm": "NativeBatchNormBackward0",
    "group_norm": "NativeGroupNormBackward0",
    "layer_norm": "NativeLayerNormBackward0",
    "frozen_batch_norm": "NativeBatchNormBackward0",
    "cross_entropy": "NllLossBackward0",
    "nll": "NllLossBackward0",
    "mse": "MseLossBackward0",
    "huber": "SmoothL1LossBackward0",
    "conv2d_input_grad": "ConvolutionBackward0",
    "power": "PowBackward0",
    "pow": "PowBackward1",
    "max": "MaxBackward1",
    "min": "MinBackward1",
    "clamp": "ClampBackward1",
    "contiguous": "CloneBackward0",
    "reshape": "ViewBackward0",
    "transpose": "TBackward0",
    "cast": "ToCopyBackward0",
    "put": "CopySlices",
}
# Here the mean or the sum of these losses is a step of its own; PyTorch counts it as theirs.
_LOSSES = ("binary_cross_entropy", "binary_cross_entropy_with_logits", "huber")


@dataclass(frozen=True)
class GradFn:
    """The step that computed a tensor."""

    node: Node

    def name(self) -> str:
        """Such as "MulBackward0"."""
        return type(self).__name__

    @property
    def next_functions(self) -> tuple[tuple[GradFn | None, int], ...]:
        """The steps behind each differentiable input; None where no gradient flows."""
        op = self.node.op
        return tuple(
            (grad_fn_of(parent) if parent else None, 0)
            for position, parent in enumerate(self.node.parents)
            if op and op.parameter(position) in op.rules
        )

    @property
    def variable(self) -> Any:
        """A leaf's tensor."""
        if self.node.op or not self.node.keeper:
            raise AttributeError("only AccumulateGrad has a variable")
        return self.node.keeper()

    def __repr__(self) -> str:
        return f"<{self.name()} object at {id(self.node):#x}>"


@cache
def _named_class(name: str) -> type[GradFn]:
    return type(name, (GradFn,), {})


def _pytorch_name(node: Node) -> str:
    name = node.name
    if node.op and node.op.extra == "call":  # a user's Function
        return name + "Backward"
    if name == "index" and len(node.args) == 2:  # no index arrays
        name = "select" if any(type(item) is int for item in node.args[1]) else "slice"
    elif name == "linear" and node.shapes[2] is None:  # no bias
        name = "matmul"
    elif name in ("sum", "mean") and (parent := node.parents[0]):
        if node.shape:  # over some axes only
            return name.capitalize() + "Backward1"
        name = parent.name if parent.name in _LOSSES else name
    return _NAMES.get(name) or "".join(map(str.capitalize, name.split("_"))) + "Backward0"


def grad_fn_of(node: Node) -> GradFn:
    """`node`, in a class with PyTorch's name for it."""
    return _named_class(_pytorch_name(node))(node)
