"""The code under test, as two functions on arrays."""

import inspect
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np

from tinygrad_cnn import tensors as T
from tinygrad_cnn.autograd.function import Function
from tinygrad_cnn.autograd.functional import grad
from tinygrad_cnn.engine import enable_grad
from tinygrad_cnn.engine.sums import whole
from tinygrad_cnn.errors import GradientError, InputError
from tinygrad_cnn.kernels.arrays import Array, array_module
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.tensors.devices import on_host

Point = dict[str, Array]  # by name, the arguments that may be moved


class Subject(NamedTuple):
    """`forward(point)` is the output, and `backward(point, upstream, name)` one gradient or None.

    Each call starts afresh, so it does not matter what the user's code overwrites.
    """

    point: Point
    forward: Callable[[Point], Array]
    backward: Callable[[Point, Array, str], Array | None]


def argument_names(function: Any, count: int) -> list[str]:
    """What `function` calls its first `count` arguments: x, w, or tensors[0], tensors[1]."""
    owner, skipped = getattr(function, "__self__", None), 0
    if isinstance(owner, type) and issubclass(owner, Function):
        function, skipped = owner.forward, int(not hasattr(owner, "setup_context"))  # ctx
    try:
        given = inspect.signature(getattr(function, "forward", function)).parameters.values()
    except (TypeError, ValueError):  # a function that is written in C
        return [f"inputs[{i}]" for i in range(count)]
    names = [p.name for p in given if p.kind < p.VAR_POSITIONAL][skipped:]
    rest = next((p.name for p in given if p.kind is p.VAR_POSITIONAL), "inputs")
    return [*names, *(f"{rest}[{i}]" for i in range(count))][:count]


@contextmanager
def same_random_numbers() -> Iterator[None]:
    """Put the global generators back afterwards, so that the next call draws the same numbers."""
    ours, numpys, pythons = T.get_rng_state(), np.random.get_state(), random.getstate()
    try:
        yield
    finally:
        T.set_rng_state(ours)
        np.random.set_state(numpys)
        random.setstate(pythons)


def joined(outputs: Any) -> Tensor:
    """A function's one output, or else those that have gradients as one vector."""
    outputs = outputs if isinstance(outputs, tuple | list) else [outputs]
    floats = [y for y in outputs if isinstance(y, Tensor) and y.is_floating_point()]
    if not floats:
        got = ", ".join(
            str(y.dtype) if isinstance(y, Tensor) else type(y).__name__ for y in outputs
        )
        raise InputError(f"a gradient check needs a floating-point tensor as output, but got {got}")
    floats = [y for y in floats if y.requires_grad] or floats
    return floats[0] if len(floats) == 1 else T.cat([y.flatten() for y in floats])


def on_tape(run: Callable[[], Any], tensors: dict[str, Tensor]) -> Subject:
    """`run()` computes from `tensors`. They are moved in place, and then put back."""
    start = {name: on_host(x.array).astype(np.float64) for name, x in tensors.items()}

    def put(name: str, values: Array) -> None:
        x = tensors[name]
        x.writable_array()[...] = array_module(x.array).asarray(values)

    @contextmanager
    def output_at(point: Point) -> Iterator[Tensor]:
        try:
            for name in tensors:
                if point[name] is not start[name]:
                    put(name, point[name])
            with same_random_numbers(), enable_grad():
                yield joined(run())
        finally:
            for name in tensors:
                put(name, start[name])

    def forward(point: Point) -> Array:
        with output_at(point) as y:
            return on_host(y.array).copy()

    def backward(point: Point, upstream: Array, name: str) -> Array | None:
        with output_at(point) as y:
            return _gradient(y, tensors[name], T.tensor(upstream).to(y))

    return Subject(start, forward, backward)


def _gradient(y: Tensor, x: Tensor, upstream: Tensor) -> Array | None:
    if not (y.node and x.node):
        return None
    try:
        (found,) = grad(y, x, upstream, retain_graph=True, allow_unused=True)
    except GradientError:
        # The engine refuses a gradient of the wrong shape, but its numbers can show the mistake.
        parents: Sequence[Any] = y.node.parents
        if y.node.op and x.node in parents:
            values = y.node.saved_values(upstream.array)
            with suppress(GradientError):
                return on_host(whole(y.node.op.gradient(parents.index(x.node), values)))
        raise
    return None if found is None else on_host(found.array).copy()
