"""Runs a model once, to see what each layer puts out, and leaves the model as it was.

A model may use a method's name for something else, as in `self.modules = [...]` or
`def train(self, loader)`. So methods are called through the class: `Module.named_modules(model)`.
"""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from inspect import signature
from typing import Any, TypeVar

from tinygrad_cnn import tensors as T
from tinygrad_cnn.engine import Observer, Op, enable_grad, no_grad, observing
from tinygrad_cnn.errors import GradientError, InputError
from tinygrad_cnn.nn import Conv1d, Module
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.viz.recording.naming import named_tensors, tensors_in

Found = TypeVar("Found")

# Ops that count as layers when a `forward` calls them as functions, as in F.relu(self.conv(x)).
LAYER_OPS = {"relu", "conv2d", "linear", "max_pool2d", "min_pool2d", "avg_pool2d"}

# Called with a layer's name, its kind, its output, and the module if it is one.
Report = Callable[[str, str, Tensor, Module | None], None]


def probe(model: Module, x: Tensor, look: Callable[[Module, Tensor], Found]) -> Found:
    """Call `look(model, batch)` on the borrowed model, where `batch` is a copy of `x`."""
    if not isinstance(model, Module):
        raise InputError(f"expected a model (an nn.Module) but got a {type(model).__name__}")
    try:
        with _borrowed(model), no_grad():
            return look(model, _as_batch(model, x))
    except GradientError:  # the model or a hook needs the tape, as output.register_hook does
        with _borrowed(model), enable_grad():
            return look(model, _as_batch(model, x.detach().requires_grad_(x.is_floating_point())))


@contextmanager
def _borrowed(model: Module) -> Iterator[None]:
    """Inside the block the model is in eval mode and works on copies of its tensors and lists.

    Afterwards all is put back: modes, statistics, lazy layers, whatever `forward` has stored, and
    the state of the random numbers.
    """
    saved = [(each, type(each), vars(each).copy()) for _, each in Module.named_modules(model)]
    random_state, copies = T.get_rng_state(), {}
    try:
        for module, _, attributes in saved:
            for name, value in attributes.items():
                if isinstance(value, Tensor | list | dict):
                    if id(value) not in copies:  # so that tied weights stay tied
                        copies[id(value)] = _own_copy(value)
                    vars(module)[name] = copies[id(value)]
            module.training = False
        for module, kind, _ in saved:  # overrides count, if they are still about the mode
            if kind.train is not Module.train and "mode" in signature(kind.train).parameters:
                kind.train(module, False)
            if kind.eval is not Module.eval and len(signature(kind.eval).parameters) == 1:
                kind.eval(module)
        yield
    finally:
        T.set_rng_state(random_state)
        for module, kind, attributes in saved:
            module.__class__ = kind
            vars(module).clear()
            vars(module).update(attributes)


def _own_copy(value: Any) -> Any:
    if not isinstance(value, Tensor):
        return copy.copy(value)
    return copy.deepcopy(value) if value.is_leaf else value.detach().clone()


def _as_batch(model: Module, x: Tensor) -> Tensor:
    """`x` where the model's weights are, with a batch axis added if it is a single sample."""
    sequences = any(isinstance(module, Conv1d) for _, module in Module.named_modules(model))
    if x.ndim in (1, 2 if sequences else 3):
        x = x.unsqueeze(0)
    weight = next(iter(named_tensors(model).values()), x)
    return x.to(weight.device, weight.dtype if x.is_floating_point() else x.dtype, copy=True)


def run_layers(model: Module, x: Tensor, report: Report) -> None:
    """Call the model, and `report` each layer as it ends. A layer is a module with no children."""
    with observing(_Layers(model, report)):
        model(x)


class _Layers(Observer):
    def __init__(self, model: Module, report: Report) -> None:
        self.names = {module: name for name, module in Module.named_modules(model)}
        self.report = report
        self.running: list[Module] = []

    def enter(self, module: Any, args: tuple[Any, ...]) -> None:
        self.running.append(module)

    def leave(self, module: Any, output: Any) -> None:
        self.running.pop()
        output = next(tensors_in(output), None)  # of several, such as a pool's values and indices
        if output is not None and _is_layer(module):
            self.report(self.names.get(module, ""), type(module).__name__, output, module)

    def computed(self, op: Op, args: tuple[Any, ...], result: Any) -> None:
        if op.name in LAYER_OPS and self.running and not _is_layer(self.running[-1]):
            self.report(self.names.get(self.running[-1], ""), f"F.{op.name}", result, None)


def _is_layer(module: Module) -> bool:
    return not any(Module.named_children(module))
