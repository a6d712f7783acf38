"""Checks each step of a trace by itself, on the inputs that it had."""

import inspect
import linecache
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from tinygrad_cnn import tensors as T
from tinygrad_cnn.autograd.verifying.subject import argument_names
from tinygrad_cnn.autograd.verifying.verdicts import judge
from tinygrad_cnn.nn.hooks import BackwardHook
from tinygrad_cnn.ops import transfer
from tinygrad_cnn.viz.checks.findings import Finding, listing, place
from tinygrad_cnn.viz.explaining.replay import run_op
from tinygrad_cnn.viz.recording.recorder import unobserved
from tinygrad_cnn.viz.recording.records import Value
from tinygrad_cnn.viz.telling.story import Story
from tinygrad_cnn.viz.verifying.on_tensors import subject_of

MAX_MEMBERS = 8  # of a stack of tensors, which all share one rule


def wrong_backwards(story: Story, steps: Iterable[Value] | None = None) -> list[Finding]:
    """A finding for each wrong step, in the order of the backward pass. Pictures then show them."""
    if steps is None:  # those that the backward pass reached, or all if there was none
        steps = story.gradients or reversed(story.history)
    found = {step: finding for step in steps if (finding := _check(story, step))}
    for step, finding in found.items():
        story.recorder.inspector.findings[f"{finding.kind} {step.number}"] = finding
    return list(found.values())


def blame(story: Story, value: Value) -> str:
    """A sentence that names the wrong steps through which the gradient of `value` came, or ""."""
    behind = {value}
    for step in story.history:
        if not behind.isdisjoint(step.inputs):
            behind.add(step)
    steps = (step for step in story.gradients if step in behind and step is not value)
    findings = wrong_backwards(story, steps)
    more = f" check() lists {len(findings) - 1} more." * (len(findings) > 1)
    return findings[0].message + more if findings else ""


@unobserved()
def _check(story: Story, step: Value) -> Finding | None:
    owner: Any = step.extra.function if step.is_custom else step.op
    if not (step.op and step.node) or owner in (BackwardHook, transfer.to_cpu, transfer.to_gpu):
        return None
    names = argument_names(owner.apply if step.is_custom else owner, len(step.args))
    given = {name: _argument(step, position) for position, name in enumerate(names)}
    wanted = [name for name, parent in zip(names, step.node.parents, strict=True) if parent]
    wanted = wanted if step.is_custom else wanted[:MAX_MEMBERS]
    subject = subject_of(owner.apply if step.is_custom else partial(run_op, owner), given, wanted)
    wrong = [verdict for verdict in judge(subject, wanted, quick=True) if verdict.status == "wrong"]
    if not wrong:
        return None

    rule = step.op.rules[step.op.parameter(names.index(wrong[0].name))].formula
    defined = _definition(owner.backward if step.is_custom else rule)
    layer = f" in layer {step.calls[-1].path}" if step.calls and step.calls[-1].path else ""
    used = f" ({place(step.line)})" if step.line else ""
    arguments = listing([verdict.name for verdict in wrong])
    message = (
        f"The backward of {step.op_name}{defined} is "
        f"wrong for {arguments}. It is used for {story.names[step]}{layer}{used}. "
        + " ".join(map(str, wrong))
    )
    return Finding("wrong_backward", f"wrong backward for {arguments}", message, step)


def _definition(function: Any) -> str:
    """Its `def` or `lambda` line, in brackets."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None:
        return ""
    file, number = code.co_filename, code.co_firstlineno
    while code.co_name != "<lambda>" and linecache.getline(file, number).lstrip().startswith("@"):
        number += 1
    return f" ({place((file, number))})"


def _argument(step: Value, position: int) -> Any:
    arg = step.args[position]
    if isinstance(arg, np.dtype) and arg.kind == "f":  # a cast must not spoil float64
        return np.dtype(np.float64)
    return T.tensor(step.array_at(position)) if isinstance(arg, Value) else arg
