"""Reading a pickle without letting it run code.

A pickle is a little program that may call any function that it can name. Here a name is looked up
in an allow-list of stand-ins that only build data; nothing is ever imported.
"""

import argparse
import io
import pickle
import pickletools
import re
from collections import Counter, OrderedDict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tinygrad_cnn.errors import InputError


class _Dtype:
    """Stands for a pickled NumPy dtype, of which only plain numbers are allowed."""

    def __init__(self, code: str, *flags: bool) -> None:
        self.value = np.dtype(code)
        if self.value.kind not in "biufU":
            raise InputError(f"it holds a NumPy array of {self.value}; save numbers or text")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.value = np.dtype(self.value.newbyteorder(state[1]).str)


class _Array:
    """Stands for a pickled NumPy array, which is made empty and then given its state."""

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _version, shape, dtype, fortran, data = state
        if isinstance(data, str):  # Python 2 kept bytes in strings.
            data = data.encode("latin-1")
        self.value = _from_buffer(data, dtype.value, shape, "F" if fortran else "C")


class _OldParameter(_Array):
    """Stands for a parameter as PyTorch saved it in 2017. It gives a plain tensor."""

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.value = state[0]


def _from_buffer(data: bytes, dtype: np.dtype, shape: tuple[int, ...], order: Any) -> np.ndarray:
    array = np.frombuffer(data, dtype).reshape(shape, order=order)
    return array.astype(array.dtype.newbyteorder("=").str)


class _Namespace:
    """Stands for a script's parsed arguments, which checkpoints often carry."""


class _Text(str):
    """Stands for a subclass of str, such as that of `torch.__version__`."""

    __slots__ = ()


PLAIN_DATA: dict[str, Any] = {
    # These four are named as a defaultdict's factory, and never have to be called.
    **dict.fromkeys(["builtins.int", "builtins.float", "builtins.list", "builtins.dict"]),
    "builtins.set": set,
    "builtins.frozenset": frozenset,
    "builtins.bytes": lambda: b"",
    "builtins.bytearray": lambda data=b"": bytearray(memoryview(data)),  # Never from a length.
    "builtins.complex": complex,
    "_codecs.encode": lambda text, encoding: str.encode(text, "latin-1"),
    "collections.OrderedDict": OrderedDict,
    "collections.Counter": Counter,
    "collections.defaultdict": lambda *factory: {},
    "pathlib.PosixPath": Path,
    "pathlib.WindowsPath": Path,
    "numpy.dtype": _Dtype,
    "numpy.ndarray": _Array,
    "numpy._core.multiarray._reconstruct": lambda *empty: _Array(),
    "numpy._core.multiarray.scalar": lambda dtype, data: _from_buffer(data, dtype, (), "C")[()],
    "numpy._core.numeric._frombuffer": _from_buffer,
}
# A pickle makes these with `__new__`, which needs a real class. Each use gets a fresh subclass.
CLASSES: dict[str, type] = {
    "argparse.Namespace": _Namespace,
    "torch.nn.parameter.Parameter": _OldParameter,
    "torch.torch_version.TorchVersion": _Text,
}
OTHER_SPELLINGS = {
    "__builtin__.": "builtins.",
    "builtins.long": "builtins.int",
    "numpy.core.": "numpy._core.",
    "pathlib._local.": "pathlib.",
}
TENSOR_PARTS = r"torch\.(_utils\._rebuild\w+|\w+Storage|(u?int|float|complex)\d\w*)"


class _Allowed:
    """A fresh handle on an allowed name, so that a pickle cannot alter the thing itself."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self, *arguments: Any) -> Any:
        return self.value(*_unwrap(arguments, {}))

    def __setstate__(self, state: Any) -> None:
        raise pickle.UnpicklingError("it sets attributes on a function")


def unpickle(
    data: bytes,
    allowed: Mapping[str, Any] = PLAIN_DATA,
    load_storage: Callable[[Any], Any] | None = None,
) -> Any:
    """Rebuild the object in `data`, using only the names in `allowed`.

    `load_storage` resolves the pickle's references to data that is kept outside it.
    """

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            path = f"{module}.{name}"
            for other, usual in OTHER_SPELLINGS.items():
                path = path.replace(other, usual)
            if path in CLASSES:
                return type(name, (CLASSES[path],), {})
            if path in allowed:
                return _Allowed(allowed[path])
            if re.fullmatch(TENSOR_PARTS, path):
                raise InputError(
                    f"it holds a kind of tensor that this package lacks ({path}); save that as a "
                    "dense float32 or int64 tensor"
                )
            raise InputError(
                f"it holds a pickled {path}, and loading that would run code. Save only "
                "tensors and plain values: for a model, its state_dict()"
            )

        def persistent_load(self, reference: Any) -> Any:
            if load_storage is None:
                raise pickle.UnpicklingError("it refers to data outside the file")
            return load_storage(_unwrap(reference, {}))

    _check_sizes(data)
    return _unwrap(Unpickler(io.BytesIO(data), encoding="latin-1").load(), {})


def _check_sizes(data: bytes) -> None:
    """Refuse lengths and memo slots beyond the data: the unpickler would allocate them first."""
    for opcode, argument, _position in pickletools.genops(data):
        is_claim = opcode.name.endswith("PUT") or opcode.name == "FRAME"
        if is_claim and int(argument or 0) > len(data):
            raise pickle.UnpicklingError(f"{opcode.name} {argument} is beyond the end of the data")


def _unwrap(value: Any, done: dict[int, Any]) -> Any:
    """Copy the containers in `value`, each only once, with each stand-in replaced by its value."""
    if id(value) not in done:
        if isinstance(value, dict):
            items = {key: _unwrap(item, done) for key, item in dict.items(value)}
            done[id(value)] = type(value)(items)
        elif type(value) in (list, tuple):
            done[id(value)] = type(value)(_unwrap(item, done) for item in value)
        elif isinstance(value, _Namespace):
            done[id(value)] = argparse.Namespace(**_unwrap(vars(value), done))
        elif isinstance(value, _Text):
            return str.__str__(value)
        else:
            return value.value if isinstance(value, _Allowed | _Array | _Dtype) else value
    return done[id(value)]
