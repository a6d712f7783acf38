"""Saving memory at the cost of time: forget a part's saved values, and compute them again."""

import weakref
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from tinygrad_cnn import tensors as T
from tinygrad_cnn.engine import Node, Op, enable_grad
from tinygrad_cnn.engine.observers import Observer, observing
from tinygrad_cnn.errors import GradientError, positive

Result = TypeVar("Result")


class _Run(Observer):
    """Collects the nodes that one call makes, and the leaves that it reads."""

    sees_assignments = False

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.leaves: list[T.Tensor] = []

    def computed(self, op: Op, args: tuple[Any, ...], result: Any) -> None:
        # A view of an edited tensor gets a new node on its first use alone. It saves nothing.
        if result._node and not (op.view and result._node.saved is None):
            self.nodes.append(result._node)
            self.leaves += [x for x in args if T.is_tensor(x) and x._node and not x._node.op]


def checkpoint(
    function: Callable[..., Result],
    *args: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
    **kwargs: Any,
) -> Result:
    """`function(*args, **kwargs)`, which the backward pass calls again for what its ops saved.

    The second call always gets the same random numbers. `use_reentrant` changes nothing.
    """
    random = T.get_rng_state()
    versions = _versions([*args, *kwargs.values()])
    with observing(first := _Run()):
        output = function(*args, **kwargs)
    versions += _versions(first.leaves)
    steps = [(node.op and node.op.name, node.shape) for node in first.nodes]
    links = [weakref.ref(node) for node in first.nodes]  # weak, as the nodes hold `refill`

    def refill() -> None:
        if any(memory.version != version for memory, version in versions):
            raise GradientError(
                "an input or a weight of a checkpointed function has been modified in place, so "
                "the function cannot be run again; edit a clone(), and step after backward()"
            )
        now = T.get_rng_state()
        T.set_rng_state(random)
        try:
            with enable_grad(), observing(second := _Run()):
                function(*args, **kwargs)
        finally:
            T.set_rng_state(now)
        if steps != [(node.op and node.op.name, node.shape) for node in second.nodes]:
            raise GradientError("a checkpointed function took other steps when it was run again")
        for link, twin in zip(links, second.nodes, strict=True):
            if (node := link()) and node.freed:
                for field in "args", "out", "extra", "saved", "freed":
                    setattr(node, field, getattr(twin, field))

    for node, link in zip(first.nodes, links, strict=True):
        node.free()
        if node.freed:
            node.hooks = (node.hooks or {}) | {refill: _before_rules(link, refill)}
    return output


def _versions(values: Iterable[Any]) -> list[tuple[Any, int]]:
    return [(x.memory, x.memory.version) for x in values if T.is_tensor(x)]


def _before_rules(link: Callable[[], Any], refill: Callable[[], None]) -> Callable[[Any], Any]:
    def hook(gradient: Any) -> Any:
        if link().freed:
            refill()
        return gradient

    return hook


def checkpoint_sequential(
    functions: Iterable[Any], segments: int, input: Any, use_reentrant: bool | None = None
) -> Any:
    """Run layers in turn, in `segments` parts. All but the last go through `checkpoint`."""
    layers = list(functions)
    size = len(layers) // positive("segments", segments)
    for part in range(segments - 1):
        input = checkpoint(_in_turn, layers[part * size : (part + 1) * size], input)
    return _in_turn(layers[(segments - 1) * size :], input)


def _in_turn(layers: list[Any], x: Any) -> Any:
    for layer in layers:
        x = layer(x)
    return x
