"""The backward pass: the chain rule, applied to the tape from its last step to its first."""

from collections.abc import Collection
from typing import Any

from tinygrad_cnn.engine.modes import mode
from tinygrad_cnn.engine.node import Node, reachable
from tinygrad_cnn.engine.sums import add, fitted, whole


def walk(
    seeds: dict[Node, Any], retain_graph: bool = False, targets: Collection[Node] | None = None
) -> dict[Node, Any]:
    """Send the `seeds` back, and return the gradient of each target that they reach.

    The default targets are the nodes that keep a `.grad`. Gradients are arrays. If the seeds are
    Tensors, so are the gradients, and the pass is itself recorded.
    """
    tape = reachable(seeds)
    useful = set(tape) if targets is None else _leading_to(targets, tape)
    gradients, found, observers = dict(seeds), {}, mode.observers
    for observer in observers:
        observer.backward_started(seeds)

    for node in reversed(tape):
        # Everything that used this node came later on the tape, so its sum is complete.
        upstream = whole(gradients.pop(node, None))
        if upstream is None:
            continue
        if node.hooks or observers:
            upstream = _after_hooks(node, upstream)
        if node.keeper if targets is None else node in targets:
            found[node] = upstream  # by default, for a leaf or after retain_grad()
        if node.op is None or useful.isdisjoint(node.parents):
            continue

        values = node.saved_values(upstream)
        upstream = gradient = None  # Only `values` holds g now, so a kernel may reuse its memory.
        for position, parent in enumerate(node.parents):
            if parent is None or parent not in useful:
                continue
            gradient = node.op.gradient(position, values)  # the chain rule: upstream × local
            if gradient is None:
                continue
            if gradient.shape != parent.shape or gradient.dtype is not parent.dtype:
                gradient = fitted(gradient, parent, node)  # as for an input that was broadcast
            for observer in observers:
                observer.flowed(node, position, gradient)
            if parent in gradients:  # where paths meet, their gradients add up
                gradient = add(gradients[parent], gradient)
            gradients[parent] = gradient
        if not retain_graph:
            node.free()
    return found


def _after_hooks(node: Node, gradient: Any) -> Any:
    """A node's complete gradient, after its hooks have run. Observers see the result."""
    if node.hooks:
        for hook in list(node.hooks.values()):
            gradient = hook(gradient)
    for observer in mode.observers:
        observer.reached(node, gradient)
    return gradient


def _leading_to(targets: Collection[Node], tape: list[Node]) -> set[Node]:
    """The nodes through which gradient must pass to get to `targets`."""
    useful = set(targets)
    for node in tape:
        if not useful.isdisjoint(node.parents):
            useful.add(node)
    return useful
