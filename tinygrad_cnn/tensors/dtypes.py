"""Element types, and PyTorch's rules for combining them."""

import builtins
from types import SimpleNamespace
from typing import Any

import numpy as np

from tinygrad_cnn.errors import InputError


class dtype:
    """An element type. `numpy` is the NumPy dtype behind it."""

    def __init__(self, name: str, legacy_name: str) -> None:
        self.name = name
        self.legacy_name = legacy_name  # the "Float" of "FloatTensor"
        self.numpy: np.dtype[Any] = np.dtype(name)
        self.itemsize = self.numpy.itemsize
        self.is_floating_point = self.numpy.kind == "f"
        self.category = {"b": 0, "u": 1, "i": 1, "f": 2}[self.numpy.kind]
        BY_NUMPY[self.numpy] = self

    def __repr__(self) -> str:
        return f"torch.{self.name}"

    def __reduce__(self) -> tuple[Any, ...]:
        return from_numpy_dtype, (self.numpy,)


BY_NUMPY: dict[np.dtype[Any], dtype] = {}

bool = dtype("bool", "Bool")
uint8 = dtype("uint8", "Byte")
int8 = dtype("int8", "Char")
int16 = short = dtype("int16", "Short")
int32 = int = dtype("int32", "Int")
int64 = long = dtype("int64", "Long")
float16 = half = dtype("float16", "Half")
float32 = float = dtype("float32", "Float")
float64 = double = dtype("float64", "Double")

_default = float32


def get_default_dtype() -> dtype:
    """The dtype that Python floats and new layers get."""
    return _default


def set_default_dtype(d: dtype) -> None:
    """Choose the dtype that Python floats and new layers get."""
    global _default
    if not checked(d).is_floating_point:
        raise TypeError(f"the default dtype must be a floating-point one, but got {d}")
    _default = d


def from_numpy_dtype(numpy_dtype: np.dtype[Any]) -> dtype:
    """The dtype for one of NumPy's, if a Tensor can hold it."""
    if numpy_dtype not in BY_NUMPY:
        raise TypeError(
            f"a Tensor cannot hold values of type {numpy_dtype}; convert them to one of "
            + ", ".join(known.name for known in BY_NUMPY.values())
        )
    return BY_NUMPY[numpy_dtype]


def checked(value: Any) -> dtype:
    """The dtype that a `dtype=` argument names. Python's `float`, `int` and `bool` are allowed."""
    if isinstance(value, dtype):
        return value
    for kind, match in ((builtins.float, float64), (builtins.int, int64), (builtins.bool, bool)):
        if value is kind:
            return match
    raise TypeError(f"dtype must be one such as tinygrad_cnn.float32, but got {value!r}")


def of_number(number: Any) -> dtype:
    """The dtype that a Python number has when nothing else decides."""
    if isinstance(number, builtins.bool | np.bool):
        return bool
    return int64 if isinstance(number, builtins.int | np.integer) else _default


def promote_types(a: dtype, b: dtype) -> dtype:
    """The higher of bool < integer < floating point; within one of those, the wider."""
    if a.category != b.category:
        return a if a.category > b.category else b
    return BY_NUMPY[np.promote_types(a.numpy, b.numpy)]


def require_floating(name: str, got: dtype) -> None:
    """Refuse integers and bools, and give the cure."""
    if not got.is_floating_point:
        cure = "x.float() / 255, or transforms.ToTensor()" if got is uint8 else "x.float()"
        raise InputError(f"{name} expects floating-point input but got {got}; use {cure}")


def require_room(number: builtins.int, target: np.dtype[Any]) -> None:
    """Refuse an integer that has more bits than an integer dtype holds."""
    if target.kind in "iu" and not -np.iinfo(target).max - 1 <= number <= np.iinfo(target).max:
        raise InputError(f"{number} cannot be converted to {target} without overflow")


def finfo(type: dtype | None = None) -> Any:
    """The limits of a floating-point dtype, as Python numbers."""
    info = np.finfo(checked(type or _default).numpy)
    names = ("eps", "max", "min", "tiny", "smallest_normal", "resolution")
    return SimpleNamespace(bits=info.bits, **{name: getattr(info, name).item() for name in names})


def iinfo(type: dtype) -> Any:
    """The limits of an integer dtype."""
    return np.iinfo(checked(type).numpy)
