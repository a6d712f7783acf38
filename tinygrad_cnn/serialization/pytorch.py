"""Reading PyTorch's format: a zip archive of one pickle and the tensors' raw storages."""

import json
import zipfile
from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from tinygrad_cnn import tensors as T
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.nn import Parameter
from tinygrad_cnn.serialization import structure
from tinygrad_cnn.serialization.pickles import PLAIN_DATA, unpickle
from tinygrad_cnn.serialization.storage import SAVE_AGAIN, Placer, check_size, elements
from tinygrad_cnn.tensors import Tensor, dtypes

STORAGE_TYPES = {
    **{f"torch.{dtype.legacy_name}Storage": dtype.name for dtype in dtypes.BY_NUMPY.values()},
    "torch.BFloat16Storage": "bfloat16",
    "torch.storage.UntypedStorage": "uint8",
}
UNSIGNED = {T.int32: "uint16", T.int64: "uint32"}  # Each type holds the unsigned one that we lack.
OUR_RECORD = "tinygrad_cnn.json"  # See `for_pytorch.py`.
PIECE_BYTES = 2**18


@dataclass(frozen=True, slots=True, eq=False)
class _Storage:
    """The flat memory that one or more tensors are views of."""

    values: Array
    saved_on: str


def decode(file: BinaryIO, size: int, place: Placer) -> Any:
    """Return the object in a PyTorch checkpoint of `size` bytes."""
    start = file.tell()
    with zipfile.ZipFile(file) as archive:
        listed = archive.infolist()
        if min(member.header_offset for member in listed) != start:
            raise InputError("it holds several archives in a row; save one object to a file")
        check_size(sum(member.file_size for member in listed))
        if sum(member.compress_size for member in listed) > size:
            raise InputError(f"it claims more data than its {size:,} bytes; {SAVE_AGAIN}")
        if not any(member.CRC for member in listed):  # Saved with checksums off.
            for member in listed:
                member.CRC = None  # type: ignore[assignment]
        # Everything lies in one folder, which is named after the file as it was first saved.
        members = {member.filename.partition("/")[2]: member for member in listed}
        return Checkpoint(members, lambda name: _contents(archive, members[name]), place).load()


def _contents(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> memoryview:
    """A member's bytes, writable. They come in pieces, so they are never in memory twice."""
    memory = np.empty(member.file_size, np.uint8).data
    with archive.open(member) as file:
        for start in range(0, len(memory), PIECE_BYTES):
            memory[start : start + PIECE_BYTES] = file.read(PIECE_BYTES)
    return memory


class Checkpoint:
    """Puts the pickle and the storages together. `read(name)` gives one of the `members`."""

    def __init__(self, members: Container[str], read: Callable[[str], Any], place: Placer) -> None:
        self.members, self.read, self.place = members, read, place
        self.storages: dict[Any, _Storage] = {}
        self.tensors: dict[Any, Tensor] = {}

    def load(self) -> Any:
        """Return the saved object, with its tensors in their places."""
        if "constants.pkl" in self.members:
            raise InputError("it is a TorchScript program; save the model's state_dict() instead")
        if "data.pkl" not in self.members:
            raise InputError("it is a zip archive but not a PyTorch checkpoint; unpack it first")
        if OUR_RECORD in self.members:
            return self._load_ours(json.loads(bytes(self.read(OUR_RECORD))))
        if "byteorder" in self.members and bytes(self.read("byteorder")) != b"little":
            raise InputError("it comes from a big-endian machine; save it as safetensors there")
        allowed = {
            **PLAIN_DATA,
            **STORAGE_TYPES,
            **{str(dtype): dtype for dtype in dtypes.BY_NUMPY.values()},
            **{f"torch.{name}": dtype for dtype, name in UNSIGNED.items()},
            "torch.bfloat16": T.float32,
            "torch.Size": T.Size,
            "torch.device": T.device,
            "torch._utils._rebuild_tensor": partial(self._tensor, requires_grad=False, hooks=None),
            "torch._utils._rebuild_tensor_v2": self._tensor,
            "torch.Tensor": None,
            "torch._utils._rebuild_tensor_v3": self._unsigned_tensor,
            "torch._utils._rebuild_parameter": _parameter,
            "torch._utils._rebuild_parameter_with_state": _parameter,
            "torch._tensor._rebuild_from_type_v2": _tensor_with_attributes,
        }
        return unpickle(bytes(self.read("data.pkl")), allowed, self._storage)

    def _load_ours(self, record: dict[str, Any]) -> Any:
        arrays = {
            name: elements(self.read(f"data/{key}"), dtype, widen=False).reshape(shape)
            for name, (key, dtype, shape) in record["arrays"].items()
        }
        arrays |= {name: np.array(*scalar) for name, scalar in record["scalars"].items()}
        return structure.put_together(arrays, record["metadata"], self.place)

    def _storage(self, reference: tuple[Any, ...]) -> _Storage:
        _, dtype, key, saved_on, count, *_ = reference
        if dtype not in STORAGE_TYPES.values() or f"data/{key}" not in self.members:
            raise ValueError("a tensor's storage is missing")
        if key not in self.storages:
            self.storages[key] = _Storage(elements(self.read(f"data/{key}"), dtype), saved_on)
        if count > len(self.storages[key].values):
            raise ValueError(f"a storage claims {count:,} elements that the file does not hold")
        return self.storages[key]

    def _tensor(
        self,
        storage: _Storage,
        offset: int,
        shape: tuple[int, ...],
        strides: tuple[int, ...],
        requires_grad: bool,
        hooks: Any,
        flags: Any = None,
    ) -> Tensor:
        """Return a view of `storage`. The same view asked for twice is a tie: one tensor."""
        if flags:
            raise InputError(f"it holds a tensor marked {flags}; save a clone() of that tensor")
        key = (storage, offset, shape, strides, requires_grad)
        if key not in self.tensors:
            view = T.from_numpy(_view(storage.values, offset, shape, strides))
            self.tensors[key] = self.place(view, storage.saved_on).requires_grad_(requires_grad)
        return self.tensors[key]

    def _unsigned_tensor(self, raw: _Storage, *fields: Any) -> Tensor:
        """Its storage is plain bytes, and its dtype follows the five usual fields."""
        key = (raw, UNSIGNED[fields[5]])
        if key not in self.storages:
            self.storages[key] = _Storage(elements(raw.values.data, key[1]), raw.saved_on)
        return self._tensor(self.storages[key], *fields[:5], *fields[6:])


def _view(values: Array, offset: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> Array:
    if 0 in shape:
        return np.empty(shape, values.dtype)
    last = offset + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    if min(offset, *shape, *strides, 0) < 0 or last >= len(values):
        raise ValueError(f"a tensor of shape {shape} reaches outside its {len(values):,} elements")
    steps = [stride * values.itemsize for stride in strides]
    view = np.ndarray(shape, values.dtype, values, offset * values.itemsize, steps)
    check_size(view.nbytes)  # With a stride of 0, a small storage can stand for a huge tensor.
    return view


def _parameter(tensor: Tensor, requires_grad: bool, hooks: Any, attributes: Any = None) -> Tensor:
    return _tensor_with_attributes(Parameter, None, (tensor, requires_grad), attributes or {})


def _tensor_with_attributes(make: Any, cls: Any, fields: Any, attributes: dict[str, Any]) -> Tensor:
    """Keep what a script set on a tensor. An `nn.Buffer` is a tensor with two attributes."""
    tensor = make(*fields)
    if not isinstance(tensor, Tensor):
        raise ValueError("it sets a tensor's attributes on something else")
    for name, value in attributes.items():
        if not hasattr(tensor, name):  # A file must not replace the tensor's own parts.
            setattr(tensor, name, value)
    return tensor
