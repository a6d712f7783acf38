"""Receptive fields: how many input pixels one output can see, along each axis.

A window of k elements, over values that lie `jump` input pixels apart, adds (k − 1) · jump pixels,
and its stride multiplies the jump. The fields follow the ops as they run, so branches, shortcuts
and calls such as F.max_pool2d all count. A field is not cut off at the image's border.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tinygrad_cnn.engine import Observer, Op
from tinygrad_cnn.kernels.arrays import Shape
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.viz.families import NORMS, POOLS

ALL, UNKNOWN = math.inf, math.nan

# Ops whose every result comes from one element of each input, by family and by name.
ELEMENTWISE_FAMILIES = {"pointwise", "activations", "dropout"}
COPYING = {"cast", "expand", "pad", "cat", "contiguous", "flip"}
ELEMENTWISE_OPS = {"eq", "ne", "lt", "le", "frozen_batch_norm", *COPYING}


class Reach(NamedTuple):
    """A tensor's receptive field along one axis of the input."""

    size: float  # in input pixels
    jump: float  # input pixels between neighbouring values; UNKNOWN once flattened
    axis: int | None  # the tensor's axis that runs along the input's; None if it is lost
    unflattened: tuple[tuple[int, int], float] | None = None  # the span and jump, to undo a reshape


class ReceptiveFields(Observer):
    """Follows the images among `inputs`, of shape (N, C, *size), through every op."""

    def __init__(self, inputs: Sequence[Tensor]) -> None:
        axes = range(2, max(x.ndim for x in inputs))
        # Each tensor is held, so that its id stays its own.
        self.known = {
            id(x): (x, [Reach(1, 1, axis) for axis in axes]) for x in inputs if x.ndim == axes.stop
        }

    def sizes(self, tensor: Tensor) -> list[float]:
        """The field's height and width. It is empty if the tensor does not come from an image."""
        _, field = self.known.get(id(tensor), (None, []))
        return [reach.size for reach in field]

    def computed(self, op: Op, args: tuple[Any, ...], result: Any) -> None:
        """Give the result the widest of the fields that reach it through its inputs."""
        settings = {op.parameter(position): arg for position, arg in enumerate(args)}
        fields = [
            [_after(op, settings, arg, result.shape, reach) for reach in self.known[id(arg)][1]]
            for arg in args
            if id(arg) in self.known
        ]
        if fields:
            self.known[id(result)] = result, [_widest(each) for each in zip(*fields, strict=True)]

    def edited(self, tensor: Any, result: Any) -> None:
        """After an in-place op, `tensor` has the field of `result`."""
        if id(result) in self.known:
            self.known[id(tensor)] = tensor, self.known[id(result)][1]


def _widest(reaches: tuple[Reach, ...]) -> Reach:
    return max(reaches, key=lambda reach: (reach.size == ALL, math.isnan(reach.size), reach.size))


def _after(op: Op, settings: dict[str, Any], x: Tensor, shape: Shape, reach: Reach) -> Reach:
    """The reach of an op's result, of `shape`, through its input `x`."""
    size, jump, axis, _ = reach
    name, family = op.name, op.forward.__module__.rpartition(".")[2]
    if size == ALL:
        return reach
    if family in ELEMENTWISE_FAMILIES or name in ELEMENTWISE_OPS:
        if axis is None or shape == x.shape:
            return reach
        return Reach(size, jump, axis + len(shape) - x.ndim)
    if axis is None:
        return reach if op.view else Reach(UNKNOWN, UNKNOWN, None)

    if name in ("conv2d", "conv2d_input_grad", *POOLS) and axis >= 2:
        extent, stride = settings["window"].extent[axis - 2], settings["window"].stride[axis - 2]
        if name == "conv2d_input_grad":  # transposed convolution
            return Reach(size + (extent - 1) // stride * jump, jump / stride, axis)
        return Reach(size + (extent - 1) * jump, jump * stride, axis)
    if name == "resample":
        return _resampled(reach, settings["taps"]) if axis == settings["axis"] else reach
    if name == "reshape":
        return _reshaped(reach, axis, x.shape, shape)
    if name == "permute":
        return Reach(size, jump, settings["axes"].index(axis))
    if name == "index":
        return _indexed(reach, axis, settings["pattern"], x.ndim, len(shape))

    if family == "reductions" and "keepdim" in settings or name in ("softmax", "log_softmax"):
        mixed = settings["axes"]
    elif name == "layer_norm":
        mixed = [i for i, size in enumerate(settings["grouping"].statistics) if size == 1]
    elif name in NORMS:
        mixed = [0, *range(2, x.ndim)]
    elif name in ("linear", "matmul") and x is settings[op.parameter(0)]:
        mixed = [x.ndim - 1]
    else:
        return Reach(UNKNOWN, UNKNOWN, None)
    if axis in mixed:
        return Reach(ALL, UNKNOWN, None)
    if len(shape) == x.ndim:
        return reach if axis < min(mixed, default=0) else Reach(size, jump, axis)
    return Reach(size, jump, axis - sum(other < axis for other in mixed))


def _resampled(reach: Reach, taps: Any) -> Reach:
    (new, old), used = taps.shape, taps.weights != 0
    first, last = np.full(new, old), np.zeros(new, int)
    np.minimum.at(first, taps.rows[used], taps.columns[used])
    np.maximum.at(last, taps.rows[used], taps.columns[used])
    span = int((last - first).max())
    return Reach(reach.size + span * reach.jump, reach.jump * old / new, reach.axis)


def _reshaped(reach: Reach, axis: int, old: Shape, new: Shape) -> Reach:
    """Find the new axis that holds all of the old one, alone or merged with others."""
    (before, through), jump = reach.unflattened or (_span(old, axis), reach.jump)
    spans = [_span(new, i) for i in range(len(new))]
    # Among several axes of length 1, keep the distance from the end, where height and width are.
    nearest = sorted(range(len(new)), key=lambda i: abs(len(new) - i - (len(old) - axis)))
    for i in nearest:
        if spans[i] == (before, through):
            return Reach(reach.size, jump, i)
    for i in nearest:
        if before % spans[i][0] == 0 and spans[i][1] % through == 0:
            return Reach(reach.size, UNKNOWN, i, ((before, through), jump))
    return Reach(reach.size, UNKNOWN, None)


def _span(shape: Shape, axis: int) -> tuple[int, int]:
    """An axis's place, in terms that a reshape keeps: the elements before it, and with it."""
    return math.prod(shape[:axis]), math.prod(shape[: axis + 1])


def _indexed(reach: Reach, axis: int, pattern: tuple[Any, ...], old: int, new: int) -> Reach:
    """Slices keep the axes where they are, and a step multiplies the jump."""
    if old != new or None in pattern:
        return Reach(reach.size, UNKNOWN, None)
    gap = pattern.index(...) if ... in pattern else len(pattern)
    head, tail = pattern[:gap], pattern[gap + 1 :]
    item = (*head, *[slice(None)] * (old - len(head) - len(tail)), *tail)[axis]
    step = item.step if isinstance(item, slice) else 1
    return Reach(reach.size, reach.jump * (step or 1), axis)
