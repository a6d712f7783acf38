"""One HTML file that walks through a trace: forward along the tape, then back by the chain rule."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from importlib import resources
from typing import NamedTuple

from tinygrad_cnn.viz.drawing.folding import Folding
from tinygrad_cnn.viz.recording.records import Flow, Value
from tinygrad_cnn.viz.rendering import Graph, picture
from tinygrad_cnn.viz.style import printable
from tinygrad_cnn.viz.telling.diagnosis import Finding
from tinygrad_cnn.viz.telling.narration import flow_lines, forward_line


class Frame(NamedTuple):
    """What one key press shows."""

    phase: str
    about: Value
    title: str
    lines: list[str]
    light: list[str]  # the ids of cards and arrows
    known: list[str]  # the ids of the cells whose gradient is complete from here on


def page(graph: Graph, folding: Folding, findings: list[Finding]) -> bytes:
    # Graphviz keeps a cell's ID in SVG only if the cell is a link; the script undoes that.
    svg = picture(graph.source.replace(' ID="g-', ' HREF="#" ID="g-'), "svg").decode()
    frames = []
    for frame in (*_forward(folding), *_backward(folding)):
        alarms = [f"⚠ {finding.message}" for finding in findings if finding.value is frame.about]
        words = {"title": printable(frame.title), "lines": [*map(printable, frame.lines + alarms)]}
        frames.append({"phase": frame.phase, "light": frame.light, "known": frame.known, **words})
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
            light = [card.key, *(link.forward_key for link in links if link)]
            inputs = dict.fromkeys(story.inputs(value)[:3])
            given = [f"{story.names[arg]}: {story.value_text(arg)}" for arg in inputs]
            yield Frame("forward", value, forward_line(story, value), given, light, [])


def _backward(folding: Folding) -> Iterator[Frame]:
    story = folding.story
    for root in story.backward.seeds:
        key = [folding.home[root].key] if root in folding.home else []
        lines = ["The backward pass starts here.", story.about_loss()]
        known = key if not story.backward.received[root] else []
        yield Frame("backward", root, story.gradient_text(root), lines, key, known)
    cells = _gradient_cells(folding)
    for flow in story.backward.flows:
        yield _flow_frame(folding, flow, cells[flow.receiver])


def _flow_frame(folding: Folding, flow: Flow, cells: list[str]) -> Frame:
    story, card = folding.story, folding.home[flow.sender]
    step = f"Step {flow.step}: back through {story.definition(flow.sender)}"
    title = f"{step}, to {story.names[flow.receiver]}"
    rule, arithmetic = flow_lines(story, flow)
    if story.is_scalar(flow):
        lines = [f"local derivative:  {rule}", f"upstream × local:  {arithmetic}"]
    else:
        lines = [f"with g = {story.partial(flow.sender)}, it sends  {rule}", arithmetic]
    link = folding.link_between(flow.sender.args[flow.position], flow.sender)
    light = [card.key, link.backward_key, link.source.key] if link else [card.key]
    known = []
    if flow is story.backward.received[flow.receiver][-1]:
        lines.append(story.gradient_text(flow.receiver))
        known = cells
    else:
        lines.append(f"{story.partial(flow.receiver)} waits for more paths")
    return Frame("backward", flow.sender, title, lines, light, known)


def _gradient_cells(folding: Folding) -> dict[Value, list[str]]:
    """The cells that show each value's gradient; see `style.revealed`."""
    cells = defaultdict(list)
    for card in folding.cards:
        cells[card.output].append(card.key)
        for place, value in enumerate(card.parameters):
            cells[value] += [f"{card.key}-note{place}", *[f"{card.key}-weights"] * (place == 0)]
    return cells
