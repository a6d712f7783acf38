"""A trace as text, step by step."""

from collections.abc import Iterator

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.viz.style import printable
from tinygrad_cnn.viz.telling.diagnosis import diagnose
from tinygrad_cnn.viz.telling.phrases import tabulated
from tinygrad_cnn.viz.telling.story import Story


def narrate(story: Story) -> str:
    """The forward pass, the backward pass, the leaves' gradients and the diagnosis."""
    lines = ["Forward"]
    for value in story.values:
        lines += [f"  {story.forward_line(value)}", *_table(value.array, 6)]
    lines.append("")
    lines += _backward_lines(story) if story.backward.seeds else [story.about_loss()]
    if leaves := [value for value in story.values if value.node and not value.op]:
        lines += ["", "Gradients"]
        for value in leaves:
            lines += [f"  {story.gradient_text(value)}", *_table(story.gradients.get(value), 6)]
    if findings := diagnose(story):
        lines += ["", "Diagnosis", *(f"  {finding.message}" for finding in findings)]
    return "\n".join(map(printable, lines))


def _table(array: Array | None, indent: int) -> list[str]:
    return [] if array is None else [" " * indent + line for line in tabulated(array)]


def _backward_lines(story: Story) -> Iterator[str]:
    yield "Backward: upstream gradient g × local derivative = contribution"
    if about := story.about_loss():
        yield f"  {about}"
    for flow in story.backward.flows:
        sender, (rule, arithmetic) = flow.sender, story.flow_lines(flow)
        if flow is story.backward.sent[sender][0]:
            yield f"  [{flow.step}] {story.definition(sender)},  {story.gradient_text(sender)}"
            if not story.backward.only_flow_to(sender):  # else its numbers have just been shown
                yield from _table(story.gradients[sender], 12)
        yield f"        to {story.names[flow.receiver]}:  {rule};  {arithmetic}"
        yield from _table(flow.gradient, 12)
