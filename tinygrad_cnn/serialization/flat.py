"""The safetensors layout: 8 bytes of length, a JSON header of that length, then the arrays' bytes.

The header gives each array's type, shape and place. Arrays go straight between their own memory and
the file; on a file object, the `safetensors` library would hold up to three copies of them all.
"""

import json
import math
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.serialization.storage import bytes_of, elements, item_size

LENGTH_BYTES = 8
MAX_HEADER_BYTES = 100_000_000  # The format's own limit.
METADATA = "__metadata__"
DTYPES = {
    "BOOL": "bool",
    "BF16": "bfloat16",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}
CODES = {name: code for code, name in DTYPES.items()}

Entries = dict[str, dict[str, Any]]  # For each array's name: its dtype, shape and data_offsets.


def encode(arrays: dict[str, Array], metadata: dict[str, str]) -> Iterator[bytes | memoryview]:
    """Yield the file in parts: the header, then each array in C order."""
    # With the widest elements first, every array is aligned for readers that map the file.
    ordered = sorted(arrays.items(), key=lambda item: -item[1].itemsize)
    header: dict[str, Any] = {METADATA: {"format": "pt", **metadata}}
    end = 0
    for name, array in ordered:
        start, end = end, end + array.nbytes
        code = CODES[array.dtype.name]
        header[name] = {"dtype": code, "shape": array.shape, "data_offsets": [start, end]}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % LENGTH_BYTES)
    _check_header_length(len(text))
    yield len(text).to_bytes(LENGTH_BYTES, "little") + text
    for _, array in ordered:
        yield bytes_of(array)


def read_header(file: BinaryIO, size: int) -> tuple[Entries, dict[str, str]]:
    """Return the entries in the file's order, and the metadata, if they fill its `size` bytes."""
    length = int.from_bytes(file.read(LENGTH_BYTES), "little")
    if LENGTH_BYTES + length > size:
        raise ValueError(f"its header claims {length:,} of its {size:,} bytes")
    _check_header_length(length)
    header = json.loads(file.read(length).decode())
    metadata = header.pop(METADATA, None) or {}
    entries = dict(sorted(header.items(), key=lambda item: item[1]["data_offsets"]))
    end = 0
    for name, entry in entries.items():
        start, end = end, end + _size_of(name, entry)
        if entry["data_offsets"] != [start, end]:
            raise ValueError(f"the shape of {name!r} does not fit its place in the file")
    if (promised := LENGTH_BYTES + length + end) != size:
        raise ValueError(f"its header promises {promised:,} bytes, but it has {size:,}")
    return entries, metadata


def read_arrays(file: Any, entries: Entries, widen: bool) -> dict[str, Array]:
    """Read the arrays that follow the header. For `widen`, see `elements`."""
    arrays = {}
    for name, entry in entries.items():
        start, end = entry["data_offsets"]
        memory = np.empty(end - start, np.uint8).data
        if file.readinto(memory) != len(memory):
            raise ValueError(f"it ends inside {name!r}")
        arrays[name] = elements(memory, DTYPES[entry["dtype"]], widen).reshape(entry["shape"])
    return arrays


def _check_header_length(length: int) -> None:
    if length > MAX_HEADER_BYTES:
        raise InputError(
            f"the checkpoint's plain values take {length:,} bytes, over the limit of "
            f"{MAX_HEADER_BYTES:,}; turn long lists of numbers into tensors"
        )


def _size_of(name: str, entry: dict[str, Any]) -> int:
    code, shape = entry["dtype"], entry["shape"]
    if code not in DTYPES:
        raise InputError(f"its tensor {name!r} has the type {code!r}; save that as float32")
    if not all(type(length) is int and length >= 0 for length in shape):
        raise ValueError(f"{name!r} has the shape {shape}")
    return math.prod(shape) * item_size(DTYPES[code])
