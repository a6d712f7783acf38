"""A trace as a row of frames: forward along the tape, then back by the chain rule."""

from typing import NamedTuple

from tinygrad_cnn.viz.drawing.folding import Card, Folding, Link
from tinygrad_cnn.viz.recording.records import Flow, Value
from tinygrad_cnn.viz.style import printable


class Frame(NamedTuple):
    """What one key press, or one slide, shows."""

    phase: str
    subject: Value  # the tensor whose value or gradient it computes
    lines: list[str]  # the first is its title
    cards: list[Card]  # the first is the one at work
    links: list[Link]


class Timeline:
    """The frames, and from which of them each thing is there. They are numbered from 1."""

    def __init__(self, folding: Folding) -> None:
        self.folding, self.story = folding, folding.story
        self.frames: list[Frame] = []
        self.made: dict[Value, int] = {}  # weights and constants are there from the start
        self.known: dict[Value, int] = {}  # when its gradient is complete
        self.sent: dict[int, int] = {}  # by id(flow)
        for value in filter(folding.home.get, self.story.values):
            self.made[value] = self._forward(value)
        for root in self.story.backward.seeds:
            self.known[root] = self._start(root)
        for flow in self.story.backward.flows:
            self.known[flow.receiver] = self.sent[id(flow)] = self._backward(flow)

    def _add(self, frame: Frame, *about: Value) -> int:
        found = [f"⚠ {one.message}" for one in self.folding.findings if one.value in about]
        lines = [printable(words) for words in frame.lines + found if words]
        self.frames.append(frame._replace(lines=lines))
        return len(self.frames)

    def _without_card(self, *values: Value) -> list[Value]:
        """Weights and constants have no frame, so their findings go with the steps using them."""
        return [value for value in values if value not in self.folding.home]

    def _forward(self, value: Value) -> int:
        story, inputs = self.story, list(dict.fromkeys(self.story.inputs(value)))
        lines = [story.forward_line(value)]
        lines += [f"{story.names[arg]}: {story.value_text(arg)}" for arg in inputs[:3]]
        links = [link for arg in inputs if (link := self.folding.link_between(arg, value))]
        frame = Frame("forward", value, lines, [self.folding.home[value]], links)
        return self._add(frame, value, *self._without_card(*value.inputs))

    def _start(self, root: Value) -> int:
        story = self.story
        lines = [story.gradient_text(root), "The backward pass starts here.", story.about_loss()]
        return self._add(Frame("backward", root, lines, [self.folding.home[root]], []), root)

    def _backward(self, flow: Flow) -> int:
        story, sender, receiver = self.story, flow.sender, flow.receiver
        step = f"Step {flow.step}: back through {story.definition(sender)}"
        lines = [f"{step}, to {story.names[receiver]}"]
        rule, arithmetic = story.flow_lines(flow)
        if story.is_scalar(flow):
            lines += [f"local derivative:  {rule}", f"upstream × local:  {arithmetic}"]
        else:
            lines += [f"with g = {story.partial(sender)}, it sends  {rule}", arithmetic]
        if flow is story.backward.received[receiver][-1]:
            lines.append(story.gradient_text(receiver))
        else:
            lines.append(f"{story.partial(receiver)} waits for more paths")
        link = self.folding.link_between(sender.args[flow.position], sender)
        cards = [self.folding.home[sender]] + ([link.source] if link else [])
        frame = Frame("backward", receiver, lines, cards, [link] if link else [])
        return self._add(frame, sender, *self._without_card(receiver))

    def start_of_arrow(self, link: Link, direction: str) -> int:
        """The first frame that has a link's arrow forward, "f", or backward, "b"."""
        if direction == "f":
            return self.made[link.user.values[0]]
        return self.sent[id(link.flows[0])]

    def start_of_gradient(self, *values: Value) -> int:
        """The first frame at which all the gradients that these values get are complete."""
        return max(self.known.get(value, 0) for value in values)
