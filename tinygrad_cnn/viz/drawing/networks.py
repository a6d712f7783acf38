"""The picture of a network: a card for each layer, values flowing down and gradients back up."""

import itertools
from collections.abc import Collection

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.viz import style
from tinygrad_cnn.viz.drawing import captions, layer_cards, opening
from tinygrad_cnn.viz.drawing.captions import Caption, Title
from tinygrad_cnn.viz.drawing.folding import Card, Folding, Link
from tinygrad_cnn.viz.drawing.layer_cards import Layer, Maps
from tinygrad_cnn.viz.drawing.views import View
from tinygrad_cnn.viz.recording.records import Value
from tinygrad_cnn.viz.rendering import Graph
from tinygrad_cnn.viz.style import BACKWARD, FORWARD, label, line, space, table, text
from tinygrad_cnn.viz.telling.phrases import NOT_COMPUTED, span

HOW_TO_READ = (
    "Maps show sample {} and as many channels as fit, each layer to its own scale: white is 0, "
    "yellow is NaN or inf. An orange arrow gives its step, what the layer that it leaves makes of "
    "its gradient g, and how that changes the size ‖g‖. Numbers on arrows cover the whole batch."
)
STRAIGHT = {"weight": "100"}
COLUMN = {"group": "column"}  # Graphviz keeps other arrows from crossing those within a group


def batch_size(folding: Folding) -> int:
    """The first axis of a convolution's result, or else of the first tensor that has several."""
    values = [value for value in folding.story.values if value.op_name == "conv2d"]
    values += [card.output for card in folding.cards]
    return next((len(value.array) for value in values if value.array.ndim > 1), 1)


class Drawing:
    """`opened` holds the convolutions and pools to take apart; `sample` picks from the batch."""

    def __init__(
        self, folding: Folding, view: View, opened: Collection[Value], sample: int
    ) -> None:
        self.folding, self.story, self.view = folding, folding.story, view
        self.opened = {folding.home[v]: v for v in opened if not folding.home[v].folded}
        self.sample, self.batch = sample, batch_size(folding)
        notes = style.paragraph(folding.footnote(HOW_TO_READ.format(sample)), 170, style.GREY, 9)
        footer = label(table(space(height=6), *view.footer(notes)))
        self.graph = style.new_graph(ranksep="0.02", nodesep="0.25", labeljust="l", label=footer)
        self._begin([] if view.worksheet else [found.message for found in folding.findings])
        for card in folding.cards:
            self._add_card(card)
        in_line = set(itertools.pairwise(folding.cards))
        for upper, lower in itertools.pairwise(folding.cards):
            if (upper, lower) not in folding.links:  # a branch stays in the one column
                self._stack(upper.key, self._top(lower))
        for pair, link in folding.links.items():
            self._add_link(link, pair in in_line)

    # What is drawn

    def _add_card(self, card: Card) -> None:
        story, title = self.story, captions.title(self.story, card)
        weights = [(story.names[p], self._maps(p, p.array)) for p in card.parameters]
        notes = captions.parameter_notes(story, card)
        warnings = [] if self.view.worksheet else self.folding.warnings(card)
        layer = Layer(title, self._maps(card.output), weights, notes, warnings)
        if card in self.opened:
            self._add_stages(card, layer)
            title = title._replace(kind="reshape", settings="back to images")
            layer = Layer(title, layer.maps, warnings=warnings)
        self._draw_card(card.key, card, layer)

    def _maps(self, value: Value, whole: Array | None = None) -> Maps:
        """A tensor and its gradient: one sample of them, unless the `whole` is given."""
        is_batch = whole is None and value.array.ndim > 1 and len(value.array) == self.batch > 0
        part = self.sample if is_batch else ...
        gradient: Array | str = NOT_COMPUTED if value.node else "needs no gradient"
        if value in self.story.gradients:
            gradient = self.story.gradients[value][part]
        return Maps(self.view, value, value.array[part], gradient)

    def _add_stages(self, card: Card, layer: Layer) -> None:
        value, backward = self.opened[card], self.story.backward
        inside = Link(card, card, backward.sent[value])
        stages = opening.stages(value, backward.gradients.get(value), self.sample)
        keys = [self._top(card), f"{card.key}-rows", card.key]
        for place, (kind, meaning, matrix, gradient, rule) in enumerate(stages):
            title = Title(layer.title.name, kind, meaning, f"{matrix.shape}, drawn sideways")
            back = NOT_COMPUTED if gradient is None else gradient.T
            maps = Maps(self.view, value, matrix.T, back)
            stage = Layer(title, maps, layer.weights, layer.notes) if place else Layer(title, maps)
            self._draw_card(keys[place], card, stage)
            caption = Caption(str(inside.flows[0].step), rule) if inside.flows else None
            self._join(inside, keys[place], keys[place + 1], "", caption)

    def _top(self, card: Card) -> str:
        """The node at which a card's input arrives."""
        return f"{card.key}-columns" if card in self.opened else card.key

    def _add_link(self, link: Link, in_line: bool) -> None:
        upper, lower, value = link.source.key, self._top(link.user), link.source.output
        caption = captions.caption(self.story, link, link.user in self.opened)
        if caption and self.view.worksheet:
            caption = caption._replace(change="")
        if in_line:
            self._join(link, upper, lower, "" if value.is_scalar else span(value.array), caption)
        else:
            self._skip(link, upper, lower, caption)

    # Where it goes. A landscape picture has other answers.

    def _begin(self, findings: list[str]) -> None:
        header = layer_cards.header(self.story.loss, style.alarms(findings, 140))
        self.graph.node("header", label(header))
        stack(self.graph, "header", self._top(self.folding.cards[0]), gap=1)

    def _draw_card(self, key: str, card: Card, layer: Layer) -> None:
        row = label(layer_cards.row(layer))
        self.graph.node(key, row, id=key, **COLUMN, **self.view.card(card))

    def _stack(self, upper: str, lower: str) -> None:
        stack(self.graph, upper, lower, gap=8)

    def _join(
        self, link: Link, upper: str, lower: str, carried: str, words: Caption | None
    ) -> None:
        rule = layer_cards.caption(words, stacked=False) if words else ""
        join(self.graph, self.view, link, upper, lower, carried, rule)

    def _skip(self, link: Link, upper: str, lower: str, words: Caption | None) -> None:
        """A skip: down the left of the column, and back up its right.

        It turns at nodes that are level with the cards, or Graphviz would thread it between them.
        """
        graph, view = self.graph, self.view

        def beside(card: str, key: str, **attributes: str) -> str:
            with graph.subgraph(graph_attr={"rank": "same"}) as level:
                level.node(card)
                level.node(key, **attributes)
            return key

        corner = {"shape": "point", "width": "0.01", "style": "invis"}
        down, forward = link.key("f"), FORWARD | view.arrow(link, "f")
        start = beside(upper, f"{down}-start", **corner)
        end = beside(lower, f"{down}-end", **corner)
        graph.edge(start, upper, id=f"{down}.upper", dir="none", **forward)
        graph.edge(start, end, id=f"{down}.middle", dir="none", weight="10", **forward)
        graph.edge(end, lower, id=f"{down}.lower", **forward)
        if words:
            up, shown = link.key("b"), view.arrow(link, "b")
            box = {"label": label(style.box(layer_cards.caption(words, stacked=True))), **shown}
            start = beside(lower, f"{up}-start", **box)
            end, back = beside(upper, f"{up}-end", **corner), BACKWARD | shown
            graph.edge(upper, end, id=f"{up}.upper", **back)
            graph.edge(end, start, id=f"{up}.middle", arrowtail="none", weight="10", **back)
            graph.edge(lower, start, id=f"{up}.lower", arrowtail="none", **back)


def stack(graph: Graph, upper: str, lower: str, gap: int) -> None:
    """Put one card under another, with no arrow."""
    ends = f"{upper}:value_bottom:s", f"{lower}:value_top:n"
    graph.edge(*ends, label(table(space(height=gap))), style="invis", **STRAIGHT)


def join(
    graph: Graph, view: View, link: Link, upper: str, lower: str, carried: str, rule: str
) -> None:
    """Straight arrows between neighbours. There is one back only if it has a `rule` on it."""
    words = table(space(6) + line(text(carried, style.BLUE, 10), height=18))
    ends = f"{upper}:value_bottom:s", f"{lower}:value_top:n"
    forward = FORWARD | view.arrow(link, "f")
    graph.edge(*ends, label(words), id=link.key("f"), **STRAIGHT, **forward)
    if rule:
        ends = f"{upper}:gradient_bottom:s", f"{lower}:gradient_top:n"
        back = BACKWARD | view.arrow(link, "b")
        graph.edge(*ends, label(rule), id=link.key("b"), **STRAIGHT, **back)
