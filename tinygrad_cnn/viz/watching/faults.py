"""Remembers where the first NaN or inf of a step was made, in case it spoils the training."""

import weakref
from typing import Any

import numpy as np

from tinygrad_cnn.autograd.anomaly import source_line
from tinygrad_cnn.engine import Node, Op
from tinygrad_cnn.engine.sums import whole
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.viz.checks.findings import Finding, Line, place
from tinygrad_cnn.viz.checks.losses import LOSSES
from tinygrad_cnn.viz.checks.measures import fault_in
from tinygrad_cnn.viz.checks.names import Notes
from tinygrad_cnn.viz.telling.phrases import span

SMALL = 4096  # numbers; a larger result is checked only if its op is risky
_ROOT = "Keep its input above 0, as with x.clamp(min=1e-8)."
# The ops that make a NaN or an inf from ordinary numbers, each with its cure.
RISKY = {
    **dict.fromkeys(["sqrt", "rsqrt", "root", "pow", "power", "log1p", "log2", "log10"], _ROOT),
    "log": f"For probabilities, use log_softmax or a loss that takes raw scores. {_ROOT}",
    "div": "Keep the divisor away from 0, as by adding 1e-8.",
    "exp": "Use softmax or logsumexp, which do not overflow.",
}
_NEAR_LOSS = {*LOSSES, "sigmoid", "sub", "sum", "mean"}
DATA = "Find such values with isfinite(), and remove or fill them before training."


class Faults:
    """A mask's inf does no harm, so `origin` counts only once a loss or a gradient is spoilt."""

    def __init__(self) -> None:
        self.origin: tuple[str, str] | None = None  # what happened, and the cure
        self._lines: Notes[Line] = Notes()  # of the risky nodes
        self._data: tuple[list[Any], Line] = [], ("", 0)

    def enter(self, args: tuple[Any, ...]) -> None:
        """Note a model's inputs, to look at if there is a fault."""
        if data := [weakref.ref(arg) for arg in args if isinstance(arg, Tensor) and not arg._node]:
            self._data = data, source_line()

    def computed(self, op: Op, args: tuple[Any, ...], result: Any, closely: bool) -> None:
        """Check an op's result, if it is risky, is near the loss, or is looked at `closely`."""
        if not result._node or self.origin:
            return
        if is_risky := op.name in RISKY:
            self._lines[result._node] = source_line()
        is_cheap = (closely or op.name in _NEAR_LOSS) and result.array.size <= SMALL
        if not (is_risky or is_cheap) or not (fault := fault_in(result.array)):
            return
        data = [tensor.array for one in self._data[0] if (tensor := one()) is not None]
        if given := fault_in(*data):
            self.origin = f"{given} comes in with the data ({place(self._data[1])})", DATA
            return
        if any(isinstance(arg, float) and np.isinf(arg) for arg in args):
            return
        tensors, where = [arg for arg in args if isinstance(arg, Tensor)], place(source_line())
        spoilt = [tensor for tensor in tensors if fault_in(tensor.array)]
        if spoilt and not any(tensor._node for tensor in spoilt):
            self.origin = f"{fault} comes in with the data of {op.name} ({where})", DATA
        elif spoilt:
            cure = "To find its source, run one step inside viz.trace()."
            self.origin = f"{fault} was first seen in {op.name} ({where})", cure
        else:
            given = " and ".join(span(tensor.array) for tensor in tensors)
            cure = RISKY.get(op.name, "Check the learning rate and the size of the inputs.")
            self.origin = f"{op.name} ({where}) made {fault} from numbers {given}", cure

    def flowed(self, node: Node, gradient: Any) -> None:
        """Check what the rule of a risky op gives."""
        if not self.origin and (line := self._lines.get(node)):
            gradient = whole(gradient)
            if fault := fault_in(getattr(gradient, "array", gradient)):
                what = f"the gradient of {node.name} ({place(line)}) is {fault}"
                self.origin = what, RISKY[node.name]

    def finding(self, what: str, step: int, line: Line) -> Finding:
        """The finding for `what`, which is not finite."""
        unknown = f"see {place(line)}", "Check the learning rate, and the data with isfinite()."
        origin, cure = self.origin or unknown
        brief = f"{what} is not finite at step {step}"
        return Finding("nan", brief, f"At step {step}, {what} is not finite: {origin}. {cure}")
