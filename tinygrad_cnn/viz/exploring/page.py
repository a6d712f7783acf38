"""Puts the page together: the graph, the facts about it, the numbers, the style and the script."""

import base64
import html
import itertools
import json
import re
from graphlib import TopologicalSorter
from importlib import resources
from typing import Any

from tinygrad_cnn.nn import Parameter
from tinygrad_cnn.viz import heatmaps
from tinygrad_cnn.viz.drawing import expressions, networks
from tinygrad_cnn.viz.drawing.folding import Card, Folding, Link
from tinygrad_cnn.viz.drawing.timeline import Frame, Timeline
from tinygrad_cnn.viz.drawing.views import Attributes, View
from tinygrad_cnn.viz.exploring.column import Column, unfolded
from tinygrad_cnn.viz.exploring.contents import Contents
from tinygrad_cnn.viz.exploring.packing import Choice, Pack
from tinygrad_cnn.viz.recording.records import Value
from tinygrad_cnn.viz.rendering import picture
from tinygrad_cnn.viz.style import printable

MAX_NUMBERS = 5_000_000
MAX_NUMBERS_IN_NOTEBOOK = 1_000_000
_IMPORT = re.compile(r'^import [^;]*"\./(\w+\.js)";\n', re.MULTILINE)


class Tagged(View):
    """Gives the cells ids, and notes in `starts` at which frame each part of the graph appears."""

    def __init__(self, timeline: Timeline) -> None:
        super().__init__()
        self.timeline = timeline
        self.starts: dict[str, int] = {}
        self._count = itertools.count()

    def _tag(self, kind: str, number: int) -> Attributes:
        # Graphviz keeps a cell's id in SVG only if the cell is a link. The script undoes that.
        return {"id": f"{kind}-{number}-{next(self._count)}", "href": "#"}

    def card(self, card: Card) -> Attributes:
        """Note when its first step runs."""
        self.starts[card.key] = self.timeline.made[card.values[0]]
        return {}

    def arrow(self, link: Link, direction: str) -> Attributes:
        """Note when it is first used."""
        self.starts[link.key(direction)] = self.timeline.start_of_arrow(link, direction)
        return {}

    def values(self, value: Value) -> Attributes:
        """The script paints this cell."""
        return self._tag("value", value.number)

    def gradients(self, value: Value) -> Attributes:
        """The script paints this cell."""
        return self._tag("gradient", value.number)

    def note(self, *values: Value) -> Attributes:
        """The script hides this cell until the frame in its id."""
        return self._tag("from", self.timeline.start_of_gradient(*values))

    def footer(self, usual: list[str]) -> list[str]:
        """The page has its own place for notes."""
        return []


def page(shown: Folding, sample: int, max_numbers: int) -> str:
    """The HTML file. It starts with the blocks that `shown` has open, and at this `sample`."""
    is_expression = not shown.as_layers and not any(card.folded for card in shown.cards)
    folding = shown if is_expression else unfolded(shown)
    timeline = Timeline(folding)
    view = Tagged(timeline)
    facts: dict[str, Any] = {"rows": [], "arrows": [], "starts": view.starts, "sample": sample}
    if is_expression:
        graph = expressions.draw(folding, view, across=False)
    else:
        column = Column(folding, shown, view)
        graph, facts["rows"], facts["arrows"] = column.graph, column.rows, column.arrows
    svg = picture(graph.source, "svg").decode()

    cards = _cards(folding)
    pack = Pack(Choice(list(cards), _batched(folding), sample, max_numbers))
    contents = Contents(timeline, pack)
    left_out = pack.choice.left_out() + [
        f"This page leaves out the numbers of {len(card.values):,} steps in the middle."
        for card in folding.cards
        if card.folded
    ]
    facts |= {
        "tensors": [contents.tensor(value) | {"card": card.key} for value, card in cards.items()],
        "frames": [_frame(frame) for frame in timeline.frames],
        "findings": [
            {"message": printable(found.message), "tensor": found.value and found.value.number}
            for found in folding.findings
        ],
        "notes": [printable(n) for n in [*left_out, folding.story.about_loss()] if n],
        "loss": printable(folding.story.loss),
        "samples": pack.choice.samples,
        "palettes": {"value": heatmaps.VALUES.tolist(), "gradient": heatmaps.GRADIENTS.tolist()},
    }
    parts = {
        "style": _asset("page.css"),
        "script": _script(),
        "picture": svg[svg.index("<svg") :],
        # Inside <script>, a < could end the element.
        "facts": json.dumps(facts, ensure_ascii=False, default=int).replace("<", "\\u003c"),
        "numbers": pack.text(),
    }
    return re.sub(r"<!-- (\w+) -->", lambda match: parts[match[1]], _asset("page.html"))


def _cards(folding: Folding) -> dict[Value, Card]:
    """The tensors on the page, each with the first card that shows or uses it."""
    cards = {card.output: card for card in folding.cards}
    for card in folding.cards:
        for value in folding.story.inputs(card.output):
            if value not in folding.home:
                cards.setdefault(value, card)
    return cards


def _batched(folding: Folding) -> set[Value]:
    """The tensors whose first axis is the batch: not weights, and not what is made from them."""
    story, size = folding.story, networks.batch_size(folding)
    weights = {value for card in folding.cards for value in card.parameters}
    for value in story.values:
        inputs = story.inputs(value)
        if isinstance(value.tensor(), Parameter) or (inputs and weights.issuperset(inputs)):
            weights.add(value)
    least = 2 if folding.as_layers else 4  # a small matrix is best seen whole
    fitting = (v for v in story.values if v.array.ndim >= least and len(v.array) == size > 0)
    return set(fitting) - weights


def _frame(frame: Frame) -> dict[str, Any]:
    return {
        "phase": frame.phase,
        "subject": frame.subject.number,
        "lines": frame.lines,
        "cards": [card.key for card in frame.cards],
        "arrows": [link.key(frame.phase[0]) for link in frame.links],
    }


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


def _script() -> str:
    """The modules as one, each after those that it imports. So they share their top-level names."""
    files = resources.files(__package__).joinpath("script").iterdir()
    sources = {f.name: f.read_text(encoding="utf-8") for f in files if f.name.endswith(".js")}
    needs = {name: _IMPORT.findall(sources[name]) for name in sorted(sources)}
    ordered = TopologicalSorter(needs).static_order()
    return "\n".join(_IMPORT.sub("", sources[name]) for name in ordered)


def for_notebook(document: str, svg: str) -> str:
    """The page in a frame of its own. Where a notebook removes frames, the picture shows."""
    image = base64.b64encode(svg.encode()).decode()
    return (
        "<style>iframe.tinygrad-explorer + img { display: none }</style>"
        '<iframe class="tinygrad-explorer" title="Backpropagation" sandbox="allow-scripts" '
        f'style="width: 100%; height: 680px; border: 0" srcdoc="{html.escape(document)}"></iframe>'
        f'<img alt="Backpropagation" src="data:image/svg+xml;base64,{image}">'
    )
