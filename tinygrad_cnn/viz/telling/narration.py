"""A trace as text, step by step."""

from collections.abc import Iterator

from tinygrad_cnn.viz.style import printable
from tinygrad_cnn.viz.telling.diagnosis import diagnose
from tinygrad_cnn.viz.telling.story import Story


def narrate(story: Story) -> str:
    """The forward pass, the backward pass, the leaves' gradients and the diagnosis."""
    lines = ["Forward", *(f"  {story.forward_line(value)}" for value in story.values), ""]
    lines += _backward_lines(story) if story.backward.seeds else [story.about_loss()]
    if leaves := [value for value in story.values if value.node and not value.op]:
        lines += ["", "Gradients", *(f"  {story.gradient_text(value)}" for value in leaves)]
    if findings := diagnose(story):
        lines += ["", "Diagnosis", *(f"  {finding.message}" for finding in findings)]
    return "\n".join(map(printable, lines))


def _backward_lines(story: Story) -> Iterator[str]:
    yield "Backward: upstream gradient g × local derivative = contribution"
    if about := story.about_loss():
        yield f"  {about}"
    for flow in story.backward.flows:
        sender, (rule, arithmetic) = flow.sender, story.flow_lines(flow)
        if flow is story.backward.sent[sender][0]:
            yield f"  [{flow.step}] {story.definition(sender)},  {story.gradient_text(sender)}"
        yield f"        to {story.names[flow.receiver]}:  {rule};  {arithmetic}"
