"""`Tensor`: an array that records what is done to it, so that gradients can flow back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tinygrad_cnn.engine import Node, Op, mode
from tinygrad_cnn.engine.backward import walk
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.ops.pointwise import add, mul, sub
from tinygrad_cnn.tensors.adapting import adapted
from tinygrad_cnn.tensors.aliasing.layout import link
from tinygrad_cnn.tensors.aliasing.saving import save
from tinygrad_cnn.tensors.arguments import VALUES, Value, declined
from tinygrad_cnn.tensors.gradients import BackwardPass
from tinygrad_cnn.tensors.methods import PyTorchMethods
from tinygrad_cnn.tensors.state import Memory, is_ordinary


class Tensor(PyTorchMethods["Tensor"]):
    """An n-dimensional array. If it requires a gradient, each op on it goes on the tape.

    It has three parts: `array` holds the numbers, `node` is its step on the tape, and `grad` is
    what `backward` has sent to it. PyTorch's other methods come from the classes in `methods/`.
    `tinygrad_cnn.tensor` is the usual way to make one.
    """

    # `record` is `_record`, below.

    def __add__(self, other: Value) -> Tensor:
        return record(add, self._promoted(other)) if isinstance(other, VALUES) else declined(other)

    def __sub__(self, other: Value) -> Tensor:
        return record(sub, self._promoted(other)) if isinstance(other, VALUES) else declined(other)

    def __mul__(self, other: Value) -> Tensor:
        return record(mul, self._promoted(other)) if isinstance(other, VALUES) else declined(other)

    @staticmethod
    def _record(op: Op, args: tuple[Any, ...], already_adapted: bool = False) -> Tensor:
        """Define-by-run: run `op` now, and put a node on the tape for the backward pass."""
        arrays, parents = [], []
        for arg in args:
            if isinstance(arg, Tensor):
                if not (is_ordinary(arg) or already_adapted):
                    return adapted(record, op, args)
                arrays.append(arg.array)
                parents.append(arg._node)
            else:
                arrays.append(arg)
                parents.append(None)

        out, extra = op.run(arrays)
        result = wrap(out)
        if op.view:
            link(result, op, *args)

        if mode.grad_enabled and any(parents):
            result._node = Node(out, op, parents, arrays)
            save(result, args, extra)  # keep only the values that the rules will read
        for observer in mode.observers:
            observer.computed(op, args, result)
        return result

    def backward(
        self,
        gradient: Any = None,
        retain_graph: bool | None = None,
        create_graph: bool = False,
        inputs: Tensor | Sequence[Tensor] | None = None,
    ) -> None:
        """Add d(self)/d(leaf) to the `.grad` of each leaf that this tensor was computed from.

        `gradient` is the gradient at this tensor; for a single number it is 1. `retain_graph`
        keeps the saved values for another pass. `create_graph` records this pass, for higher
        derivatives. `inputs` limits it to some tensors.
        """
        backward(self, gradient, retain_graph, create_graph, inputs)

    @staticmethod
    def _wrap(array: Array, node: Node | None = None, memory: Memory | None = None) -> Tensor:
        """A Tensor around `array`, which nobody else may hold. Nothing is copied."""
        tensor = object.__new__(Tensor)
        tensor.array, tensor._node, tensor._memory = array, node, memory
        tensor._view = tensor._layout = None
        return tensor


record, wrap = Tensor._record, Tensor._wrap


def backward(
    tensors: Tensor | Sequence[Tensor],
    grad_tensors: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Tensor | Sequence[Tensor] | None = None,
) -> None:
    """`Tensor.backward`, from one or several tensors: seed, walk the tape, and fill in `.grad`."""
    with BackwardPass(tensors, grad_tensors, retain_graph, create_graph, inputs) as run:
        found = walk(run.seeds, run.retain_graph, run.targets)
        for node, gradient in run.as_tensors(found).items():
            run.add_to_grad(node, gradient)
        for callback in mode.after_backward:  # such as averaging over several processes
            callback()
