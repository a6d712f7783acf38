"""The observer behind `trace`: it copies each value and each edge's gradient as they go by."""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from tinygrad_cnn.autograd.anomaly import source_line
from tinygrad_cnn.engine import Node, Observer, Op, mode
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.ops.indexing import put
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.tensors.devices import on_host
from tinygrad_cnn.viz.recording.naming import Namer
from tinygrad_cnn.viz.recording.records import Backward, Call, Flow, Value

MAX_BYTES = 8 * 2**30


@contextmanager
def unobserved() -> Iterator[None]:
    """Keep a question's own arithmetic out of any trace that is still recording."""
    observers, mode.observers = mode.observers, ()
    try:
        yield
    finally:
        mode.observers = observers


def _host_array(value: Any) -> Array:
    """The numbers of a Tensor, an array or a NumPy scalar."""
    array = getattr(value, "array", value)
    return np.asarray(array) if isinstance(array, np.generic) else on_host(array)


def _same(a: Array, b: Array) -> bool:
    return np.array_equal(a, b) or np.array_equal(a, b, equal_nan=True)


class Recorder(Observer):
    """`source` is what `trace` was given to take names from."""

    def __init__(self, source: Any) -> None:
        self.values: list[Value] = []
        self.calls: list[Call] = []
        self.passes: list[Backward] = []
        self.cut_off = False  # a backward pass started from a new leaf, and so went nowhere
        self.namer = Namer(source)
        self._running: tuple[Call, ...] = ()
        self._by_node: dict[Node, Value] = {}
        self._by_id: dict[int, Value] = {}  # for tensors that have no node
        self._bytes = 0

    def find(self, tensor: Tensor) -> Value | None:
        """The latest record of `tensor`, if there is one."""
        if tensor._node:
            return self._by_node.get(tensor._node)
        value = self._by_id.get(id(tensor))
        return value if value and value.tensor() is tensor else None

    def traced_passes(self) -> list[Backward]:
        """The backward passes whose forward pass ran inside the trace."""
        return [backward for backward in self.passes if backward.seeds]

    def read_names(self, thoroughly: bool = True) -> None:
        """Look at the user's variables. A look into their containers is too slow for every op."""
        self.namer.read_variables(self.find, in_containers=thoroughly)

    def _copy(self, numbers: Any) -> Array:
        array = _host_array(numbers)
        self._bytes += array.nbytes
        if self._bytes > MAX_BYTES:
            raise InputError(
                f"this trace has copied more than {MAX_BYTES / 2**30:g} GiB of values and "
                "gradients; trace one training step, or use a smaller batch"
            )
        return array.copy(order="K")

    def _add(self, tensor: Tensor, array: Array, **origin: Any) -> Value:
        value = Value(len(self.values), array, tensor._node, weakref.ref(tensor), **origin)
        self.values.append(value)
        if value.node:
            self._by_node[value.node] = value
        else:
            self._by_id[id(tensor)] = value
        return value

    def _input(self, tensor: Tensor) -> Value:
        """The record of an op's input. A leaf or constant that has changed gets a new one."""
        value = self.find(tensor)
        if value and ((value.op and value.node) or _same(value.array, _host_array(tensor))):
            return value
        value = self._add(tensor, self._copy(tensor))
        self.namer.met(value, tensor)
        return value

    # The forward pass

    def computed(self, op: Op, args: tuple[Any, ...], result: Any) -> None:
        """Keep an op's inputs and its result."""
        inputs = tuple(self._input(arg) if isinstance(arg, Tensor) else arg for arg in args)
        self.read_names(thoroughly=False)
        extra = result.node and result.node.extra
        extra = self._copy(extra) if hasattr(extra, "strides") else extra
        if result._view:  # this costs no memory, and is right even in the midst of an edit
            array, edits = np.asarray(op(inputs[0].array, *inputs[1:])), {}
        else:
            array, edits = self._copy(result), self._edits(args, inputs)
        # An edit to a view reaches the memory first, and then the tape as a `put`.
        if op is put and edits and _same(put(*(getattr(a, "array", a) for a in inputs)), array):
            edits = {}
        origin = {"op": op, "args": inputs, "edits": edits, "extra": extra}
        self._add(result, array, calls=self._running, line=source_line(), **origin)

    def _edits(self, args: tuple[Any, ...], inputs: tuple[Any, ...]) -> dict[int, Array]:
        """Results that have changed behind the tape's back, as by `h.data = h.data.sign()`."""
        return {
            position: self._copy(arg)
            for position, (arg, value) in enumerate(zip(args, inputs, strict=True))
            if isinstance(arg, Tensor) and value.op and value.node
            if not _same(value.array, _host_array(arg))
        }

    def edited(self, tensor: Any, result: Any) -> None:
        """Follow a tensor that needs no gradient through an in-place op."""
        if not tensor.node and not result.node and (value := self.find(result)):
            value.tensor = weakref.ref(tensor)
            self._by_id[id(tensor)] = value

    def enter(self, module: Any, args: tuple[Any, ...]) -> None:
        """Note the start of a Module's call."""
        inputs = [self._input(arg) for arg in args if isinstance(arg, Tensor)]
        if self._running:
            self._running[-1].has_calls = True
        self.calls.append(Call(module, self.namer.path_of(module), inputs))
        self._running += (self.calls[-1],)

    def leave(self, module: Any, output: Any) -> None:
        """Note the end of a Module's call."""
        call, self._running = self._running[-1], self._running[:-1]
        value = self.find(output) if isinstance(output, Tensor) else None
        if value and call in value.calls:
            self.namer.returned(value, call)

    # The backward pass. One can start inside another, from a hook or a custom Function.

    def backward_started(self, seeds: dict[Node, Any]) -> None:
        """Begin the record of a backward pass."""
        self.read_names()
        backward = Backward()
        for node, seed in seeds.items():
            if value := self._by_node.get(node):
                backward.waiting[node], backward.seeds[value] = value, self._copy(seed)
        self.cut_off |= not backward.seeds and not any(node.op for node in seeds)
        self.passes.append(backward)

    def reached(self, node: Node, gradient: Any) -> None:
        """Keep the complete gradient of a value."""
        backward = next((one for one in reversed(self.passes) if node in one.waiting), None)
        if backward is None:
            return  # its forward ran before the trace began
        if backward is not self.passes[-1]:  # passes are listed in the order that they ended
            self.passes.remove(backward)
            self.passes.append(backward)
        value = backward.current = backward.waiting.pop(node)
        parts = backward.parts(value)
        unchanged = len(parts) == 1 and not node.hooks
        total = backward.gradients[value] = parts[0] if unchanged else self._copy(gradient)
        if node.hooks and not _same(total, sum(parts[1:], parts[0])):
            backward.hooked.add(value)

    def flowed(self, node: Node, position: int, gradient: Any) -> None:
        """Keep what one rule sent to one input."""
        sender = self._by_node.get(node)
        backward = next((one for one in reversed(self.passes) if one.current is sender), None)
        if backward is None or sender is None or sender.op is None:
            return
        receiver = backward.waiting.setdefault(sender.args[position].node, sender.args[position])
        last = backward.flows[-1] if backward.flows else None
        step = last.step + (last.sender is not sender) if last else 1
        flow = Flow(step, sender, position, receiver, self._copy(gradient))
        backward.flows.append(flow)
        backward.sent[sender].append(flow)
        backward.received[receiver].append(flow)
