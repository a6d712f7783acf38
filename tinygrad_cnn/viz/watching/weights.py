"""What is known of each tensor that gets gradients, and of each optimizer."""

import weakref
from dataclasses import dataclass
from typing import Any

from tinygrad_cnn.engine import Node
from tinygrad_cnn.nn import Parameter
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.tensors.devices import on_host
from tinygrad_cnn.viz.checks import scales
from tinygrad_cnn.viz.checks.findings import Line
from tinygrad_cnn.viz.checks.names import Name, Names, Notes
from tinygrad_cnn.viz.watching.record import Run


@dataclass(eq=False)
class Stepper:
    """An optimizer."""

    name: str
    line: Line  # of its step(), or of its first use
    steps: int = 0
    empty: int = 0  # steps in a row that had no gradient to use
    passes: int = 0  # how many backward passes had run at its latest step
    stamps: Any = None  # of its parameters, at its latest empty step


def stamp(tensor: Any) -> tuple[Any, ...]:
    """Something that changes whenever the tensor is written to, by whatever means."""
    memory = tensor.memory
    through_numpy = memory.exported and tensor.array.flat[:64].tobytes()
    return weakref.ref(memory), memory.version, through_numpy


def has_gradient(tensor: Tensor) -> bool:
    """Whether its `.grad` holds anything but zeros."""
    return tensor._grad is not None and bool(tensor._grad.array.any())


class Weight:
    """A leaf of the tape: a parameter, or an input that requires a gradient."""

    def __init__(self, tensor: Tensor, names: Names) -> None:
        self.tensor = weakref.ref(tensor)
        self.name = names.get(tensor) or Name("", names.of(tensor))
        is_image = tensor.array.shape[:2] in ((1, 1), (1, 3)) and "weight" not in self.name.path
        self.is_input = not isinstance(tensor, Parameter) or (tensor.ndim == 4 and is_image)
        self.is_untrained = scales.is_untrained(tensor)
        self.is_matrix = tensor.ndim > 1 and tensor.array.size > 0
        self.is_default = (
            self.is_matrix and self.is_untrained and scales.is_default(on_host(tensor.array))
        )
        self.stamp = stamp(tensor)  # at its latest backward pass
        self.gradient_stamp: Any = None  # the same for its `.grad`
        self.passes = 0  # backward passes that reached it
        self.wanted = 0  # those that were not after an input's gradient, as an attack's are
        self.has_moved = False
        self.stepped_by: Stepper | None = None  # since its latest backward pass
        self.is_stale = False  # its `.grad` has outlived an update
        self.stale_updates = 0
        self.cut: Line | None = None  # where a value that it led to first left the tape
        self.stepper: Stepper | None = None
        self.rate: float | None = None
        self.run: Run | None = None  # of its latest backward pass
        self.leads: dict[bool, Run] = {}  # the runs whose first weight it is

    def moved(self) -> bool:
        """Whether it has changed since its latest backward pass."""
        tensor = self.tensor()
        moved = tensor is not None and stamp(tensor) != self.stamp
        self.has_moved |= moved and self.passes > 0
        return moved


class Weights(Notes[Weight]):
    """The record of each leaf that is alive."""

    def __init__(self, names: Names) -> None:
        super().__init__()
        self.names = names

    def of(self, tensor: Tensor) -> Weight:
        """The record of `tensor`, which is made on first use."""
        if (weight := self.get(tensor)) is None:
            weight = self[tensor] = Weight(tensor, self.names)
        elif not weight.name.model:
            weight.name = self.names.get(tensor) or weight.name
        return weight

    def used_by(self, tape: list[Node]) -> dict[Weight, Tensor]:
        """The leaves that the steps of `tape` read, in the order of their first use."""
        parents = (parent for node in tape for parent in node.parents)
        leaves = dict.fromkeys(p for p in parents if p and not p.op)
        tensors = (leaf.keeper() for leaf in leaves if leaf.keeper)
        return {self.of(tensor): tensor for tensor in tensors if tensor is not None}
