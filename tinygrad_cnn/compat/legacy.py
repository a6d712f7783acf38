"""Spellings from before PyTorch 0.4, which much-read courses still use."""

import warnings
from typing import Any, Unpack

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.tensors import Tensor, arange, dtypes
from tinygrad_cnn.tensors.data import Options, chosen_dtype, finished


class _VariableType(type):
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, Tensor)

    def __call__(cls, data: Tensor, requires_grad: bool = False, volatile: bool = False) -> Tensor:
        if volatile:
            warnings.warn("volatile has no effect; use `with no_grad():` instead", stacklevel=2)
        if not isinstance(data, Tensor):
            raise TypeError(f"Variable takes a Tensor, but got {type(data).__name__}")
        return data.detach().requires_grad_(requires_grad)


class Variable(metaclass=_VariableType):
    """`Variable(x)` is a new leaf that shares `x`'s memory."""


class TensorType:
    """A name such as `FloatTensor`: it makes tensors, and works in `isinstance` and `.type()`."""

    def __init__(self, dtype: dtypes.dtype, device: str = "cpu") -> None:
        self.dtype, self.device = dtype, device
        self.type_name = f"torch.{'cuda.' * (device == 'cuda')}{dtype.legacy_name}Tensor"

    def __call__(self, *data: Any) -> Tensor:
        return Tensor._from_data_or_sizes(data, self.dtype, self.device)

    def __instancecheck__(self, value: object) -> bool:
        return isinstance(value, Tensor) and value.type() == self.type_name

    def __repr__(self) -> str:
        return f"<class '{self.type_name}'>"


FloatTensor = TensorType(dtypes.float32)
DoubleTensor = TensorType(dtypes.float64)
LongTensor = TensorType(dtypes.int64)
IntTensor = TensorType(dtypes.int32)
ByteTensor = TensorType(dtypes.uint8)
BoolTensor = TensorType(dtypes.bool)


def range(start: float, end: float, step: float = 1, **options: Unpack[Options]) -> Tensor:
    """Like `arange`, but `end` is included, and the default dtype is a floating-point one."""
    if step == 0 or not (end - start) / step >= 0:
        raise InputError(f"range cannot get from {start} to {end} in steps of {step}")
    steps = arange(int((end - start) / step + 1), dtype=dtypes.float64)
    return finished((start + step * steps).to(dtypes.BY_NUMPY[chosen_dtype(options)]), options)
