"""What a new tensor is made from: the user's data or sizes, and the usual keyword arguments."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, TypedDict

import numpy as np

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.tensors import devices, dtypes
from tinygrad_cnn.tensors.arguments import integers, is_pytorchs
from tinygrad_cnn.tensors.state import State, TensorT


class Options(TypedDict, total=False):
    """The keyword arguments that every function that makes a tensor takes."""

    dtype: dtypes.dtype | None
    device: devices.DeviceLike | None
    requires_grad: bool
    pin_memory: bool  # these two never change a result
    memory_format: Any


def like(input: Any, options: Options) -> Options:
    """`options`, with `input`'s dtype and device where they give none."""
    dtype, device = options.get("dtype") or input.dtype, options.get("device")
    return {**options, "dtype": dtype, "device": input.device if device is None else device}


def chosen_dtype(options: Options, default: dtypes.dtype | None = None) -> np.dtype[Any]:
    """The NumPy dtype that `options` asks for, else `default`, else the default dtype."""
    dtype = options.get("dtype")
    return (dtypes.checked(dtype) if dtype else default or dtypes.get_default_dtype()).numpy


def finished(tensor: TensorT, options: Options) -> TensorT:
    """A new tensor as a leaf on the device that `options` asks for."""
    if not Options.__optional_keys__.issuperset(options):
        unknown = options.keys() - Options.__optional_keys__
        raise TypeError(f"unexpected keyword arguments {sorted(unknown)}")
    if (device := devices.resolve(options.get("device"))) is not tensor.device:
        tensor = tensor.to(device)
    return tensor.requires_grad_() if options.get("requires_grad") else tensor


def checked_shape(given: Sequence[Any], size: Sequence[int] | None = None) -> Shape:
    """The shape of a new tensor, from loose sizes, one sequence, or `size=`."""
    shape = integers(given if size is None else size)
    if min(shape, default=0) < 0:
        raise InputError(f"a size cannot be negative, but got {shape}")
    return shape


def filled(shape: Shape, value: Any, options: Options) -> Array:
    """An array full of one number, whose kind decides the dtype unless `options` does."""
    value = value.item() if hasattr(value, "item") else value
    if not isinstance(value, int | float):
        raise TypeError(f"a fill value must be a number, but got {type(value).__name__}")
    dtype = chosen_dtype(options, dtypes.of_number(value))
    xp = devices.library(options.get("device"))
    return xp.zeros(shape, dtype) if str(value) in ("0", "0.0") else xp.full(shape, value, dtype)


def copied(data: Any, options: Options) -> Array:
    """A new array of `data`. Python floats become float32; arrays and tensors keep their dtype."""
    known = dtypes.BY_NUMPY.get(data.dtype) if isinstance(data, np.ndarray | np.generic) else None
    if known and options.get("dtype") in (None, known):
        return np.array(data)
    found: set[dtypes.dtype] = set()
    try:
        array = np.array(_plain(data, found), order="K" if isinstance(data, np.ndarray) else "C")
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"tensor needs rows of equal length: {error}") from None
    if array.dtype.kind not in "biuf" or isinstance(data, np.ndarray) and not options.get("dtype"):
        dtypes.from_numpy_dtype(array.dtype)
    dtype = chosen_dtype(options, reduce(dtypes.promote_types, found) if found else None)
    if array.dtype != dtype and array.dtype.kind in "iu" and isinstance(data, Sequence | int):
        for extreme in (array.min(initial=0), array.max(initial=0)):
            dtypes.require_room(int(extreme), dtype)
    with np.errstate(all="ignore"):
        return array.astype(dtype, copy=False)


def _plain(data: Any, found: set[dtypes.dtype]) -> Any:
    """`data` with arrays in place of tensors. The dtypes of its elements are added to `found`."""
    if isinstance(data, State):
        data = devices.on_host(data.array)
    elif is_pytorchs(data):  # NumPy takes no graph, no GPU and no bfloat16
        data = (data.float() if str(data.dtype) == "torch.bfloat16" else data).numpy(force=True)
    if hasattr(data, "__array__"):  # NumPy's values, and others such as a pandas Series
        data = np.asarray(data)
        found.add(dtypes.BY_NUMPY.get(data.dtype, dtypes.int64))
    elif isinstance(data, int | float):
        found.add(dtypes.of_number(data))
    elif isinstance(data, Sequence) and not isinstance(data, str | bytes):
        kinds = set(map(type, data))
        if not kinds <= {bool, int, float}:
            return [_plain(_element(item), found) for item in data]
        found.update(dtypes.of_number(kind()) for kind in kinds)
    else:
        raise TypeError(f"cannot make a tensor of {type(data).__name__}; pass numbers or an array")
    return data


def _element(item: Any) -> Any:
    """Inside a list, a tensor stands for one number, whatever its shape."""
    if not isinstance(item, State):
        return item
    if item.array.size != 1:
        raise InputError(
            f"tensor takes lists of single numbers, but got a tensor of shape {item.array.shape} "
            "in one; join tensors with stack(...)"
        )
    return devices.on_host(item.array).reshape(())
