"""Runs a model once, to see what each layer puts out, and leaves the model as it was.

A model may use a method's name for something else, as in `self.modules = [...]` or
`def train(self, loader)`. So methods are called through the class: `Module.named_modules(model)`.
"""

import copy
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from inspect import signature
from typing import Any, TypeAlias, TypeVar

from tinygrad_cnn.autograd.verifying.subject import same_random_numbers
from tinygrad_cnn.engine import Observer, Op, enable_grad, no_grad, observing
from tinygrad_cnn.errors import GradientError, InputError
from tinygrad_cnn.nn import Conv1d, Module
from tinygrad_cnn.nn.arguments import require_float
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.viz.families import POOLS
from tinygrad_cnn.viz.recording.naming import named_tensors, tensors_in

Found = TypeVar("Found")
Layer: TypeAlias = Module | str  # one of a model's modules, or its dotted name

# Ops that count as layers when a `forward` calls them as functions, as in F.relu(self.conv(x)).
LAYER_OPS = {"relu", "conv2d", "linear", *POOLS}

# Called with a layer's name, its kind, its output, and the module if it is one.
Report = Callable[[str, str, Tensor, Module | None], None]


def probe(model: Module, inputs: Sequence[Tensor], look: Callable[..., Found]) -> Found:
    """Call `look(model, *batches)` on the borrowed model. `batches` are copies of `inputs`."""
    try:
        with borrowed(model), no_grad():
            return look(model, *_as_batches(model, inputs))
    except GradientError:  # the model or a hook needs the tape, as output.register_hook does
        with borrowed(model), enable_grad():
            tracked = [x.detach().requires_grad_(x.is_floating_point()) for x in inputs]
            return look(model, *_as_batches(model, tracked))


def probe_image(
    name: str, model: Module, image: Tensor, look: Callable[[Module, Tensor], Found]
) -> Found:
    """`probe`, for the function `name` that takes one image of floats."""

    def look_at_one(model: Module, x: Tensor) -> Found:
        if len(x) != 1:
            raise InputError(f"{name} takes one image but got {len(x)}; pass images[0]")
        return look(model, x)

    require_float(name, image)
    return probe(model, [image[None] if image.ndim == 2 and len(image) > 1 else image], look_at_one)


@contextmanager
def borrowed(model: Module) -> Iterator[None]:
    """Inside the block the model is in eval mode and works on copies of its tensors and lists.

    Afterwards all is put back: modes, statistics, lazy layers, whatever `forward` has stored, and
    the state of the random numbers.
    """
    if not isinstance(model, Module):
        raise InputError(f"expected a model (an nn.Module) but got a {type(model).__name__}")
    saved = [(each, type(each), vars(each).copy()) for _, each in Module.named_modules(model)]
    copies = {}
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
        with same_random_numbers():
            yield
    finally:
        for module, kind, attributes in saved:
            module.__class__ = kind
            vars(module).clear()
            vars(module).update(attributes)


def _own_copy(value: Any) -> Any:
    if not isinstance(value, Tensor):
        return copy.copy(value)
    return copy.deepcopy(value) if value.is_leaf else value.detach().clone()


def _as_batches(model: Module, inputs: Sequence[Tensor]) -> list[Tensor]:
    """Copies of `inputs` where the model's weights are. Single samples get a batch axis."""
    sequences = any(isinstance(module, Conv1d) for _, module in Module.named_modules(model))
    if max(x.ndim for x in inputs) in (1, 2 if sequences else 3):
        inputs = [x.unsqueeze(0) for x in inputs]
    weights = list(named_tensors(model).values())
    return [_like(x, weights[0] if weights else x) for x in inputs]


def _like(x: Tensor, weight: Tensor) -> Tensor:
    return x.to(weight.device, weight.dtype if x.is_floating_point() else x.dtype, copy=True)


def find_layers(model: Module, layers: Iterable[Layer] | None) -> dict[Module, str]:
    """Each of `layers` with its name in the model. None stands for all the model's modules."""
    names = {module: name for name, module in Module.named_modules(model)}
    if layers is None:
        return names
    by_name = dict(Module.named_modules(model, remove_duplicate=False))
    found = {}
    for layer in layers:
        module = by_name.get(layer) if isinstance(layer, str) else layer
        if not isinstance(module, Module) or module not in names:
            near = get_close_matches(layer, by_name) if isinstance(layer, str) else []
            some = near or [name for name, _ in Module.named_children(model)]
            got = repr(layer) if isinstance(layer, str) else f"this {type(layer).__name__}"
            raise InputError(f"{got} is not one of the model's layers; it has {some}, for example")
        found[module] = names[module]
    return found


def run_layers(
    model: Module, inputs: Sequence[Tensor], report: Report, chosen: Container[Module] | None = None
) -> None:
    """Call the model, and `report` each layer as it ends.

    A layer is a module with no children, unless some modules are `chosen`.
    """
    with observing(_Layers(model, report, chosen)):
        model(*inputs)


class _Layers(Observer):
    def __init__(self, model: Module, report: Report, chosen: Container[Module] | None) -> None:
        self.names, self.report, self.chosen = find_layers(model, None), report, chosen
        self.running: list[Module] = []

    def enter(self, module: Any, args: tuple[Any, ...]) -> None:
        self.running.append(module)

    def leave(self, module: Any, output: Any) -> None:
        self.running.pop()
        output = next(tensors_in(output), None)  # of several, such as a pool's values and indices
        wanted = _is_layer(module) if self.chosen is None else module in self.chosen
        if output is not None and wanted:
            self.report(self.names.get(module, ""), type(module).__name__, output, module)

    def computed(self, op: Op, args: tuple[Any, ...], result: Any) -> None:
        wanted = self.chosen is None and op.name in LAYER_OPS
        if wanted and self.running and not _is_layer(self.running[-1]):
            self.report(self.names.get(self.running[-1], ""), f"F.{op.name}", result, None)


def _is_layer(module: Module) -> bool:
    return not any(Module.named_children(module))
