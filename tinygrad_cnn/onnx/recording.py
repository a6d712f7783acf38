"""One run of a model as a list of steps, in which every value is written only once."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from weakref import ref

import numpy as np

from tinygrad_cnn.engine import Observer, Op, op
from tinygrad_cnn.kernels.arrays import Array, Shape, array_module
from tinygrad_cnn.nn import Module
from tinygrad_cnn.ops import indexing
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.tensors.devices import on_host


@dataclass(eq=False)
class Value:
    """A tensor at one moment. An in-place edit gives the tensor a new Value."""

    shape: Shape
    dtype: np.dtype[Any]
    name: str = ""  # of an input, a parameter or a buffer
    array: Array | None = field(default=None, repr=False)  # the numbers of a constant
    varies: bool = False  # it is computed from an input


class Step(NamedTuple):
    """`result = op(*args)`, with a Value for each tensor."""

    op: Op
    args: list[Any]
    result: Value


@op()
def places_in(x: Array) -> Array:
    """Each element's position in C order."""
    return array_module(x).arange(x.size, dtype=np.int64).reshape(x.shape)


@op()
def written(x: Array, places: Array, values: Array) -> Array:
    """A copy of `x` with `values` at `places`."""
    result = x.copy()
    result.reshape(-1)[places] = values
    return result


class _Known(NamedTuple):
    """The references are weak, so that a recorded run needs no more memory than a plain one."""

    holder: ref[Any]  # a tensor, or its array
    memory: ref[Any]
    version: int
    value: Value


class Recording(Observer):
    """Follows `inputs` through the model. An op outside `exportable` on constants is a constant."""

    def __init__(
        self, model: Module, inputs: dict[str, Tensor], exportable: Callable[[Op], bool]
    ) -> None:
        self.steps: list[Step] = []
        self.exportable = exportable
        self.reads_input = False  # Python or NumPy got values that were computed from an input
        self.known: dict[int, _Known] = {}  # by the id of its holder
        self.unfinished: tuple[Tensor, Value] | None = None
        for name, weight in Module.named_parameters(model):
            self._bind(weight, _like(weight, name=name, array=on_host(weight.array)))
        for name, tensor in Module.named_buffers(model):  # A forward may change these.
            self._bind(tensor, _like(tensor, name=name, array=on_host(tensor.array).copy()))
        self.inputs = [
            self._bind(x, _like(x, name=name, varies=True)) for name, x in inputs.items()
        ]

    def value(self, tensor: Tensor) -> Value:
        """What `tensor` holds now. If no recorded step gave it that, it is a constant."""
        known = self._find(tensor)
        if known and known.version == tensor.memory.version:
            return known.value
        if view := _view_of(tensor):  # Its base has been edited, so take the view again.
            return self._bind(tensor, self.value(view.replay()[-1][2]))
        return self._bind(tensor, _like(tensor, array=on_host(tensor.array).copy()))

    def computed(self, op: Op, args: tuple[Any, ...], result: Any) -> None:
        """Add a step."""
        values = [self.value(arg) if isinstance(arg, Tensor) else arg for arg in args]
        varies = any(isinstance(value, Value) and value.varies for value in values)
        if op is indexing.index:  # What a mask selects has a length that Python may use.
            self.reads_input |= any(value.varies and value.dtype == bool for value in values[2:])
        if varies or self.exportable(op):
            self.steps.append(Step(op, values, self._bind(result, _like(result, varies=varies))))

    def read(self, tensor: Any) -> None:
        """No graph can follow what happens to the values now."""
        self.reads_input |= self.value(tensor).varies

    def edited(self, tensor: Any, result: Any) -> None:
        """`tensor` now holds `result`. If it is a view, a part of its base does too."""
        if not (known := self._find(result)):
            return
        if view := _view_of(tensor):
            # The edit has already been counted. The base's new Value follows from the one before.
            before = self._find(view.base)
            if before and before.version == view.base.memory.version - 1:
                self._bind(view.base, before.value)
            places = places_in(view.base)
            for step, _, _ in view.replay():
                places = step.op(places, *step.settings)
            self._bind(view.base, self.value(written(view.base, places, result)))
        self.unfinished = tensor, known.value  # The edit may yet give the tensor other memory.

    def _find(self, tensor: Tensor) -> _Known | None:
        """`detach()` makes a new tensor of the same array. `numpy()` may give it a new array."""
        if self.unfinished:
            self._bind(*self.unfinished)
            self.unfinished = None
        for holder in (tensor.array, tensor):
            known = self.known.get(id(holder))
            if known and known.holder() is holder and known.memory() is tensor.memory:
                return known
        return None

    def _bind(self, tensor: Tensor, value: Value) -> Value:
        memory = tensor.memory
        for holder in (tensor.array, tensor):
            self.known[id(holder)] = _Known(ref(holder), ref(memory), memory.version, value)
        return value


def _like(tensor: Tensor, **facts: Any) -> Value:
    return Value(tensor.array.shape, tensor.array.dtype, **facts)


def _view_of(tensor: Tensor) -> Any:
    view = tensor._view
    return view if view and view.base.memory is tensor.memory else None


def needed(steps: list[Step], outputs: list[Value]) -> list[Step]:
    """The steps that lead to `outputs`, in order."""
    wanted, kept = set(outputs), []
    for step in reversed(steps):
        if step.result in wanted:
            wanted.update(arg for arg in step.args if isinstance(arg, Value))
            kept.append(step)
    return kept[::-1]
