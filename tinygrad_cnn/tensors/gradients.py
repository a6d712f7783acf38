"""Gradients on their way between the user's tensors and the engine."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from tinygrad_cnn.engine import Node, enable_grad, mode
from tinygrad_cnn.engine.sums import add
from tinygrad_cnn.errors import GradientError, InputError
from tinygrad_cnn.kernels import elementwise
from tinygrad_cnn.ops.shapes import contiguous
from tinygrad_cnn.tensors.arguments import NUMBERS, checked_tensor, not_a_tensor
from tinygrad_cnn.tensors.state import State


class BackwardPass:
    """The checked arguments of one backward pass. As a `with` block, it sets the modes for it."""

    def __init__(
        self, outputs: Any, seeds: Any, retain_graph: bool | None, create_graph: bool, inputs: Any
    ) -> None:
        self.create_graph = create_graph
        self.retain_graph = create_graph if retain_graph is None else retain_graph
        self.targets = None if inputs is None else {node_of(t): t for t in as_sequence(inputs)}
        outputs = as_sequence(outputs)
        seeds = [None] * len(outputs) if seeds is None else as_sequence(seeds)
        if self.targets == {} or not outputs:
            raise InputError("a backward pass got an empty list of outputs or of `inputs`")
        if len(seeds) != len(outputs):
            raise InputError(f"got {len(seeds)} gradients for {len(outputs)} outputs")
        self.seeds: dict[Node, Any] = {}
        for output, given in zip(outputs, seeds, strict=True):
            node, seed = node_of(output), _seed(output, given)
            seed = seed if create_graph else seed.array
            self.seeds[node] = add(self.seeds[node], seed) if node in self.seeds else seed
        self.wrap = outputs[0]._wrap

    def __enter__(self) -> Self:
        self.outer = mode.grad_enabled, mode.after_backward, np.errstate(all="ignore")
        mode.grad_enabled, mode.after_backward = self.create_graph, []
        self.outer[2].__enter__()
        return self

    def __exit__(self, *exception: Any) -> None:
        mode.grad_enabled, mode.after_backward, quiet = self.outer
        quiet.__exit__(*exception)

    def as_tensors(self, found: dict[Node, Any]) -> dict[Node, Any]:
        """Give each gradient memory of its own, as one array may have flowed to many places."""
        if self.create_graph:
            return {node: contiguous(gradient) for node, gradient in found.items()}
        tensors, taken = {}, {id(_buffer(seed)) for seed in self.seeds.values()}
        for node, gradient in found.items():
            array = np.asarray(gradient) if isinstance(gradient, np.generic) else gradient
            usable = array.flags.c_contiguous and getattr(array.flags, "writeable", True)
            if not usable or id(_buffer(array)) in taken:
                array = elementwise.copy(array)
            taken.add(id(_buffer(array)))
            tensors[node] = self.wrap(array)
        return tensors

    def add_to_grad(self, node: Node, gradient: Any) -> None:
        """Add a finished gradient to the `.grad` of the tensor that `node` stands for."""
        tensor = self.targets[node] if self.targets else node.keeper and node.keeper()
        if tensor is None or tensor._node is None:  # it is gone, or has been frozen
            return
        if tensor._grad is None:
            tensor._grad = gradient
        elif gradient._node or tensor._grad._node:  # from `create_graph=True`
            with enable_grad():
                tensor._grad = tensor._grad + gradient
        else:
            total = tensor._grad.writable_array()
            total += gradient.array


def _buffer(array: Any) -> Any:
    """The array that owns the memory."""
    base = getattr(array, "base", None)
    return array if base is None else base


def as_sequence(tensors: Any) -> Sequence[Any]:
    """One tensor or several, as a list."""
    if isinstance(tensors, NUMBERS):
        raise not_a_tensor("autograd", tensors)
    return [tensors] if isinstance(tensors, (State, np.ndarray)) else list(tensors)


def node_of(tensor: State[Any]) -> Node:
    """The node of a tensor that must have one."""
    if (node := checked_tensor("autograd", tensor).node) is None:
        raise GradientError(
            "this tensor does not require grad and does not have a grad_fn: no input had "
            "requires_grad=True, or it was computed under no_grad() or after detach()"
        )
    return node


def _seed(output: Any, given: Any) -> Any:
    if given is None:
        if output.array.size != 1:
            raise GradientError(
                "grad can be implicitly created only for scalar outputs, but this one has shape "
                f"{output.array.shape}; call .sum() or .mean() first, or pass a gradient"
            )
        return output._wrap(np.ones_like(output.array))
    given = output._tensor("backward", given)
    if given.array.shape != output.array.shape:
        raise InputError(
            f"a gradient of shape {given.array.shape} does not fit an output of shape "
            f"{output.array.shape}"
        )
    return given.to(output)


class RemovableHandle:
    """Registers a hook in `hooks` until `remove()`, or until the end of a `with` block."""

    def __init__(self, hooks: dict[Any, Any], hook: Any) -> None:
        self.hooks, self.key = hooks, object()
        hooks[self.key] = hook

    def remove(self) -> None:
        """Stop calling the hook."""
        self.hooks.pop(self.key, None)

    def __enter__(self) -> RemovableHandle:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def for_user(gradient: Any, wrap: Callable[..., Any]) -> Any:
    """A gradient in flight, as a tensor that the user's code may keep or edit."""
    if isinstance(gradient, State):
        return contiguous(gradient)
    return wrap(np.array(gradient) if isinstance(gradient, np.generic) else gradient.copy())


def for_engine(gradient: State[Any], upstream: Any) -> Any:
    """What the user's code returned, in the form that `upstream` shows this pass to work in."""
    return gradient if isinstance(upstream, State) else gradient.array.copy(order="K")
