"""One HTML file that walks through a trace: forward along the tape, then back by the chain rule."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from importlib import resources

from tinygrad_cnn.viz.drawing.folding import Folding
from tinygrad_cnn.viz.recording.records import Flow, Value
from tinygrad_cnn.viz.rendering import Graph, picture
from tinygrad_cnn.viz.style import printable

# What one key press shows: the value that it is about, a title and further lines, the ids of the
# cards and arrows to light up, and the ids of the cells whose gradient is complete from here on.
Frame = tuple[Value, list[str], list[str], list[str]]


def page(graph: Graph, folding: Folding) -> bytes:
    """The HTML file, with the picture, the script and the frames inside it."""
    # Graphviz keeps a cell's ID in SVG only if the cell is a link; the script undoes that.
    svg = picture(graph.source.replace(' ID="g-', ' HREF="#" ID="g-'), "svg").decode()
    frames = []
    for phase, walk in ("forward", _forward), ("backward", _backward):
        for about, words, light, known in walk(folding):
            words += [f"⚠ {found.message}" for found in folding.findings if found.value is about]
            title, *lines = map(printable, words)
            ids = {"light": light, "known": known}
            frames.append({"phase": phase, **ids, "title": title, "lines": lines})
    parts = {
        "style": _asset("stepper.css"),
        "script": _asset("stepper.js"),
        "picture": svg[svg.index("<svg") :],
        # Inside <script>, a < could end the element.
        "frames": json.dumps(frames, ensure_ascii=False).replace("<", "\\u003c"),
    }
    return re.sub(r"{{(\w+)}}", lambda match: parts[match[1]], _asset("stepper.html")).encode()


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


def _forward(folding: Folding) -> Iterator[Frame]:
    story = folding.story
    for value in story.values:
        if card := folding.home.get(value):
            links = (folding.link_between(arg, value) for arg in story.inputs(value))
            light = [card.key, *(link.key("f") for link in links if link)]
            inputs = dict.fromkeys(story.inputs(value)[:3])
            given = [f"{story.names[arg]}: {story.value_text(arg)}" for arg in inputs]
            yield value, [story.forward_line(value), *given], light, []


def _backward(folding: Folding) -> Iterator[Frame]:
    story = folding.story
    for root in story.backward.seeds:
        key = [folding.home[root].key] if root in folding.home else []
        words = [story.gradient_text(root), "The backward pass starts here.", story.about_loss()]
        yield root, words, key, [] if story.backward.received[root] else key
    cells = defaultdict(list)  # those that show each value's gradient; see `style.revealed`
    for card in folding.cards:
        cells[card.output].append(card.key)
        for place, value in enumerate(card.parameters):
            cells[value] += [f"{card.key}-note{place}", *[f"{card.key}-weights"] * (place == 0)]
    for flow in story.backward.flows:
        yield _flow_frame(folding, flow, cells[flow.receiver])


def _flow_frame(folding: Folding, flow: Flow, cells: list[str]) -> Frame:
    story, sender, receiver = folding.story, flow.sender, flow.receiver
    step = f"Step {flow.step}: back through {story.definition(sender)}"
    words = [f"{step}, to {story.names[receiver]}"]
    rule, arithmetic = story.flow_lines(flow)
    if story.is_scalar(flow):
        words += [f"local derivative:  {rule}", f"upstream × local:  {arithmetic}"]
    else:
        words += [f"with g = {story.partial(sender)}, it sends  {rule}", arithmetic]
    link = folding.link_between(sender.args[flow.position], sender)
    light = [folding.home[sender].key] + ([link.key("b"), link.source.key] if link else [])
    if flow is story.backward.received[receiver][-1]:
        return sender, [*words, story.gradient_text(receiver)], light, cells
    return sender, [*words, f"{story.partial(receiver)} waits for more paths"], light, []
