"""What a Tensor consists of: an array, a place on the tape, a gradient, and ties to others."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar
from weakref import WeakSet, WeakValueDictionary

from numpy import ndarray  # quicker to reach than `np.ndarray`

from tinygrad_cnn.engine import Node, Op, Operand, enable_grad
from tinygrad_cnn.engine.freeing import freed_in_a_loop
from tinygrad_cnn.errors import GradientError, InputError
from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.ops.shapes import reshape

# `Tensor`, for the classes that it inherits from. They come before it, so they cannot import it.
TensorT = TypeVar("TensorT", bound=Any)


class Memory:
    """Facts about one buffer, shared by all the tensors that use it."""

    version = 0  # counts in-place edits, so that backward can tell that a saved value has changed
    whole: Array | None = None  # all of it; set once a second tensor or array may use it
    exported = False  # the user holds it as a NumPy array, whose edits nobody counts
    # See `aliasing/layout.py` for the rest.
    ordered: Array | None = None
    waiting: WeakValueDictionary[int, State[Any]] | None = None
    doubtful = False
    twins: WeakSet[Memory] | None = None

    def borrowed(self) -> Memory:
        """For a tensor that only reads these numbers: it shares the version and nothing else."""
        return _Borrowed(self)


class _Borrowed(Memory):
    def __init__(self, lender: Memory) -> None:
        self.lender = lender

    version = property(lambda self: self.lender.version)


@freed_in_a_loop
@dataclass(slots=True, eq=False)
class View:
    """How a view was derived from its `base`: this step, after the steps of `parent`."""

    base: Any
    base_node: Node | None  # the base's node when the view's own was made
    parent: View | None
    source_shape: Shape
    op: Op
    settings: tuple[Any, ...]
    recorded: bool  # False if it was made under `no_grad`
    version: int  # of the memory, when the view's node was made

    def replay(self) -> list[tuple[View, Any, Any]]:
        """Take the same steps from the base as it is now: (step, its input, its result)."""
        steps = [self]
        while steps[-1].parent:
            steps.append(steps[-1].parent)
        result, taken = self.base, []
        if result.array.shape != steps[-1].source_shape:  # the base has been through `unsqueeze_`
            result = reshape(result, steps[-1].source_shape)
        for step in reversed(steps):
            source, result = result, step.op(result, *step.settings)
            taken.append((step, source, result))
        return taken


class State(Operand, Generic[TensorT]):
    """A Tensor's fields. The families in `methods/` build on it, and `Tensor` joins them."""

    __slots__ = ("__dict__", "__weakref__", "_layout", "_memory", "_node", "_view", "array")

    array: Array  # the numbers, in whatever order in memory suits the kernels
    _node: Node | None  # None when no gradient is required
    _grad: TensorT | None = None
    _memory: Memory | None  # made on first use
    _view: View | None
    _layout: Any  # see `aliasing/layout.py`

    @staticmethod
    def _wrap(array: Array, node: Node | None = None, memory: Memory | None = None) -> TensorT:
        raise NotImplementedError

    @property
    def node(self) -> Node | None:
        """This value's step on the tape, or None if it requires no gradient."""
        if self._view and self._view.base._node is not self._view.base_node:
            self._follow(self._view)
        return self._node

    @property
    def grad(self) -> TensorT | None:
        """The sum of what `backward()` calls have sent here, or None before the first."""
        return self._grad

    @grad.setter
    def grad(self, value: TensorT | None) -> None:
        if value is not None:
            if not isinstance(value, State):
                raise TypeError(f"grad must be a Tensor or None, but got {type(value).__name__}")
            pair: tuple[Any, ...] = value, self
            given, own = ((t.array.shape, t.dtype, str(t.device)) for t in pair)
            if given != own:
                raise InputError(f"a gradient {given} does not fit a tensor {own}")
        self._grad = value

    def _follow(self, view: View) -> None:
        """An in-place edit gave the base a new history, so this view of it has one too."""
        node = view.recorded and view.base._node
        if node and view.base._memory is self._memory:
            with enable_grad():
                self._move_to(view.replay()[-1][2]._node)
        elif node and node.op and self.memory.version != view.version:
            raise GradientError("this view's base was edited and then given new .data; use clone()")
        self._view = replace(view, base_node=view.base._node, version=self.memory.version)

    def _move_to(self, node: Node | None) -> None:
        """Take a new place on the tape. `retain_grad` comes along."""
        if node and self._node and self._node.op:
            node.keeper, self._node.keeper = self._node.keeper, None
        self._node = node

    @property
    def memory(self) -> Memory:
        """The facts about the buffer that holds the numbers."""
        if self._memory is None:
            self._memory = Memory()
        return self._memory

    def writable_array(self) -> Array:
        """The array, for an in-place write that the tape does not record."""
        array, memory = self.array, self.memory
        if memory.whole is not None:
            repeats = 0 in array.strides and array.size > 1 and not array.flags.c_contiguous
            if repeats and any(n > 1 and not s for n, s in zip(array.shape, array.strides)):  # noqa: B905
                raise InputError("cannot write to an expanded tensor; clone() it first")
            if not getattr(array.flags, "writeable", True):
                raise InputError("cannot write to a read-only or expanded tensor; clone() it first")
        if memory.twins and len(memory.twins) > 1:
            raise GradientError(
                "cannot write in place to a tensor while a reshaped copy of it is in use, as "
                "PyTorch might share their memory; clone() the one that you want to edit"
            )
        memory.version += 1
        return array


def is_ordinary(tensor: State[Any]) -> bool:
    """Whether an op on `tensor` can simply be recorded. `adapting.py` handles the other cases."""
    array, view = tensor.array, tensor._view
    if tensor._layout is not None or (view and view.base._node is not view.base_node):
        return False
    return type(array) is ndarray and array.itemsize != 2
