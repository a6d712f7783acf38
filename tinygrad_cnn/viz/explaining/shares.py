"""Takes one edge's contribution to one number apart, as Σ upstream × local derivative."""

from collections.abc import Callable
from functools import partial

import numpy as np

from tinygrad_cnn import autograd
from tinygrad_cnn.engine import enable_grad
from tinygrad_cnn.engine.sums import sum_to
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.tensors import wrap
from tinygrad_cnn.viz.explaining.replay import Index
from tinygrad_cnn.viz.families import REARRANGES
from tinygrad_cnn.viz.recording.recorder import unobserved
from tinygrad_cnn.viz.recording.records import Flow, Value
from tinygrad_cnn.viz.telling.phrases import quietly
from tinygrad_cnn.viz.telling.story import Story

ONLY_MOVES = (*REARRANGES, "cast")
FILTERS = (("conv2d", "weight"), ("conv2d_input_grad", "weight"))  # the second is transposed
RULE_FAILED = (AttributeError, TypeError, ValueError, RuntimeError)  # as one for NumPy arrays does


def widened(array: Array) -> Array:
    """A copy, in float64 if it holds floats."""
    return array.astype(np.float64) if array.dtype.kind == "f" else array.copy()


def _finite(array: Array, fill: float) -> Array:
    return np.where(np.isfinite(array), widened(array), fill) if array.dtype.kind == "f" else array


def slopes(
    value: Value, position: int, direction: Array, convert: Callable[[Array], Array] = widened
) -> Array:
    """How fast each entry of `value` changes, as one argument moves in `direction`.

    A rule is linear in the upstream gradient, and these are its coefficients. So differentiating
    the op's own rule gives them for any op. For a convolution's weight they are the shifted input.
    """
    upstream = wrap(np.zeros(value.array.shape)).requires_grad_()
    with enable_grad():
        sent = value.run_rule(position, upstream, lambda array: wrap(convert(array)))
        (local,) = autograd.grad(sum_to(sent, direction.shape), upstream, wrap(direction))
    assert local is not None
    return local.array


def _local_derivatives(flow: Flow, index: Index) -> Array | None:
    """∂ sender[i] / ∂ receiver[index], for every i; None if the rule cannot be taken apart."""
    if flow.sender.is_custom:
        return None
    entry = np.zeros(flow.gradient.shape)
    entry[index] = 1
    try:
        local = slopes(flow.sender, flow.position, entry)
        if np.isnan(local).any():  # 0 × NaN also spoils the derivatives that never read the NaN
            one, other = (
                slopes(flow.sender, flow.position, entry, partial(_finite, fill=fill))
                for fill in (0.25, 0.5)
            )
            local = np.where(np.isnan(local) & (one == other), one, local)
    except RULE_FAILED:
        return None
    # If this entry got a number, any NaN that is left is 0 × another entry's inf, as from √0.
    return np.where(np.isnan(local), 0, local) if np.isfinite(flow.gradient[index]) else local


class Shares:
    """The elements of the sender that the number at `index` fed, and what each sent back.

    `region` is the box around them. `upstream`, `local` and `products` are cut to it.
    """

    def __init__(self, story: Story, flow: Flow, index: Index, local: Array) -> None:
        self.flow, self.index = flow, index
        self.role = flow.sender.op_name, flow.sender.role(flow.position)
        self.region = self._region(local, index)
        self.local = np.asarray(local[self.region])
        self.upstream = np.asarray(story.gradients[flow.sender][self.region])
        self.products = np.asarray(self.upstream * self.local)
        if np.isfinite(flow.gradient[index]):  # so a ReLU that is off has stopped any NaN
            self.products[(self.local == 0) & np.isnan(self.products)] = 0

    def _region(self, local: Array, index: Index) -> tuple[slice, ...]:
        if self.role in (*FILTERS, ("linear", "weight")):  # a whole channel: zeros count too
            channel = index[0]
            if self.role == FILTERS[1]:  # its weight is (in, out / groups, height, width)
                inputs, outputs = self.flow.gradient.shape[:2]
                channel = index[0] * self.flow.sender.argument("groups") // inputs * outputs
                channel += index[1]
            whole = [slice(0, size) for size in local.shape]
            return (whole[0], slice(channel, channel + 1), *whole[2:])
        if local.any():
            places = np.nonzero(np.atleast_1d(local))[: local.ndim]
            return tuple(slice(axis.min(), axis.max() + 1) for axis in places)
        if local.shape == self.flow.gradient.shape:  # elementwise, as for a ReLU that is off
            return tuple(slice(i, i + 1) for i in index)
        return (slice(0, 0),) * local.ndim

    def place(self, offset: tuple[int, ...]) -> Index:
        """The sender's index for a position inside the region."""
        return tuple(int(part.start + i) for part, i in zip(self.region, offset, strict=False))


@unobserved()
@quietly
def take_apart(story: Story, flow: Flow, index: Index) -> Shares | None:
    """A reshape, transpose or cast explains nothing, so go on to the step that did the work."""
    shares = None
    while (local := _local_derivatives(flow, index)) is not None:
        shares, onward = Shares(story, flow, index, local), story.backward.only_flow_to(flow.sender)
        if not onward or flow.sender.op_name not in ONLY_MOVES:
            break
        flow, index = onward, tuple(np.argwhere(local)[0].tolist())
    return shares


def largest_first(array: Array) -> Array:
    """The flat positions of an array, by falling magnitude and with NaN first."""
    return np.argsort(-np.nan_to_num(np.abs(array), nan=np.inf), axis=None, kind="stable")
