"""What `copy.copy`, `copy.deepcopy` and `pickle` make of a tensor: a leaf of the same class."""

import copy
from typing import Any, Self

import numpy as np

from tinygrad_cnn.errors import GradientError
from tinygrad_cnn.kernels.arrays import Array, array_module
from tinygrad_cnn.tensors.aliasing import layout
from tinygrad_cnn.tensors.methods.making import Making
from tinygrad_cnn.tensors.state import TensorT


class Copying(Making[TensorT]):
    """The `copy` and `pickle` protocols."""

    _copied_alone = False  # True for a Parameter

    def __copy__(self) -> Self:
        twin = _rebuilt(type(self), self.detach(), self.requires_grad)
        vars(twin).update(self._attributes())
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Tensors that share memory get copies that do. A Parameter starts clean and alone."""
        if not self.is_leaf:
            raise GradientError("only a leaf can be deep-copied; use detach().clone()")
        values = self.detach().clone() if self._copied_alone else _sharing_copy(self, memo)
        twin = memo[id(self)] = _rebuilt(type(self), values, self.requires_grad)
        vars(twin).update(copy.deepcopy(self._attributes(), memo))
        twin._grad = None if self._copied_alone else copy.deepcopy(self.grad, memo)
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (type(self), self.array.copy(), self.requires_grad), self._attributes()

    def _attributes(self) -> dict[str, Any]:
        """What the user, or a subclass, has set on it."""
        return {k: v for k, v in vars(self).items() if k not in ("_grad", "_resting_node")}


def _rebuilt(kind: Any, values: Any, requires_grad: bool) -> Any:
    tensor = object.__new__(kind)
    contents = values if isinstance(values, Making) else kind._wrap(values)
    Making.__init__(tensor, contents, requires_grad=requires_grad)
    return tensor


def _sharing_copy(tensor: Any, memo: dict[int, Any]) -> Any:
    """The view that `tensor` is of its memory, taken of the one copy that is made of that."""
    layout.settle(tensor)
    array, memory = tensor.array, tensor.memory
    whole = array if memory.whole is None else memory.whole
    if not array.size or min(whole.strides, default=0) < 0:  # PyTorch has no such tensors
        return tensor.detach().clone()
    strided = array_module(array).lib.stride_tricks.as_strided
    if id(memory) not in memo:
        reach = sum((n - 1) * step for n, step in zip(whole.shape, whole.strides, strict=True))
        flat = strided(whole, (reach // whole.itemsize + 1,), (whole.itemsize,)).copy()
        memo[id(memory)] = tensor._wrap(flat), memory  # the second keeps the id in use
    owner, start = memo[id(memory)][0], (_address(array) - _address(whole)) // array.itemsize
    twin = tensor._wrap(strided(owner.array[start:], array.shape, array.strides))
    owner.memory.doubtful = memory.doubtful
    layout.share(twin, owner, twin.array)
    return twin


def _address(array: Array) -> int:
    return array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr
