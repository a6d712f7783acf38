"""Writing PyTorch's format, so that `torch.load` opens it with its safe default.

That default refuses NumPy's values, paths and a few more. So the pickle holds the nearest value
that it accepts, such as a tensor for an array. The exact description from `structure.py` goes into
a record of its own, which PyTorch passes over and `load` prefers.
"""

import functools
import json
import math
import pickle
import struct
import zipfile
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.serialization.pytorch import OUR_RECORD, STORAGE_TYPES
from tinygrad_cnn.serialization.storage import bytes_of
from tinygrad_cnn.serialization.structure import STRUCTURE_KEY, is_plain

PROTOCOL = 2  # The only one that the safe default reads in full.
ALIGNMENT = 64  # Of each record's data, for `torch.load(mmap=True)`.
STORAGE_OF = {dtype: name for name, dtype in STORAGE_TYPES.items() if "Untyped" not in name}


def encode(arrays: dict[str, Array], metadata: dict[str, str]) -> Iterator[bytes | memoryview]:
    """Return the file in parts."""
    pickler = _Pickler(arrays)
    program = pickler.write(json.loads(metadata[STRUCTURE_KEY]))
    ours = {"metadata": metadata, "arrays": pickler.stored, "scalars": pickler.scalars}
    records = {
        "data.pkl": pickle.PROTO + bytes([PROTOCOL]) + program + pickle.STOP,
        "byteorder": b"little",
        "version": b"3\n",
        OUR_RECORD: json.dumps(ours).encode(),
    }
    storages = ((f"data/{key}", bytes_of(arrays[name])) for key, name in enumerate(pickler.stored))
    return _zipped(chain(records.items(), storages))


class _Pickler:
    """Writes a pickle's instructions. `pickle` itself names only what it can import: not torch."""

    def __init__(self, arrays: dict[str, Array]) -> None:
        self.arrays = arrays
        # Each array's storage, dtype and shape. Storages count from 0, and tied tensors share one.
        self.stored: dict[str, tuple[str, str, Shape]] = {}
        self.scalars: dict[str, tuple[Any, str]] = {}  # NumPy's numbers need no storage.

    def write(self, node: Any) -> bytes:
        """The instructions that build, in PyTorch, the value which this JSON describes."""
        if is_plain(node):
            return _plain(node)
        match node:
            case list():
                return self._fill(pickle.EMPTY_LIST, node, pickle.APPENDS)
            case {"tensor": name} | {"array": name}:
                return self._tensor(name, node.get("device", "cpu"), node)
            case {"dict": pairs} | {"namespace": {"dict": pairs}}:
                return self._fill(pickle.EMPTY_DICT, chain(*pairs), pickle.SETITEMS)
            case {"ordered_dict": pairs}:
                return self._fill(_call("collections.OrderedDict"), chain(*pairs), pickle.SETITEMS)
            case {"counter": pairs}:
                return _call("collections.Counter", self.write({"dict": pairs}))
            case {"tuple": items} | {"frozenset": items}:  # Either may be a key.
                return _tuple(*map(self.write, items))
            case {"set": items}:
                return _call("builtins.set", self.write(items))
            case {"size": items}:
                return _call("torch.Size", self.write(items))
            case {"scalar": name}:
                self.scalars[name] = self.arrays[name].item(), self.arrays[name].dtype.name
                return _plain(self.scalars[name][0])
            case {"bytes": digits}:
                text = bytes.fromhex(digits).decode("latin1")
                return _call("_codecs.encode", _plain(text), _plain("latin1"))
            case {"bytearray": digits}:
                return _call("builtins.bytearray", self.write({"bytes": digits}))
            case {"complex": text}:
                return _plain(complex(text))
            case {"path": text}:
                return _plain(text)
            case {"device": text}:
                return _call("torch.device", _plain(text))
            case {"dtype": name}:
                return _named(f"torch.{name}")
        raise NotImplementedError(f"PyTorch's format has no form for {node}")

    def _fill(self, empty: bytes, items: Iterable[Any], add_all: bytes) -> bytes:
        return b"".join([empty, pickle.MARK, *map(self.write, items), add_all])

    def _tensor(self, name: str, device: str, facts: dict[str, Any]) -> bytes:
        array, new_key = self.arrays[name], str(len(self.stored))
        key, dtype, shape = self.stored.setdefault(name, (new_key, array.dtype.name, array.shape))
        if kind := STORAGE_OF.get(dtype):
            rebuild, count, extra = "v2", array.size, []
        else:  # The wider unsigned types are stored as plain bytes, and named at the end.
            kind = "torch.storage.UntypedStorage"
            rebuild, count, extra = "v3", array.nbytes, [_named(f"torch.{dtype}")]
        storage = _tuple(_plain("storage"), _named(kind), *map(_plain, (key, device, count)))
        strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(array.ndim))
        tracking = _plain("requires_grad" in facts), _call("collections.OrderedDict")  # no hooks
        fields = storage + pickle.BINPERSID, *map(_plain, (0, shape, strides)), *tracking
        tensor = _call(f"torch._utils._rebuild_tensor_{rebuild}", *fields, *extra)
        if "parameter" in facts:
            return _call("torch._utils._rebuild_parameter", tensor, *tracking)
        return tensor


def _plain(value: Any) -> bytes:
    """`pickle`'s own instructions for `value`, without those that begin and end a pickle."""
    return pickle.dumps(value, PROTOCOL)[2:-1]


@functools.cache
def _named(path: str) -> bytes:
    module, _, name = path.rpartition(".")
    return pickle.GLOBAL + f"{module}\n{name}\n".encode()


def _tuple(*items: bytes) -> bytes:
    return b"".join([pickle.MARK, *items, pickle.TUPLE])


def _call(path: str, *arguments: bytes) -> bytes:
    return _named(path) + _tuple(*arguments) + pickle.REDUCE


class _Parts:
    """A file that only keeps what `zipfile` writes to it, so nothing is copied."""

    def __init__(self) -> None:
        self.waiting: list[bytes | memoryview] = []
        self.length = 0

    def write(self, part: bytes | memoryview) -> int:
        self.waiting.append(part)
        self.length += len(part)
        return len(part)

    def tell(self) -> int:
        return self.length

    def flush(self) -> None:
        """There is nothing to flush."""


def _zipped(records: Iterable[tuple[str, bytes | memoryview]]) -> Iterator[bytes | memoryview]:
    """Yield an uncompressed zip archive in parts, a record at a time."""
    parts: Any = _Parts()
    with zipfile.ZipFile(parts, "w") as archive:
        for name, data in records:
            info = zipfile.ZipInfo(f"archive/{name}")
            # The header has 30 bytes, the name, 20 for 64-bit sizes, and 4 before the padding.
            padding = -(parts.tell() + 30 + len(info.filename) + 20 + 4) % ALIGNMENT
            info.extra = struct.pack(f"<2sH{padding}x", b"FB", padding)
            with archive.open(info, "w", force_zip64=True) as member:
                member.write(data)
            yield from parts.waiting
            parts.waiting.clear()
    yield from parts.waiting
