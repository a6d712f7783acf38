"""New tensors from data, or filled with a pattern.

All take `dtype=`, `device=` and `requires_grad=`.
"""

import math
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.tensors import devices, dtypes
from tinygrad_cnn.tensors.aliasing import layout
from tinygrad_cnn.tensors.arguments import checked_tensor
from tinygrad_cnn.tensors.core import Tensor, wrap
from tinygrad_cnn.tensors.data import (
    Options,
    checked_shape,
    chosen_dtype,
    copied,
    filled,
    finished,
    like,
)


def tensor(data: Any, **options: Unpack[Options]) -> Tensor:
    """A copy of `data`. Python floats become float32; arrays and tensors keep their dtype."""
    if isinstance(data, Tensor):
        return layout.pass_order_on(data.new_tensor(data, **options), "tensor", data)
    result = finished(wrap(copied(data, options)), options)
    if not result.array.flags.c_contiguous:  # PyTorch's copy keeps a transposed array's order
        result._layout = result.array
    return result


def from_numpy(ndarray: Array) -> Tensor:
    """A tensor that shares the array's memory."""
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"from_numpy takes an ndarray, but got {type(ndarray).__name__}")
    return layout.imported(wrap(ndarray.view(np.ndarray)))


def as_tensor(
    data: Any, dtype: dtypes.dtype | None = None, device: devices.DeviceLike | None = None
) -> Tensor:
    """`data` as a tensor, copied only if it has to be."""
    if isinstance(data, np.ndarray) and data.dtype in dtypes.BY_NUMPY:
        return from_numpy(data).to(devices.resolve(device), dtype)
    if isinstance(data, Tensor):
        return data.to(device, dtype)
    return tensor(data, dtype=dtype, device=device)


def full(size: Sequence[int], fill_value: Any, **options: Unpack[Options]) -> Tensor:
    """A tensor of shape `size`, full of `fill_value`."""
    return finished(wrap(filled(checked_shape(size), fill_value, options)), options)


def zeros(*shape: Any, size: Sequence[int] | None = None, **options: Unpack[Options]) -> Tensor:
    """Zeros: `zeros(2, 3)` or `zeros((2, 3))`."""
    return full(checked_shape(shape, size), 0.0, **options)


def ones(*shape: Any, size: Sequence[int] | None = None, **options: Unpack[Options]) -> Tensor:
    """Ones: `ones(2, 3)` or `ones((2, 3))`."""
    return full(checked_shape(shape, size), 1.0, **options)


def empty(*shape: Any, size: Sequence[int] | None = None, **options: Unpack[Options]) -> Tensor:
    """Zeros, where PyTorch leaves whatever was in memory."""
    return zeros(*shape, size=size, **options)


def full_like(input: Tensor, fill_value: Any, **options: Unpack[Options]) -> Tensor:
    """A tensor full of `fill_value`, with the shape, dtype and device of `input`."""
    result = full(checked_tensor("full_like", input).shape, fill_value, **like(input, options))
    return layout.pass_order_on(result, "full_like", input)


def zeros_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """Zeros with the shape, dtype and device of `input`."""
    return full_like(input, 0, **options)


def ones_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """Ones with the shape, dtype and device of `input`."""
    return full_like(input, 1, **options)


def empty_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """`zeros_like`."""
    return zeros_like(input, **options)


def arange(start: Any = None, end: Any = None, step: Any = 1, **options: Unpack[Options]) -> Tensor:
    """start, start + step, … up to but not including `end`; `arange(n)` starts at 0."""
    bounds = (0, start, step) if end is None else (start or 0, end, step)
    start, end, step = (n.item() if hasattr(n, "item") else n for n in bounds)
    dtype = chosen_dtype(options, dtypes.of_number(start + end + step))
    if dtype == np.int64 and math.isfinite(start + end + step):  # PyTorch cuts these first
        start, end, step = int(start), int(end), int(step)
    if step == 0 or not 0 <= (end - start) / step < math.inf:
        raise InputError(f"arange cannot get from {start} to {end} in steps of {step}")
    steps = np.arange(math.ceil((end - start) / step))
    values = start + step * steps if dtype.kind == "f" else int(start) + int(step) * steps
    return finished(wrap(values.astype(dtype, copy=False)), options)


def linspace(start: float, end: float, steps: int, **options: Unpack[Options]) -> Tensor:
    """`steps` evenly spaced numbers from `start` to `end`, both included."""
    dtype = chosen_dtype(options)
    number = float if dtype.kind == "f" else int
    values = np.linspace(number(start), number(end), checked_shape([steps])[0])
    return finished(wrap(values.astype(dtype)), options)


def eye(n: int, m: int | None = None, **options: Unpack[Options]) -> Tensor:
    """An (n, m) matrix with ones on the diagonal and zeros elsewhere."""
    rows, columns = checked_shape([n, n if m is None else m])
    return finished(wrap(np.eye(rows, columns, dtype=chosen_dtype(options))), options)
