"""Whether a tensor is on the tape, and what becomes of its gradient."""

import weakref
from collections.abc import Callable
from typing import Any, Self

from tinygrad_cnn.engine import Node
from tinygrad_cnn.engine.formulas.tape import Tape
from tinygrad_cnn.errors import GradientError
from tinygrad_cnn.tensors import dtypes
from tinygrad_cnn.tensors.aliasing import layout
from tinygrad_cnn.tensors.arguments import checked_tensor
from tinygrad_cnn.tensors.gradients import RemovableHandle, for_engine, for_user, node_of
from tinygrad_cnn.tensors.methods.conversion import Conversion
from tinygrad_cnn.tensors.methods.grad_fn import GradFn, grad_fn_of
from tinygrad_cnn.tensors.state import State, TensorT


class Tracking(Conversion[TensorT]):
    """`requires_grad`, hooks and `data`."""

    _resting_node: Node | None = None  # a frozen leaf's node, which keeps its hooks

    @property
    def requires_grad(self) -> bool:
        """Whether what is computed from this tensor goes on the tape."""
        return self.node is not None

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        self.requires_grad_(wanted)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Start or stop recording what is computed from this leaf."""
        node = self.node
        if node and node.op and not requires_grad:
            raise GradientError("only a leaf can stop requiring a gradient; use detach()")
        if node and not requires_grad:
            self._node, self._resting_node = None, node
        elif requires_grad and not node:
            dtypes.require_floating("requires_grad=True", self.dtype)
            self._node, self._view = self._leaf_node(self._resting_node), None
        return self

    def _leaf_node(self, earlier: Node | None) -> Node:
        """The node for a leaf: its `earlier` one if that still fits."""
        if earlier and (earlier.shape, earlier.dtype) == (self.array.shape, self.array.dtype):
            return earlier
        node = Node(self.array)
        node.keeper, node.hooks = weakref.ref(self), earlier.hooks if earlier else None
        return node

    def retain_grad(self) -> None:
        """Keep a `.grad` on this tensor too, although it is not a leaf."""
        node_of(self).keeper = weakref.ref(self)

    def register_hook(self, hook: Callable[[TensorT], TensorT | None]) -> RemovableHandle:
        """Call `hook` with this tensor's gradient during backward. It may return a replacement."""
        node, wrap = node_of(self), self._wrap

        def call(gradient: Any) -> Any:
            given = for_user(gradient, wrap)
            result: Any = hook(given)
            result = given if result is None else result
            if not isinstance(result, Conversion):
                raise TypeError(f"a hook must return a Tensor or None, not {type(result).__name__}")
            if (result.shape, result.dtype) != (given.shape, given.dtype):
                raise GradientError(
                    f"a hook replaced a {given.dtype} gradient of shape {given.array.shape} "
                    f"with a {result.dtype} one of shape {result.array.shape}"
                )
            return for_engine(result, gradient)

        node.hooks = {} if node.hooks is None else node.hooks
        return RemovableHandle(node.hooks, call)

    @property
    def is_leaf(self) -> bool:
        """Whether no recorded op computed this tensor."""
        return self.node is None or self.node.op is None

    @property
    def grad_fn(self) -> GradFn | None:
        """The step that computed this tensor, under PyTorch's name. None for a leaf."""
        return grad_fn_of(self.node) if self.node and self.node.op else None

    def tape(self) -> Tape:
        """The recorded steps that led to this tensor. Print it."""
        return Tape(self.node)

    @property
    def data(self) -> TensorT:
        """The same memory, off the tape. Assigning to it swaps the contents."""
        return self.detach()

    @data.setter
    def data(self, value: TensorT) -> None:
        checked_tensor("data", value)
        if node := self.node:
            dtypes.require_floating("a tensor that requires a gradient", value.dtype)
            if node.op and (value.array.shape, value.array.dtype) != (node.shape, node.dtype):
                raise GradientError("only a leaf's data can change shape or dtype; use detach()")
        if value.array is not self.array:
            self._take_contents(value)
        if node and not node.op:
            self._node = self._leaf_node(node)

    def _take_contents(self, other: State[Any]) -> None:
        layout.share(self, other)
        self.array, self._view = other.array, None

    def detach_(self) -> Self:
        """Take this tensor off the tape."""
        self._node = self._view = None
        return self
