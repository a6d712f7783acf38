"""Padding, with PyTorch's modes and NumPy's."""

import operator
from collections.abc import Sequence
from functools import lru_cache
from numbers import Integral
from typing import Any

import numpy as np

from tinygrad_cnn import tensors as T
from tinygrad_cnn.errors import InputError, within
from tinygrad_cnn.kernels.resampling import Taps
from tinygrad_cnn.nn.arguments import one_of, require_tensor
from tinygrad_cnn.ops import shapes
from tinygrad_cnn.ops.resampling import resample
from tinygrad_cnn.tensors import Tensor

_NUMPY_NAMES = {"replicate": "edge", "circular": "wrap"}
_COPYING = ("edge", "reflect", "symmetric", "wrap")
_STATISTICS = ("maximum", "mean", "median", "minimum")


def pad(
    input: Tensor,
    pad: int | Sequence[Any],
    mode: str = "constant",
    value: Any = None,
    *,
    constant_values: Any = None,
    end_values: Any = None,
    stat_length: Any = None,
) -> Tensor:
    """Add a border. The result equals `np.pad`'s, and is differentiable.

    `pad` is PyTorch's flat list, last axis first: (left, right, top, bottom, ...). It may also be
    NumPy's ((before, after), ...) for every axis, or one int for all. A negative width crops.

        mode                     [1 2 3] padded by 2
        constant                 0 0 | 1 2 3 | 0 0    `value` is a number or (before, after)
        replicate, edge          1 1 | 1 2 3 | 3 3
        reflect                  3 2 | 1 2 3 | 2 1
        symmetric                2 1 | 1 2 3 | 3 2
        circular, wrap           2 3 | 1 2 3 | 1 2
        linear_ramp              0 ½ | 1 2 3 | 1½ 0   ends at `end_values`
        maximum, mean, median, minimum                of the nearest `stat_length` values, or all
    """
    require_tensor("pad", input)
    one_of("mode", mode, ["constant", *_NUMPY_NAMES, *_COPYING, "linear_ramp", *_STATISTICS])
    mode = _NUMPY_NAMES.get(mode, mode)
    options = _options(mode, input.ndim, value, constant_values, end_values, stat_length)
    signed = _widths(pad, input.array.shape)
    widths = [(max(before, 0), max(after, 0)) for before, after in signed]

    output = _crop(input, signed) if mode == "wrap" else input  # PyTorch wraps what is left
    if mode == "constant" and len(fills := {fill for pair in options for fill in pair}) == 1:
        output = shapes.pad(output, tuple(widths), fills.pop())
    else:
        # Later axes pad what earlier ones added, which fills the corners.
        for axis, (sides, option) in enumerate(zip(widths, options, strict=True)):
            if any(sides):
                output = _pad_axis(output, axis, sides, mode, option)
    output = output if mode == "wrap" else _crop(output, signed)
    return input.clone() if output is input else output


def _widths(pad: Any, shape: Sequence[int]) -> list[tuple[int, int]]:
    """A (before, after) pair for each axis."""
    pairs: list[tuple[Any, ...]]
    if isinstance(pad, Integral):
        pairs = [(pad, pad)] * len(shape)
    elif all(type(width) is int or np.ndim(width) == 0 for width in pad):
        last_first = [tuple(pad[i : i + 2]) for i in range(0, len(pad), 2)]
        pairs = [(0, 0)] * (len(shape) - len(last_first)) + last_first[::-1]
    else:
        pairs = [tuple(np.ravel(pair)) for pair in pad] * (len(shape) if len(pad) == 1 else 1)
    if len(pairs) != len(shape) or any(len(pair) != 2 for pair in pairs):
        raise InputError(
            f"pad takes (before, after) pairs for at most the {len(shape)} axes of shape "
            f"{tuple(shape)}, such as (left, right, top, bottom); got {pad}"
        )
    widths = [(operator.index(before), operator.index(after)) for before, after in pairs]
    for size, (before, after) in zip(shape, widths, strict=True):
        if size + min(before, 0) + min(after, 0) < 0:
            raise InputError(f"pad {pad} crops more than there is of shape {tuple(shape)}")
    return widths


def _options(
    mode: str, ndim: int, value: Any, constant_values: Any, end_values: Any, stat_length: Any
) -> list[list[Any]]:
    """The one setting that `mode` reads, as a (before, after) pair for each axis."""
    given = {
        "constant_values": constant_values,
        "end_values": end_values,
        "stat_length": stat_length,
    }
    reads = {"constant": "constant_values", "linear_ramp": "end_values"}.get(mode)
    option: Any = given.pop(reads or "stat_length") if mode not in _COPYING else None
    if reads and option is None:
        option, value = 0 if value is None else value, None
    if value is not None and np.any(value):  # PyTorch lets a value of 0 pass with any mode
        given["value"] = value
    for name, unread in given.items():
        if unread is not None:
            raise InputError(f"pad with mode {mode!r} would not use {name}={unread}; leave it out")
    if np.shape(option) not in [(), (1,), (2,), (1, 2), (ndim, 1), (ndim, 2)]:
        raise InputError(f"pad expects a number, (before, after) or a pair for each axis: {option}")
    return np.full((ndim, 2), option).tolist()


def _crop(x: Tensor, signed: list[tuple[int, int]]) -> Tensor:
    if all(min(pair) >= 0 for pair in signed):
        return x
    kept = [slice(max(-before, 0), after if after < 0 else None) for before, after in signed]
    return x[tuple(kept)].clone()


def _pad_axis(x: Tensor, axis: int, sides: tuple[int, int], mode: Any, option: list[Any]) -> Tensor:
    size = x.array.shape[axis]
    if size == 0 and mode != "constant":
        raise InputError(f"pad with mode {mode!r} cannot extend the empty axis {axis}")
    if mode in _COPYING:
        return resample(x, _copies(size, sides, mode), axis)
    before = _border(x, axis, sides[0], mode, option[0], at_end=False)
    after = _border(x, axis, sides[1], mode, option[1], at_end=True)
    return T.cat([before, x, after], axis)


@lru_cache(maxsize=64)
def _copies(size: int, sides: tuple[int, int], mode: Any) -> Taps:
    """Padding the positions themselves tells which input each output copies."""
    sources = np.pad(np.arange(size), sides, mode)
    return Taps((len(sources), size), np.arange(len(sources)), sources, 1)


def _border(x: Tensor, axis: int, width: int, mode: str, option: Any, at_end: bool) -> Tensor:
    """The `width` new values on one side of `x`."""
    shape = [*x.shape[:axis], width, *x.shape[axis + 1 :]]
    if mode == "constant" or width == 0:
        return T.full(shape, option if width else 0, dtype=x.dtype, device=x.device)

    size = x.shape[axis]
    count = 1 if mode == "linear_ramp" else size if option is None else min(int(option), size)
    within("stat_length", count, 1)
    nearest = x.narrow(axis, size - count if at_end else 0, count)
    if not x.is_floating_point():
        nearest = nearest if mode in ("maximum", "minimum") else nearest.double()

    if mode == "linear_ramp":
        steps = T.arange(width, dtype=nearest.dtype, device=x.device)
        steps = (steps.flip(0) if at_end else steps).reshape(-1, *[1] * (x.ndim - axis - 1))
        ramp = option + steps * ((nearest - option) / width)
        return ramp if x.is_floating_point() else ramp.floor().to(x.dtype)
    fill = _statistic(nearest, axis, mode)
    return (fill if fill.dtype == x.dtype else fill.round().to(x.dtype)).expand(shape)


def _statistic(x: Tensor, axis: int, mode: str) -> Tensor:
    if mode != "median":
        return {"maximum": x.amax, "minimum": x.amin, "mean": x.mean}[mode](axis, keepdim=True)
    ordered, count = x.sort(axis).values, x.shape[axis]
    median = ordered.narrow(axis, (count - 1) // 2, 2 - count % 2).mean(axis, keepdim=True)
    last = ordered.narrow(axis, count - 1, 1)  # a NaN sorts last, and must not be hidden
    return T.where(last.isnan(), last, median)
