"""Python's operators, beyond the three in `core.py`, and NumPy's when it meets a tensor.

One that is only another name for a method, as `-x` and `+=` are, stands beside that method.
"""

import operator
from contextlib import suppress
from typing import Any, Self

import numpy as np

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.ops import pointwise
from tinygrad_cnn.tensors.aliasing import layout
from tinygrad_cnn.tensors.aliasing.editing import edit
from tinygrad_cnn.tensors.arguments import VALUES, Value, declined
from tinygrad_cnn.tensors.methods.in_place import InPlace
from tinygrad_cnn.tensors.methods.products import Products
from tinygrad_cnn.tensors.state import State, TensorT

# NumPy turns `array + tensor` into `np.add(array, tensor)`, and likewise for these.
_OPERATORS = {
    "add": "add", "subtract": "sub", "multiply": "mul", "divide": "truediv", "power": "pow",
    "floor_divide": "floordiv", "remainder": "mod", "matmul": "matmul", "equal": "eq",
    "not_equal": "ne", "less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge",
    "bitwise_and": "and_", "bitwise_or": "or_", "bitwise_xor": "xor",
}  # fmt: skip


class Operators(InPlace[TensorT], Products[TensorT]):
    """Each operator is the method of the same meaning."""

    def __truediv__(self, other: Value) -> TensorT:
        return self.div(other) if isinstance(other, VALUES) else declined(other)

    def __floordiv__(self, other: Value) -> TensorT:
        return self.floor_divide(other) if isinstance(other, VALUES) else declined(other)

    def __mod__(self, other: Value) -> TensorT:
        return self.remainder(other) if isinstance(other, VALUES) else declined(other)

    def __pow__(self, other: Value) -> TensorT:
        return self.pow(other) if isinstance(other, VALUES) else declined(other)

    def __matmul__(self, other: Value) -> TensorT:
        return self.matmul(other) if isinstance(other, VALUES) else declined(other)

    def __eq__(self, other: Any) -> TensorT:
        return self.eq(other) if isinstance(other, VALUES) else declined(other)

    def __ne__(self, other: Any) -> TensorT:
        return self.ne(other) if isinstance(other, VALUES) else declined(other)

    def __lt__(self, other: Value) -> TensorT:
        return self.lt(other) if isinstance(other, VALUES) else declined(other)

    def __le__(self, other: Value) -> TensorT:
        return self.le(other) if isinstance(other, VALUES) else declined(other)

    def __gt__(self, other: Value) -> TensorT:
        return self.gt(other) if isinstance(other, VALUES) else declined(other)

    def __ge__(self, other: Value) -> TensorT:
        return self.ge(other) if isinstance(other, VALUES) else declined(other)

    def __and__(self, other: Value) -> TensorT:
        return self.bitwise_and(other) if isinstance(other, VALUES) else declined(other)

    def __or__(self, other: Value) -> TensorT:
        return self.bitwise_or(other) if isinstance(other, VALUES) else declined(other)

    def __xor__(self, other: Value) -> TensorT:
        return self.bitwise_xor(other) if isinstance(other, VALUES) else declined(other)

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__
    __hash__ = object.__hash__  # by identity, although == compares elements

    def __pos__(self) -> Self:
        return self

    def _reflected(self, op: Any, other: Any, floating: bool = False) -> Any:
        if not isinstance(other, VALUES):
            return declined(other)
        return op(*self._promoted(other, floating)[::-1])

    def __radd__(self, other: Value) -> TensorT:
        return self._reflected(pointwise.add, other)

    def __rsub__(self, other: Value) -> TensorT:
        return self._reflected(pointwise.sub, other)

    def __rmul__(self, other: Value) -> TensorT:
        return self._reflected(pointwise.mul, other)

    def __rtruediv__(self, other: Value) -> TensorT:
        return self._reflected(pointwise.div, other, floating=True)

    def __rfloordiv__(self, other: Value) -> TensorT:
        return self._reflected(pointwise.floor_divide, other)

    def __rmod__(self, other: Value) -> TensorT:
        return self._reflected(pointwise.remainder, other)

    def __rpow__(self, other: Value) -> TensorT:
        return self._reflected(pointwise.pow, other)

    def __ifloordiv__(self, other: Value) -> Self:
        return edit(self, InPlace.floor_divide, other)

    def __imod__(self, other: Value) -> Self:
        return edit(self, InPlace.remainder, other)

    def __iand__(self, other: Value) -> Self:
        return edit(self, InPlace.bitwise_and, other)

    def __ior__(self, other: Value) -> Self:
        return edit(self, InPlace.bitwise_or, other)

    def __ixor__(self, other: Value) -> Self:
        return edit(self, InPlace.bitwise_xor, other)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        """`array + tensor` is recorded, and `array += tensor` changes the array.

        Any other NumPy function reads the tensor's numbers, which `numpy()` must allow.
        """
        name = _OPERATORS.get(ufunc.__name__)
        if name and method == "__call__" and not kwargs and not isinstance(inputs[0], State):
            # Operands that only NumPy takes, such as a list, go on to NumPy if no graph is lost.
            with suppress(*() if self.requires_grad else (TypeError, InputError)):
                return getattr(operator, name)(self._operand(inputs[0]), inputs[1])
        for written in inputs[:1] if method == "at" else kwargs.get("out", ()):
            if isinstance(written, State):
                written.writable_array()

        def plain(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(plain, value))
            return value.numpy() if isinstance(value, Operators) else value

        result = getattr(ufunc, method)(*plain(inputs), **{k: plain(v) for k, v in kwargs.items()})
        if "out" in kwargs or result is None:
            return result
        many = isinstance(result, tuple)
        return tuple(map(self.__array_wrap__, result)) if many else self.__array_wrap__(result)

    def __array_wrap__(self, array: Array, *context: Any) -> TensorT:
        return layout.imported(self._wrap(np.asarray(array)))

    __array_priority__ = 1000
