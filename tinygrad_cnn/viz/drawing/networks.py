"""The picture of a network: a card for each layer, values flowing down and gradients back up."""

import itertools
from collections.abc import Collection
from typing import Any

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.viz import style
from tinygrad_cnn.viz.drawing import captions, layer_cards, opening
from tinygrad_cnn.viz.drawing.captions import Caption, Title
from tinygrad_cnn.viz.drawing.folding import Card, Folding, Link
from tinygrad_cnn.viz.recording.records import Value
from tinygrad_cnn.viz.style import BACKWARD, FORWARD, label, line, space, table, text
from tinygrad_cnn.viz.telling.phrases import NOT_COMPUTED, span

HOW_TO_READ = (
    "Maps show sample {} and as many channels as fit, each layer to its own scale: white is 0, "
    "yellow is NaN or inf. An orange arrow gives its step, what the layer below makes of its own "
    "gradient g, and how that changes the size ‖g‖. Numbers on arrows cover the whole batch."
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

    def __init__(self, folding: Folding, opened: Collection[Value], sample: int) -> None:
        self.folding, self.story = folding, folding.story
        self.opened = {folding.home[v]: v for v in opened if not folding.home[v].folded}
        self.sample, self.batch = sample, batch_size(folding)
        notes = style.paragraph(folding.footnote(HOW_TO_READ.format(sample)), 170, style.GREY, 9)
        footer = label(table(space(height=6), *notes))
        self.graph = style.new_graph(ranksep="0.02", nodesep="0.25", labeljust="l", label=footer)
        alarms = style.alarms([finding.message for finding in folding.findings], 140)
        self.graph.node("header", label(layer_cards.header(self.story.loss, alarms)))
        for card in folding.cards:
            self._add_card(card)

        self._stack("header", self._top(folding.cards[0]), gap=1)
        in_line = set(itertools.pairwise(folding.cards))
        for upper, lower in itertools.pairwise(folding.cards):
            if (upper, lower) not in folding.links:  # a branch stays in the one column
                self._stack(upper.key, self._top(lower), gap=8)
        for pair, link in folding.links.items():
            self._add_link(link, pair in in_line)

    # Cards

    def _add_card(self, card: Card) -> None:
        story, value = self.story, card.output
        title, weights = captions.title(story, card), ""
        if card.parameters:
            first, notes = card.parameters[0], captions.parameter_notes(story, card)
            weights = layer_cards.weights(card.key, first.array, story.gradients.get(first), notes)
        if card in self.opened:
            self._add_stages(card, title, weights)
            title, weights = title._replace(kind="reshape", settings="back to images"), ""
        gradient: Array | str = NOT_COMPUTED if value.node else "needs no gradient"
        if value in story.gradients:
            gradient = self._of_sample(story.gradients[value])
        warnings = self.folding.warnings(card)
        self._draw_card(card.key, title, self._of_sample(value.array), gradient, weights, warnings)

    def _draw_card(self, key: str, *content: Any) -> None:
        self.graph.node(key, label(layer_cards.card(key, *content)), id=key, **COLUMN)

    def _of_sample(self, array: Array) -> Array:
        return array[self.sample] if array.ndim > 1 and len(array) == self.batch > 0 else array

    def _add_stages(self, card: Card, title: Title, weights: str) -> None:
        value, backward = self.opened[card], self.story.backward
        step = next((flow.step for flow in backward.sent[value]), 0)
        stages = opening.stages(value, backward.gradients.get(value), self.sample)
        keys = [self._top(card), f"{card.key}-rows", card.key]
        for place, (kind, meaning, matrix, gradient, rule) in enumerate(stages):
            key, shown = keys[place], NOT_COMPUTED if gradient is None else gradient.T
            heading = Title(title.name, kind, meaning, f"{matrix.shape}, drawn sideways")
            self._draw_card(key, heading, matrix.T, shown, weights if place else "")
            caption = None if gradient is None else Caption(str(step), rule)
            self._join(key, keys[place + 1], "", caption, f"f-{key}", f"b-{key}")

    def _top(self, card: Card) -> str:
        """The node at which a card's input arrives."""
        return f"{card.key}-columns" if card in self.opened else card.key

    # Arrows

    def _stack(self, upper: str, lower: str, gap: int) -> None:
        ends = f"{upper}:value_bottom:s", f"{lower}:value_top:n"
        self.graph.edge(*ends, label(table(space(height=gap))), style="invis", **STRAIGHT)

    def _add_link(self, link: Link, in_line: bool) -> None:
        upper, lower, value = link.source.key, self._top(link.user), link.source.output
        caption = captions.caption(self.story, link, link.user in self.opened)
        if in_line:
            carried = "" if value.is_scalar else span(value.array)
            self._join(upper, lower, carried, caption, *map(link.key, "fb"))
        else:
            self._go_round(upper, lower, caption, *map(link.key, "fb"))

    def _join(
        self, upper: str, lower: str, carried: str, caption: Caption | None, down: str, up: str
    ) -> None:
        """Straight arrows between neighbours, with the ids `down` and `up`."""
        words = table(space(6) + line(text(carried, style.BLUE, 10), height=18))
        ends = f"{upper}:value_bottom:s", f"{lower}:value_top:n"
        self.graph.edge(*ends, label(words), id=down, **STRAIGHT, **FORWARD)
        if caption:
            words = layer_cards.caption(caption, stacked=False)
            ends = f"{upper}:gradient_bottom:s", f"{lower}:gradient_top:n"
            self.graph.edge(*ends, label(words), id=up, **STRAIGHT, **BACKWARD)

    def _go_round(self, upper: str, lower: str, words: Caption | None, down: str, up: str) -> None:
        """A skip: down the left of the column, and back up its right.

        It turns at nodes that are level with the cards, or Graphviz would thread it between them.
        """
        edge, dot = self.graph.edge, {"shape": "point", "width": "0.01"}
        start = self._beside(upper, f"{upper}-left", color=style.BLUE, **dot)
        end = self._beside(lower, f"{lower}-left", color=style.BLUE, **dot)
        edge(start, upper, id=f"{down}.start", dir="none", **FORWARD)
        edge(start, end, id=f"{down}.middle", dir="none", weight="10", **FORWARD)
        edge(end, lower, id=down, **FORWARD)
        if words:
            box = label(style.box(layer_cards.caption(words, stacked=True)))
            start = self._beside(lower, up, label=box, id=f"{up}.caption")
            end = self._beside(upper, f"{upper}-right", color=style.ORANGE, **dot)
            edge(upper, end, id=up, **BACKWARD)
            edge(end, start, id=f"{up}.middle", arrowtail="none", weight="10", **BACKWARD)
            edge(lower, start, id=f"{up}.start", arrowtail="none", **BACKWARD)

    def _beside(self, card: str, key: str, **attributes: str) -> str:
        with self.graph.subgraph(graph_attr={"rank": "same"}) as level:
            level.node(card)
            level.node(key, **attributes)
        return key
