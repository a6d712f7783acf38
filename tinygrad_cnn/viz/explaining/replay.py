"""A finite difference: nudge one number, run the recorded forward pass again, and watch the loss.

It works in float64 and uses no gradient rule, so it checks the backward pass from outside.
Whatever needed no gradient stays as it was recorded: data, labels, masks and dropout's seeds.
"""

import math
from typing import Any

import numpy as np

from tinygrad_cnn.engine import Op, no_grad
from tinygrad_cnn.engine.formulas.symbols import numeral
from tinygrad_cnn.engine.formulas.text import legible
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.normalization import moments
from tinygrad_cnn.ops import normalization, transfer
from tinygrad_cnn.tensors import wrap
from tinygrad_cnn.viz.recording.recorder import unobserved
from tinygrad_cnn.viz.recording.records import Backward, Value
from tinygrad_cnn.viz.telling.phrases import quietly
from tinygrad_cnn.viz.telling.story import Story

Index = tuple[int, ...]
Values = dict[Value, Array]

# Curvature sets the slopes to the left and right apart by an amount that shrinks with the step.
# A kink sets them apart at every step.
STEPS = (1e-5, 1e-6, 1e-7)
SAME_SLOPE = 1e-4


class Slope(float):
    """The central difference, as a float that also knows whether it can be trusted.

    `left` and `right` are the one-sided slopes. `kink` names the step that bends at this very
    point, if any. If there is no slope to give it is NaN, and `problem` says why.
    `hooks` names the tensors at which a hook changed the gradient. A slope cannot see that.
    """

    left = right = noise = math.nan
    kink: str | None = None
    problem: str | None = None
    hooks: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return legible(self.in_words())

    def in_words(self) -> str:
        """The number, and all that must be known to trust it."""
        if self.problem:
            return f"not available: {self.problem}"
        words = numeral(self, 6)
        if self.hooks:
            words += f", without the hook on {', '.join(self.hooks)}"
        if self.kink:
            words += (
                f", but this point sits on a kink of {self.kink}: the slope is "
                f"{numeral(self.left)} to the left and {numeral(self.right)} to the right"
            )
        return words


class CannotReplay(Exception):
    """Its message completes "not available: …"."""


@unobserved()
@quietly
def finite_difference(story: Story, target: Value, index: Index) -> Slope:
    """The slope of the loss along `target[index]`."""
    try:
        return _slope(story, target, index)
    except CannotReplay as reason:
        slope = Slope(math.nan)
        slope.problem = str(reason)
        return slope


def _slope(story: Story, target: Value, index: Index) -> Slope:
    middle = _replay(story, target, index, 0)
    _check_faithful(story, middle)
    loss = _loss(story, middle)
    if not math.isfinite(loss):
        raise CannotReplay(f"{story.loss} is {numeral(loss)}")
    hooks = tuple(story.names[v] for v in middle if _is_hooked(story.backward, v))
    gaps = []
    for step in STEPS:
        step *= max(abs(target.array[index].item()), 0.1)
        below, above = (_replay(story, target, index, nudge) for nudge in (-step, step))
        left, right = (loss - _loss(story, below)) / step, (_loss(story, above) - loss) / step
        slope = Slope((left + right) / 2)
        slope.left, slope.right, slope.noise = left, right, 1e-14 * abs(loss) / step
        slope.hooks = hooks
        gaps.append(abs(right - left))
        if gaps[-1] <= SAME_SLOPE * abs(slope) + slope.noise:
            return slope
    if not math.isfinite(slope):
        raise CannotReplay(f"{story.loss} is not finite on one side of this point")
    if gaps[-1] > gaps[-2] / 2:
        slope.kink = story.definition(_first_bend(below, middle, above))
    return slope


def _is_hooked(backward: Backward, value: Value) -> bool:
    """Whether a tensor's hook, or a Module's backward hook, changed the gradient here."""
    if value.op_name == "BackwardHook" and backward.sent[value]:  # an op that only hands it on
        sent = np.concatenate([flow.gradient.ravel() for flow in backward.sent[value]])
        return not np.array_equal(sent, backward.gradients[value].ravel())
    return value in backward.hooked


def _replay(story: Story, target: Value, index: Index, nudge: float) -> Values:
    """The values that depend on `target`, once `nudge` has been added to it at `index`."""
    start = target.array.astype(np.float64)
    start[index] += nudge
    values = {target: start}
    for value in story.history:
        if value.node and value is not target and any(arg in values for arg in value.inputs):
            args = [_argument(arg, values) for arg in value.args]
            for position, edited in value.edits.items():  # backward takes an edit for a shift
                args[position] = edited + (args[position] - value.args[position].array)
            values[value] = np.asarray(_run(value, args))
    return values


def _argument(arg: Any, values: Values) -> Any:
    if isinstance(arg, np.dtype) and arg.kind == "f":
        return np.dtype(np.float64)
    if not isinstance(arg, Value):
        return arg
    array = values.get(arg, arg.array)
    return array.astype(np.float64, copy=False) if array.dtype.kind == "f" else array


def _run(value: Value, args: list[Any]) -> Any:
    op = value.op
    assert op is not None
    if value.is_custom:
        return _run_custom(value, args)
    if op in (transfer.to_cpu, transfer.to_gpu):
        return args[0]
    return run_op(op, *args)


def run_op(op: Op, *given: Any) -> Any:
    """`op(*given)`, on arrays or Tensors, with a batch's mean and variance taken afresh."""
    args = list(given)
    if op.__module__ == normalization.__name__ and op.parameters[-2:] == ["eps", "grouping"]:
        # These take a group's mean and variance as constants, though both depend on x.
        place, x = op.parameters.index("mean"), args[op.parameters.index("x")]
        fresh = moments(getattr(x, "array", x), args[-1])
        args[place : place + 2] = map(wrap, fresh) if hasattr(x, "array") else fresh
    return op(*args)


def _run_custom(value: Value, args: list[Any]) -> Array:
    """The user's own forward. Like the tape, this joins several outputs into one vector."""
    call = value.extra
    tensors = [
        wrap(arg.copy()) if isinstance(recorded, Value) else arg
        for arg, recorded in zip(args, value.args, strict=True)
    ]
    try:
        with no_grad():
            outputs = call.function.apply(*tensors)
    except Exception as error:
        raise CannotReplay(f"{call.function.__name__} failed in float64 ({error})") from error
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    parts = [outputs[slot].array.ravel() for slot in call.slots]
    if any(part.dtype != np.float64 for part in parts):
        raise CannotReplay(f"{call.function.__name__} does not keep float64")
    return np.concatenate(parts).reshape(value.array.shape)


def _check_faithful(story: Story, values: Values) -> None:
    """With no nudge, the replay must give what was recorded, but for rounding."""
    coarsest = max(np.finfo(value.array.dtype).eps for value in values)
    for value, array in values.items():
        reach = max(np.abs(a).max(initial=0) for a in (array, *(v.array for v in value.inputs)))
        if (np.abs(array - value.array) > math.sqrt(coarsest) * 10 * reach + 1e-30).any():
            raise CannotReplay(f"{story.definition(value)} comes out differently in float64")


def _loss(story: Story, values: Values) -> float:
    seeds = story.backward.seeds
    return math.fsum(float((_argument(root, values) * seeds[root]).sum()) for root in seeds)


def _first_bend(below: Values, middle: Values, above: Values) -> Value:
    """The first step whose result does not move in a straight line."""

    def bends(value: Value) -> bool:
        moved = np.abs(above[value] - below[value]).max(initial=0)
        bent = np.abs(above[value] + below[value] - 2 * middle[value]).max(initial=0)
        return bool(bent > 1e-3 * moved + 1e-13 * np.abs(middle[value]).max(initial=0))

    return next(filter(bends, middle), list(middle)[-1])
