"""What is written between square brackets, checked and put in the form that the ops take."""

import operator
from collections.abc import Sequence
from types import EllipsisType
from typing import Any

import numpy as np

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.ops.indexing import ARRAY, Pattern
from tinygrad_cnn.tensors.data import copied
from tinygrad_cnn.tensors.methods.facts import Facts


def parsed(input: Any, key: Any) -> tuple[Any, Pattern, list[Any]]:
    """Split `input[key]` into the tensor to index, a pattern, and the index tensors."""
    pattern: list[Any] = []
    arrays: list[Any] = []
    for item in key if isinstance(key, tuple) or _acts_as_tuple(key) else (key,):
        if type(item) is slice:
            item = _checked_slice(item)
        elif not (type(item) is int or item is None or item is ...):
            item = _index_tensor(input, item)
            if item.ndim or item.array.dtype == bool:
                arrays.append(item.to(input.device))
                item = ARRAY
            else:
                item = int(item)
        pattern.append(item)
    if not arrays:
        # The `...` makes NumPy return a single element as a 0-d view, not as a number.
        return input, (*pattern,) if ... in pattern else (*pattern, ...), arrays
    if any(type(item) is int for item in pattern):
        # PyTorch takes the integers first; NumPy would treat them as index arrays.
        spans = map(_span, arrays)
        first: list[Any] = []
        for item in pattern:
            if item is ARRAY:
                first += [slice(None)] * next(spans)
            elif item is not None:
                first.append(slice(None) if type(item) is slice else item)
        input = input[tuple(first)]
        pattern = [item for item in pattern if type(item) is not int]
    if input.is_cuda:
        _check_bounds(input, pattern, arrays)
    return input, tuple(pattern), arrays


def _acts_as_tuple(key: Any) -> bool:
    """PyTorch reads `x[[rows, columns]]` as `x[rows, columns]`, if the list is short."""
    nested = Facts | np.ndarray | Sequence | slice | EllipsisType | None
    return isinstance(key, list) and len(key) < 32 and any(isinstance(k, nested) for k in key)


def _check_bounds(input: Any, pattern: list[Any], arrays: list[Any]) -> None:
    """NumPy refuses an index that is out of range. CuPy would wrap it round."""
    rest = iter(arrays)
    items = [next(rest) if item is ARRAY else item for item in pattern if item is not None]
    spans = [0 if item is ... else _span(item) for item in items]
    axis = 0
    for item, span in zip(items, spans, strict=True):
        if isinstance(item, Facts) and item.array.dtype != bool:
            size = input.size(axis)
            if (outside := (item.array < -size) | (item.array >= size)).any():
                raise IndexError(
                    f"index {int(item.array[outside][0])} is out of bounds for axis {axis} "
                    f"with size {size}"
                )
        axis += input.ndim - sum(spans) if item is ... else span


def _span(item: Any) -> int:
    """How many axes a slice or an index tensor uses up: a mask, as many as it has."""
    return item.ndim if isinstance(item, Facts) and item.array.dtype == bool else 1


def _checked_slice(item: slice) -> slice:
    parts = [None if n is None else operator.index(n) for n in (item.start, item.stop, item.step)]
    if parts[2] is not None and parts[2] < 1:
        raise InputError(
            f"a slice's step must be positive but got {parts[2]}; to reverse, use flip"
        )
    return slice(*parts)


def _index_tensor(input: Any, item: Any) -> Any:
    index: Any = item if isinstance(item, Facts) else input._wrap(copied(item, {}))
    if not index.numel():
        return index if index.array.dtype == bool else index.long()
    if index.is_floating_point():
        raise IndexError(f"an index must hold integers or bools but got {index.dtype}; use .long()")
    if index.array.dtype == np.uint8 and index.ndim:
        raise IndexError(
            "a uint8 index is ambiguous; use .bool() for a mask, .long() for positions"
        )
    return index
