"""Turning a list of samples into one batch."""

import contextlib
import copy
from collections import UserDict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tinygrad_cnn import tensors as T
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.tensors import Tensor, dtypes, wrap


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack samples along a new first axis, field by field.

    N samples `(image, label)` become `[images, labels]` with shapes (N, C, H, W) and (N,).
    Mappings and named tuples keep their class, and strings stay strings.
    """
    first = batch[0]
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, Tensor | np.ndarray):
        return _stack(batch)
    if isinstance(first, np.generic):
        return T.tensor(np.array(batch))
    if isinstance(first, int | float):
        return T.tensor(list(batch), dtype=T.float64 if isinstance(first, float) else None)
    if isinstance(first, Mapping):
        return _like(first, {key: default_collate([one[key] for one in batch]) for key in first})
    if isinstance(first, Sequence):
        lengths = sorted(set(map(len, batch)))
        if len(lengths) > 1:
            raise InputError(
                f"DataLoader cannot batch samples of lengths {lengths}; "
                "pad them to one length, or pass a collate_fn"
            )
        return _like(first, [default_collate(field) for field in zip(*batch, strict=True)])
    raise TypeError(
        f"DataLoader cannot batch a {type(first).__name__}: samples hold tensors, arrays, numbers, "
        "strings, lists or dicts. For images, give the data set transform=transforms.ToTensor()"
    )


def default_convert(sample: Any) -> Any:
    """Turn the NumPy numbers of one unbatched sample into tensors. Text and objects stay."""
    if isinstance(sample, str | bytes):
        return sample
    if isinstance(sample, np.ndarray | np.generic) and sample.dtype.kind not in "OSU":
        return T.as_tensor(sample)
    if isinstance(sample, Mapping):
        return _like(sample, {key: default_convert(value) for key, value in sample.items()})
    if isinstance(sample, Sequence):
        return _like(sample, [default_convert(field) for field in sample])
    return sample


def _like(sample: Any, fields: Any) -> Any:
    """Put `fields`, a dict or a list, in the class of `sample`. A plain tuple becomes a list."""
    if isinstance(sample, tuple):
        return type(sample)(*fields) if hasattr(sample, "_fields") else fields
    if isinstance(sample, dict | UserDict):
        batch = copy.copy(sample)  # A copy keeps attributes, such as a defaultdict's factory.
        for key, field in fields.items():
            batch[key] = field
        return batch
    try:
        return type(sample)(fields)
    except TypeError:  # The class is not made from its items: a range, say.
        return fields


def _stack(samples: Sequence[Any]) -> Tensor:
    arrays = [one.array if isinstance(one, Tensor) and not one.node else one for one in samples]
    kinds = {array.dtype if type(array) is np.ndarray else None for array in arrays}
    if len(kinds) == 1 and kinds <= dtypes.BY_NUMPY.keys():
        with contextlib.suppress(ValueError):  # Shapes that differ.
            return wrap(np.array(arrays))  # The usual case, at a fraction of the cost of `stack`.
    tensors = [T.as_tensor(one) for one in samples]
    if len(shapes := {tuple(tensor.shape) for tensor in tensors}) > 1:
        raise InputError(
            f"DataLoader needs samples of one shape but got {sorted(shapes)[:4]}; "
            "for images, add transforms.Resize((height, width))"
        )
    return T.stack(tensors)
