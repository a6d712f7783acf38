"""What a trace keeps. Every array here is the trace's own copy, on the CPU."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tinygrad_cnn.engine import Node, Op
from tinygrad_cnn.engine.sums import whole
from tinygrad_cnn.kernels.arrays import Array


@dataclass(eq=False)
class Call:
    """One run of a Module's forward."""

    module: Any
    path: str  # such as "layer1.0.conv2"; empty for the traced model itself
    inputs: list[Value]
    has_calls: bool = False  # it called other Modules


@dataclass(eq=False, repr=False)
class Value:
    """A tensor at one moment: an op's result, or with no `op` an input from outside."""

    number: int  # its place in the trace
    array: Array
    node: Node | None  # None if it needs no gradient
    tensor: Callable[[], Any]  # a weak link to the Tensor
    op: Op | None = None
    args: tuple[Any, ...] = ()  # the op's arguments: Values and settings
    # By position, inputs as the op found them, where an edit off the tape had changed them.
    edits: dict[int, Array] = field(default_factory=dict)
    extra: Any = None  # the op's constant for its rules
    calls: tuple[Call, ...] = ()  # the Modules that were running, outermost first
    line: tuple[str, int] | None = None  # the user's file and line

    @property
    def inputs(self) -> list[Value]:
        """The op's tensor arguments."""
        return [arg for arg in self.args if isinstance(arg, Value)]

    @property
    def op_name(self) -> str:
        """The name of its op, or "" for an input."""
        return self.op.name if self.op else ""

    @property
    def is_scalar(self) -> bool:
        """Whether it holds one number."""
        return self.array.size == 1

    @property
    def is_custom(self) -> bool:
        """Whether a user's own `autograd.Function` computed it."""
        return hasattr(self.extra, "function")

    @property
    def only_hands_on(self) -> bool:
        """Whether its op does no arithmetic, like the reshapes in Conv1d or float16's casts."""
        return self.op_name in ("reshape", "cast")

    @property
    def origin(self) -> Value:
        """The value that it is, but for reshapes and casts."""
        return self.inputs[0].origin if self.only_hands_on else self

    def argument(self, name: str) -> Any:
        """The op's argument for the parameter `name`."""
        assert self.op is not None
        return self.args[self.op.parameters.index(name)]

    def role(self, position: int) -> str:
        """What the op calls one of its arguments."""
        assert self.op is not None
        return self.op.parameter(position)

    def array_at(self, position: int) -> Array:
        """The numbers that the op read for one tensor argument."""
        return self.edits.get(position, self.args[position].array)

    def constant(self) -> Any:
        """The op's `extra`. An op that needed no gradient kept none, so it is run again."""
        assert self.op is not None
        if self.node or not self.op.extra:
            return self.extra
        return self.op.run(self._arguments(np.asarray))[1]

    def _arguments(self, convert: Callable[[Array], Any]) -> list[Any]:
        return [
            convert(self.array_at(i)) if isinstance(arg, Value) else arg
            for i, arg in enumerate(self.args)
        ]

    def run_rule(self, position: int, upstream: Any, convert: Callable[[Array], Any]) -> Any:
        """Run the rule for one input again, on the recorded arrays as `convert` gives them."""
        assert self.op is not None
        extra = self.constant()
        extra = None if extra is None else convert(extra)
        shapes = [arg.array.shape if isinstance(arg, Value) else None for arg in self.args]
        args = self._arguments(convert)
        values = self.op.values(upstream, convert(self.array), extra, args, shapes)
        return whole(self.op.gradient(position, values))


class Flow(NamedTuple):
    """The gradient that one op sent to one of its inputs, before it was added to any other."""

    step: int  # the sender's turn in the backward pass, from 1
    sender: Value
    position: int  # among the sender's arguments
    receiver: Value
    gradient: Array


@dataclass(eq=False)
class Backward:
    """One backward pass."""

    seeds: dict[Value, Array] = field(default_factory=dict)
    flows: list[Flow] = field(default_factory=list)
    received: dict[Value, list[Flow]] = field(default_factory=lambda: defaultdict(list))
    sent: dict[Value, list[Flow]] = field(default_factory=lambda: defaultdict(list))
    gradients: dict[Value, Array] = field(default_factory=dict)  # the complete ones
    hooked: set[Value] = field(default_factory=set)  # a tensor's hook changed their gradient
    # While it runs: who collects each node's gradient, and whose rules are running.
    waiting: dict[Node, Value] = field(default_factory=dict)
    current: Value | None = None

    def parts(self, value: Value) -> list[Array]:
        """The gradients that were added up at `value`, in the order that they came."""
        seed = [self.seeds[value]] if value in self.seeds else []
        return seed + [flow.gradient for flow in self.received[value]]

    def only_flow_to(self, value: Value) -> Flow | None:
        """The flow that is the whole gradient of `value`, if there is such a one."""
        flows = self.received[value]
        whole = len(flows) == 1 and value not in self.seeds and value not in self.hooked
        return flows[0] if whole else None
