"""How `viz.trace`, `viz.watch` and `detect_anomaly` see both passes without taking part."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tinygrad_cnn.engine.modes import mode
from tinygrad_cnn.engine.node import Node
from tinygrad_cnn.engine.op import Op


class Observer:
    """Sees both passes as they run. Override what you need, and copy the arrays that you keep.

    Gradients are arrays, or Tensors in a pass with `create_graph=True`.
    """

    sees_assignments = True  # `computed` gets each `x[key] = value`, which costs a copy of x

    def computed(self, op: Op, args: tuple[Any, ...], result: Any) -> None:
        """An op ran on Tensors, whether or not it was recorded."""

    def edited(self, tensor: Any, result: Any) -> None:
        """An in-place op gave `tensor` the values and the history of `result`."""

    def read(self, tensor: Any) -> None:
        """`tensor`'s values left the tape, through `item()`, `tolist()`, `numpy()` or an `if`."""

    def enter(self, module: Any, args: tuple[Any, ...]) -> None:
        """A Module's forward is about to run."""

    def leave(self, module: Any, output: Any) -> None:
        """A Module's forward has ended."""

    def backward_started(self, seeds: dict[Node, Any]) -> None:
        """A backward pass starts from these gradients."""

    def reached(self, node: Node, gradient: Any) -> None:
        """The gradient at `node` is complete."""

    def flowed(self, node: Node, position: int, gradient: Any) -> None:
        """A rule of `node` sent `whole(gradient)` to `node.parents[position]`."""


@contextmanager
def observing(observer: Observer) -> Iterator[None]:
    """Show `observer` all that this thread computes inside the block."""
    mode.observers += (observer,)
    try:
        yield
    finally:
        mode.observers = tuple(other for other in mode.observers if other is not observer)
