"""Looks through a trace for the usual reasons why a network does not learn."""

import linecache
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tinygrad_cnn.engine.formulas.symbols import numeral
from tinygrad_cnn.engine.formulas.text import legible
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.nn import Parameter
from tinygrad_cnn.viz.recording.records import Value
from tinygrad_cnn.viz.telling.phrases import norm, quietly
from tinygrad_cnn.viz.telling.story import Story

# A gradient has vanished or exploded when its size is this many times off the output's.
SIZE_FACTOR = 1e4
# It takes a few steps to tell a trend from one small factor.
MIN_STEPS = 3
# A ReLU unit is off for about half of all inputs, so it takes several to tell that it is dead.
MIN_OBSERVATIONS = 16
DEAD_SHARE = 0.5
MIN_ALL_OFF = 8  # numbers; fewer are often all off by chance
CUT_OFF = (
    "backward() stopped at a new tensor, such as loss.detach().requires_grad_(), that has no "
    "history. Remove the detach(), item() or no_grad() that cut it off"
)


class Finding(NamedTuple):
    """`kind` is nan, inf, vanishing, exploding, dead_relu or no_gradient."""

    kind: str
    brief: str  # for a card in the picture
    message: str
    value: Value | None

    def __str__(self) -> str:
        return legible(self.message)

    def __repr__(self) -> str:
        return f"Finding({self.kind!r}, {str(self)!r})"


@quietly
def diagnose(story: Story) -> list[Finding]:
    """All findings, with NaN and inf first."""
    faults = [*_first(_forward_faults(story)), *_first(_backward_faults(story))]
    return [*faults, *_size_faults(story), *_dead_relus(story), *_unreached(story)]


def _first(findings: Iterator[Finding]) -> Iterable[Finding]:
    """The first inf and the first NaN. All that comes after a NaN follows from it."""
    first: dict[str, Finding] = {}
    while "nan" not in first and (finding := next(findings, None)):
        first.setdefault(finding.kind, finding)
    return first.values()


def _where(story: Story, value: Value) -> str:
    """A step, with the user's line that ran it."""
    if value.op is None or value.line is None:
        return story.names[value]
    file, line = value.line
    code = linecache.getline(file, line).strip()
    place = f"{Path(file).name}, line {line}" + (f": {code}" if code else "")
    return f"{story.names[value]} = {story.formula(value)} ({place})"


def _fault(*arrays: Array) -> str:
    """The worst that the arrays hold: "NaN", "inf" or nothing."""
    suspect = [array for array in arrays if not np.isfinite(array).all()]
    return "NaN" if any(np.isnan(array).any() for array in suspect) else "inf" * bool(suspect)


def _forward_faults(story: Story) -> Iterator[Finding]:
    """Values that hold a NaN or a new inf. A mask's inf, which does no harm, is no fault."""
    ends_well = not _fault(story.values[-1].array)
    for value in story.history:
        if not (fault := _fault(value.array)):
            continue
        given = [np.asarray(arg) for arg in value.args if isinstance(arg, float)]
        inherited = _fault(*given, *(arg.array for arg in value.inputs))
        is_mask = not value.op and not value.node and (value.is_scalar or ends_well)
        if fault == "NaN" or not (inherited or is_mask):
            verb = "is made by" if value.op else "comes in with"
            message = f"The first {fault} of the forward pass {verb} {_where(story, value)}."
            yield Finding(fault.lower(), f"first {fault}", message, value)


def _backward_faults(story: Story) -> Iterator[Finding]:
    """The same for gradients, unless the loss is NaN too, which accounts for them."""
    if _fault(*(root.array for root in story.backward.seeds)) == "NaN":
        return
    for flow in story.backward.flows:
        if fault := _fault(flow.gradient):
            message = (
                f"The first {fault} of the backward pass is made in step {flow.step} by the rule "
                f"{story.rule(flow)}, on the way to {story.names[flow.receiver]} from "
                f"{_where(story, flow.sender)}."
            )
            yield Finding(fault.lower(), f"its rule makes the first {fault}", message, flow.sender)


def _size_faults(story: Story) -> Iterator[Finding]:
    """The step from which the gradient stays tiny, or stays huge, all the way back."""
    steps = [value for value in story.gradients if value.op]
    # The loss has a scale of its own, so begin at the model's output, or the first whole tensor.
    tensors = [i for i, value in enumerate(steps) if not value.is_scalar]
    steps = steps[min([i for i in tensors if steps[i].calls] or tensors, default=0) :]
    sizes = np.array([norm(story.gradients[value]) for value in steps])
    if len(steps) <= MIN_STEPS or not 0 < sizes[0] < np.inf:
        return
    for kind, verb, beyond in (
        ("vanishing", "vanishes", sizes < sizes[0] / SIZE_FACTOR),
        ("exploding", "explodes", ~(sizes < sizes[0] * SIZE_FACTOR)),
    ):
        first = np.flatnonzero(~beyond)[-1] + 1
        if len(steps) - first < MIN_STEPS or np.isnan(sizes[first]):
            continue
        flows = story.backward.received[steps[first]]
        culprit = max(flows, key=lambda flow: norm(flow.gradient)).sender if flows else None
        # One closed path among scalars is no trend, and a closed ReLU has its own finding.
        if not culprit or (sizes[first] == 0 and (culprit.is_scalar or culprit.op_name == "relu")):
            continue
        course = [f"{numeral(sizes[i], 3)} at {story.names[steps[i]]}" for i in (0, first, -1)]
        message = (
            f"The gradient {verb} on its way back through {_where(story, culprit)}. "
            f"Its size is {course[0]}, {course[1]} and {course[2]}."
        )
        yield Finding(kind, f"the gradient {verb} here", message, culprit)


def _dead_relus(story: Story) -> Iterator[Finding]:
    """Units, or channels of an image, that are off for every input of the batch.

    In a trained network, most channels may be off for one image that lacks their patterns. So in a
    small batch a channel counts only if its inputs lie further below 0 than they are spread out.
    """
    for value in story.values:
        if value.op_name != "relu" or value.array.size < MIN_ALL_OFF:
            continue
        x, source = np.atleast_2d(value.array_at(0)), value.inputs[0].origin
        if source.op_name in ("linear", "conv2d"):
            x = x.reshape(source.array.shape)  # where the units are axis 1
        others = (0, *range(2, x.ndim))
        least, most = x.min(axis=others), x.max(axis=others)
        dead = most <= 0
        sure = dead if len(x) >= MIN_OBSERVATIONS else most <= least - most
        enough = x.size >= MIN_OBSERVATIONS * dead.size
        if dead.all() or (enough and sure.mean() >= DEAD_SHARE):
            count = f"{dead.sum()} of {dead.size} {'channels' if x.ndim > 2 else 'units'}"
            message = (
                f"Dead ReLU: {count} are off for every input of this batch, and pass no gradient, "
                f"in {_where(story, value)}."
            )
            yield Finding("dead_relu", f"{count} dead", message, value)


def _unreached(story: Story) -> Iterator[Finding]:
    """Parameters that this backward pass would leave as they are, grouped by the reason."""
    parameters = story.recorder.namer.parameters
    if story.recorder.cut_off or (not parameters and _ends_at_copies(story)):
        yield _no_gradient(list(parameters) or ["any weight"], CUT_OFF)
    if not story.backward.seeds:
        return
    used = {id(value.tensor()): value for value in story.history}
    reached = {value.node: gradient for value, gradient in story.gradients.items()}
    groups: dict[str, list[str]] = {}
    for name, tensor in parameters.items():
        value = used.get(id(tensor))
        node = value.node if value else tensor.node
        if node is None:
            reason = "requires_grad is False" * isinstance(tensor, Parameter)
        elif node in reached:
            reason = "" if reached[node].any() else "every path gave exactly 0"
        elif value:
            reason = "no_grad(), a custom backward or inputs= cut off the path"
        else:
            reason = f"not used for {story.loss}, or only before a detach()"
        if reason:
            groups.setdefault(reason, []).append(name)
    yield from (_no_gradient(names, reason) for reason, names in groups.items())


def _ends_at_copies(story: Story) -> bool:
    """Whether each leaf that got a gradient is a copy of a result that got none."""
    values, passes = story.recorder.values, story.recorder.passes

    def is_copy(leaf: Value) -> bool:
        same = (v for v in values[: leaf.number] if v.op and np.array_equal(v.array, leaf.array))
        return any(v.node and not any(v in one.gradients for one in passes) for v in same)

    return bool(story.gradients) and all(is_copy(v) for v in story.gradients if not v.op)


def _no_gradient(names: list[str], reason: str) -> Finding:
    listed = ", ".join(names[:8]) + f" and {len(names) - 8} more" * (len(names) > 8)
    return Finding("no_gradient", "no gradient", f"No gradient for {listed}: {reason}.", None)
