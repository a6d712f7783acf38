"""What the two checkpoint formats share: element types, the limit on size, and tensors' places."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.tensors import Tensor

MAX_BYTES = 2**34
SAVE_AGAIN = "save or download it again"
WIDER = {"float16": np.float32, "uint16": np.int32, "uint32": np.int64}

Placer: TypeAlias = Callable[[Tensor, str], Tensor]  # Moves a tensor that was saved on a device.


def check_size(size: int) -> None:
    """Refuse a file or a tensor of more than `MAX_BYTES`."""
    if size > MAX_BYTES:
        raise InputError(f"it claims {size:,} bytes, over the limit of {MAX_BYTES:,}")


def item_size(dtype: str) -> int:
    """The bytes that one stored element takes."""
    return 2 if dtype == "bfloat16" else np.dtype(dtype).itemsize


def bytes_of(array: Array) -> memoryview:
    """The numbers in C order and little-endian. They are copied only if they lie otherwise."""
    ordered = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
    return ordered.reshape(-1).view(np.uint8).data


def elements(data: memoryview, dtype: str, widen: bool = True) -> Array:
    """Return the little-endian numbers in `data` as a flat, writable array.

    `widen` turns half precision into float32, and the unsigned types that tensors lack into signed.
    """
    if dtype == "bfloat16":  # The upper half of a float32. NumPy has no such type.
        return (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32)
    if dtype == "bool":
        return np.frombuffer(data, np.uint8) != 0
    stored = np.frombuffer(data, np.dtype(dtype).newbyteorder("<").str)
    return stored.astype(WIDER.get(dtype, dtype) if widen else dtype, copy=False)
