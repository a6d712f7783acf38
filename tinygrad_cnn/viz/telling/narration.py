"""A trace as text, step by step."""

from __future__ import annotations

from tinygrad_cnn.viz.recording.records import Flow, Value
from tinygrad_cnn.viz.style import printable
from tinygrad_cnn.viz.telling.diagnosis import Finding
from tinygrad_cnn.viz.telling.phrases import listed, size_change
from tinygrad_cnn.viz.telling.story import Story


def forward_line(story: Story, value: Value) -> str:
    """u = w·x = 6, or a tensor's shape and range."""
    joint = " = " if listed(value.array) else "   "
    return story.definition(value) + joint + story.value_text(value)


def flow_lines(story: Story, flow: Flow) -> tuple[str, str]:
    """The rule on one edge, and its arithmetic."""
    if story.is_scalar(flow):
        return story.derivative(flow), "{} × {} = {}".format(*story.product(flow))
    upstream = story.gradients[flow.sender]
    if listed(upstream) and listed(flow.gradient):
        return story.rule(flow), f"g = {listed(upstream)} → {listed(flow.gradient)}"
    return story.rule(flow), size_change(upstream, flow.gradient)


def narrate(story: Story, findings: list[Finding]) -> str:
    lines = ["Forward", *(f"  {forward_line(story, value)}" for value in story.values), ""]
    if story.backward.seeds:
        lines += _backward_lines(story)
    else:
        lines += [story.about_loss()]
    leaves = [value for value in story.values if value.node and not value.op]
    if leaves:
        lines += ["", "Gradients", *(f"  {story.gradient_text(value)}" for value in leaves)]
    if findings:
        lines += ["", "Diagnosis", *(f"  {finding.message}" for finding in findings)]
    return "\n".join(map(printable, lines))


def _backward_lines(story: Story) -> list[str]:
    lines = ["Backward: upstream gradient g × local derivative = contribution"]
    if about := story.about_loss():
        lines.append(f"  {about}")
    step = 0
    for flow in story.backward.flows:
        if flow.step != step:
            step, sender = flow.step, flow.sender
            lines.append(f"  [{step}] {story.definition(sender)},  {story.gradient_text(sender)}")
        rule, arithmetic = flow_lines(story, flow)
        lines.append(f"        to {story.names[flow.receiver]}:  {rule};  {arithmetic}")
    return lines
