"""A node is one step on the tape: an op, where its inputs came from, and what its rules need."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import Any

from numpy import ndarray

from tinygrad_cnn.engine.freeing import freed_in_a_loop
from tinygrad_cnn.engine.op import Op, Operand
from tinygrad_cnn.errors import GradientError
from tinygrad_cnn.kernels.arrays import Array, Shape

OUT = -1  # stands for the op's result where an argument position is expected

_steps = itertools.count()


@freed_in_a_loop
class Node:
    """The record of one value that needs a gradient. A leaf's node has no op and no parents.

    `parents`, `args` and `shapes` line up with the op's arguments. A parent is None where no
    gradient flows, a shape is None for a setting, and an array that no rule reads is None in
    `args`. A node never holds its own Tensor strongly, so a dropped graph is freed at once.
    """

    __slots__ = (
        "__weakref__", "args", "constant_shapes", "dtype", "extra", "freed", "hooks", "keeper",
        "op", "order", "out", "parents", "saved", "shape",
    )  # fmt: skip

    def __init__(
        self, value: Array, op: Op | None = None, parents: Sequence[Any] = (), args: Any = ()
    ) -> None:
        self.order = next(_steps)  # its place on the tape: after all its parents
        self.shape: Shape = value.shape
        self.dtype = value.dtype
        self.op = op
        self.parents: Sequence[Node | None] = parents
        self.hooks: dict[object, Callable[[Any], Any]] | None = None  # may replace the gradient
        self.keeper: Callable[[], Any] | None = None  # weak link to the Tensor that keeps a `.grad`
        # What the forward pass saves for the rules:
        self.args = args
        self.constant_shapes: dict[int, Shape] | None = None
        self.out: Array | None = None
        self.extra: Any = None
        # (position, memory, its version then) for each saved array; None if only settings are read
        self.saved: list[tuple[int, Any, int]] | None = None
        self.freed = False

    @property
    def shapes(self) -> list[Shape | None]:
        """The shape of each argument."""
        constants = self.constant_shapes or {}
        return [p.shape if p else constants.get(i) for i, p in enumerate(self.parents)]

    @property
    def name(self) -> str:
        """The op's name, or "leaf"."""
        return self.op.name if self.op else "leaf"

    def saved_values(self, upstream: Any) -> list[Any]:
        """What the rules read. The values must still be those of the forward pass."""
        assert self.op is not None
        if self.freed:
            raise GradientError(
                f"Trying to backward through the graph a second time: the values that {self.name} "
                "saved were freed by the first backward. Pass retain_graph=True to the first "
                "call, or detach() what you carry from one step to the next."
            )
        for position, memory, version in self.saved or ():
            if memory.version != version:
                what = "its result" if position == OUT else f"`{self.op.parameter(position)}`"
                raise GradientError(
                    f"{self.name} saved {what} for its gradient, but that tensor has since been "
                    "modified by an inplace operation or an optimizer step. Call backward() "
                    "before the edit, or edit a clone()."
                )
        if type(upstream) is not ndarray and isinstance(upstream, Operand):
            return self._as_tensors(upstream)  # create_graph=True: the rules are recorded too
        shapes = self.shapes if self.op.reads_shapes else ()
        return self.op.values(upstream, self.out, self.extra, self.args, shapes)

    def _as_tensors(self, upstream: Any) -> list[Any]:
        """The saved arrays as Tensors, each joined to the tape where it was computed."""
        assert self.op is not None
        values, nodes = [*self.args, self.out], [*self.parents, self]
        for position, memory, _ in self.saved or ():
            values[position] = upstream._wrap(values[position], nodes[position], memory.borrowed())
        extra = upstream._wrap(self.extra) if getattr(self.extra, "ndim", 0) else self.extra
        return self.op.values(upstream, values[OUT], extra, values[:OUT], self.shapes)

    def free(self) -> None:
        """Drop the saved arrays. Names, shapes, settings and edges stay, so it can be drawn."""
        if self.saved is not None:
            for position, _, _ in self.saved:
                if position != OUT:
                    self.args[position] = None
            self.out = self.extra = self.saved = None
            self.freed = True

    def __repr__(self) -> str:
        return f"<Node {self.name} {self.shape}>"


def reachable(roots: Iterable[Node]) -> list[Node]:
    """The tape of `roots`: every node that they depend on, in the order that it was recorded."""
    seen = set(roots)
    nodes = list(seen)
    for node in nodes:  # the list grows as we go
        for parent in node.parents:
            if parent is not None and parent not in seen:
                seen.add(parent)
                nodes.append(parent)
    return sorted(nodes, key=attrgetter("order"))
