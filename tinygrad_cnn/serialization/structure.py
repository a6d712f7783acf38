"""A saved object, taken apart into named arrays and JSON for the rest. Both formats hold these.

Each array is named by its path of keys. In the JSON, None, booleans, numbers, strings and lists
stand for themselves, and any other value is an object whose first key names its kind.
`docs/files.md` lists the kinds.
"""

import argparse
import functools
import json
from collections import Counter, OrderedDict
from collections.abc import Callable, Mapping
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from tinygrad_cnn import tensors as T
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.nn import Parameter
from tinygrad_cnn.serialization import flat
from tinygrad_cnn.serialization.storage import Placer
from tinygrad_cnn.tensors import Tensor, devices, dtypes, wrap

VERSION = 1
VERSION_KEY, STRUCTURE_KEY = "tinygrad_cnn.version", "tinygrad_cnn.structure"
PLAIN = {type(None), bool, int, float, str}
MAPPINGS: dict[str, Any] = {"ordered_dict": OrderedDict, "counter": Counter, "dict": dict}
COLLECTIONS: dict[str, Any] = {"size": T.Size, "tuple": tuple, "set": set, "frozenset": frozenset}
# For each kind: its class, how to write a value as text, and how to read that back.
TEXTS: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "bytearray": (bytearray, bytearray.hex, bytearray.fromhex),
    "complex": (complex, str, complex),
    "path": (PurePath, str, Path),
    "device": (T.device, str, T.device),
    "dtype": (T.dtype, lambda dtype: dtype.name, lambda name: dtypes.BY_NUMPY[np.dtype(name)]),
}


def take_apart(obj: Any) -> tuple[dict[str, Array], dict[str, str]]:
    """The arrays of `obj`, and the metadata that `put_together` needs beside them."""
    writer = _Writer()
    try:
        structure = json.dumps(writer.describe(obj, ()), separators=(",", ":"))
    except RecursionError:
        raise InputError("save cannot store a container that holds itself") from None
    return writer.arrays, {VERSION_KEY: str(VERSION), STRUCTURE_KEY: structure}


def is_plain(value: Any) -> bool:
    """Whether `value` is None, a number, a string or a list of those, such as a run's losses."""
    return type(value) in PLAIN or (type(value) is list and PLAIN.issuperset(map(type, value)))


class _Writer:
    """Collects the arrays of an object while it describes the rest as JSON."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self.first_names: dict[Any, tuple[str, Tensor]] = {}  # By memory, to find tied tensors.

    def describe(self, value: Any, path: tuple[Any, ...]) -> Any:
        """Return the JSON for `value`, which is reached by the keys in `path`."""
        if is_plain(value):
            return value
        if isinstance(value, Tensor):
            return self._tensor(value, path)
        if isinstance(value, np.ndarray | np.generic) and value.dtype.name in flat.CODES:
            if hasattr(value, "mask"):
                raise InputError("save would lose a masked array's mask; save its filled() values")
            kind = "array" if isinstance(value, np.ndarray) else "scalar"
            return {kind: self._store(value, path)}
        if isinstance(value, int | float | str):  # of a subclass, which JSON leaves out
            return value
        if isinstance(value, Mapping):
            kind = _kind_of(value, MAPPINGS) or "dict"
            pairs = ((key, item, (*path, key)) for key, item in value.items())
            return {kind: [[self.describe(k, at), self.describe(v, at)] for k, v, at in pairs]}
        if isinstance(value, argparse.Namespace):
            return {"namespace": self.describe(vars(value), path)}
        if isinstance(value, list | tuple | set | frozenset):
            items = [self.describe(item, (*path, index)) for index, item in enumerate(value)]
            return items if isinstance(value, list) else {_kind_of(value, COLLECTIONS): items}
        for kind, (cls, write, _) in TEXTS.items():
            if isinstance(value, cls):
                return {kind: write(value)}
        where = " at " + "".join(f"[{key!r}]" for key in path) if path else ""
        if hasattr(value, "tolist"):  # an array of text, say, or one of PyTorch's tensors
            raise InputError(
                f"save cannot store the {type(value).__module__}.{type(value).__name__}{where}; "
                "save tinygrad_cnn.tensor(value) or value.tolist()"
            )
        cure = "its state_dict()" if hasattr(value, "state_dict") else "plain values instead"
        raise InputError(
            f"save cannot store the {type(value).__name__}{where}, as loading it would run code; "
            f"save {cure}"
        )

    def _tensor(self, tensor: Tensor, path: tuple[Any, ...]) -> dict[str, Any]:
        array = tensor.array
        name = self._store(devices.on_host(array), path)
        # A tied tensor is stored under each of its names, so that other readers find them all.
        start = array.data.ptr if tensor.is_cuda else array.ctypes.data  # type: ignore[attr-defined]
        memory = (start, array.shape, array.strides, array.dtype, tensor.is_cuda)
        first, _ = self.first_names.setdefault(memory, (name, tensor))
        facts = {
            "tensor": first,
            "device": str(tensor.device) if tensor.is_cuda else None,
            "requires_grad": tensor.requires_grad,
            "parameter": isinstance(tensor, Parameter),
        }
        return {key: fact for key, fact in facts.items() if fact}

    def _store(self, array: Any, path: tuple[Any, ...]) -> str:
        name = "/".join(map(str, path)).encode(errors="replace").decode() or "value"
        while name in self.arrays or name == flat.METADATA:
            name += "'"
        self.arrays[name] = np.asarray(array)
        return name


def _kind_of(value: Any, kinds: dict[str, Any]) -> str | None:
    return next((kind for kind, cls in kinds.items() if isinstance(value, cls)), None)


def put_together(arrays: dict[str, Array], metadata: dict[str, str], place: Placer) -> Any:
    """Undo `take_apart`. Another program's arrays, with no such metadata, give a flat dict."""
    if VERSION_KEY not in metadata:
        return {name: place(_as_tensor(arrays[name]), "cpu") for name in sorted(arrays)}
    if int(metadata[VERSION_KEY]) > VERSION:
        raise InputError(
            f"it has format version {metadata[VERSION_KEY]}, and this tinygrad_cnn reads up to "
            f"{VERSION}; upgrade the package"
        )

    @functools.cache
    def placed(name: str, device: str) -> Tensor:
        return place(_as_tensor(arrays[name]), device)

    @functools.cache
    def in_role(
        tensor: str, device: str = "cpu", requires_grad: bool = False, parameter: bool = False
    ) -> Tensor:
        """Tied tensors come back as one object or, if their roles differ, sharing one memory."""
        kind = Parameter if parameter else Tensor
        return kind(placed(tensor, device), requires_grad=requires_grad)

    def build(node: dict[str, Any]) -> Any:
        """Return the value that a JSON object describes. The innermost ones come first."""
        if "tensor" in node:
            return in_role(**node)
        [(kind, content)] = node.items()
        if kind in ("array", "scalar"):
            return arrays[content] if kind == "array" else arrays[content][()]
        if kind == "namespace":
            return argparse.Namespace(**content)
        if kind in MAPPINGS:
            return MAPPINGS[kind](dict(content))
        return COLLECTIONS[kind](content) if kind in COLLECTIONS else TEXTS[kind][2](content)

    return json.loads(metadata[STRUCTURE_KEY], object_hook=build)


def _as_tensor(array: Array) -> Tensor:
    if array.dtype not in dtypes.BY_NUMPY:
        raise InputError(f"it holds a tensor of {array.dtype}; save that as int64")
    return wrap(array)
