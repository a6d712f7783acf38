"""What `copy.copy`, `copy.deepcopy` and `pickle` make of a tensor: a leaf of the same class."""

import copy
from typing import Any, Self

import numpy as np

from tinygrad_cnn.errors import GradientError
from tinygrad_cnn.kernels.arrays import Array, array_module
from tinygrad_cnn.tensors.aliasing import layout
from tinygrad_cnn.tensors.methods.making import Making
from tinygrad_cnn.tensors.state import Memory, TensorT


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
        twin = memo[id(self)] = _rebuilt(type(self), self.array.copy(), self.requires_grad)
        if self.memory.whole is not None and not self._copied_alone:
            memo.setdefault(id(self.memory), _Ties(self.memory)).add(self, twin)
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


class _Ties:
    """The tensors of one memory that one `deepcopy` meets. A lone one needs no more than itself."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.pairs: list[tuple[Any, Any]] = []
        self.owner: Any = None  # a flat copy of the whole memory

    def add(self, tensor: Any, twin: Any) -> None:
        """From the second on, each twin becomes the view of `owner` that its tensor is."""
        self.pairs.append((tensor, twin))
        if self.owner is None and len(self.pairs) < 2:
            return
        layout.settle(tensor)
        whole: Any = self.memory.whole
        if not whole.size or min(whole.strides, default=0) < 0:  # PyTorch has no such tensors
            return
        strided, itemsize = array_module(whole).lib.stride_tricks.as_strided, whole.itemsize
        if self.owner is None:
            reach = sum((n - 1) * step for n, step in zip(whole.shape, whole.strides, strict=True))
            self.owner = tensor._wrap(strided(whole, (reach // itemsize + 1,), (itemsize,)).copy())
        while self.pairs:
            tensor, twin = self.pairs.pop()
            start = (_address(tensor.array) - _address(whole)) // itemsize
            twin.array = strided(self.owner.array[start:], tensor.shape, tensor.array.strides)
            layout.share(twin, self.owner, twin.array)


def _address(array: Array) -> int:
    return array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr
