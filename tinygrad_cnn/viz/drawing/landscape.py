"""A network in the shape of a slide: its layers run from left to right, in lines like text."""

import math
import textwrap

from tinygrad_cnn.viz import style
from tinygrad_cnn.viz.drawing import layer_cards
from tinygrad_cnn.viz.drawing.captions import Caption
from tinygrad_cnn.viz.drawing.folding import Card, Link
from tinygrad_cnn.viz.drawing.layer_cards import TILE_HEIGHT, TILE_WIDTH, Layer
from tinygrad_cnn.viz.drawing.networks import Drawing
from tinygrad_cnn.viz.heatmaps import GRADIENTS, VALUES, color_key
from tinygrad_cnn.viz.style import BLUE, INK, ORANGE, cell, label, line, space, table, text

ACROSS, DOWN = TILE_WIDTH + 34, TILE_HEIGHT + 96  # from one card to the next, in points
ASPECT = 16 / 9
WORDS = 100  # the height of the key and the notes
Point = tuple[float, float]


class Landscape(Drawing):
    """Each node is given its place, so Graphviz has only to draw."""

    def _begin(self, findings: list[str]) -> None:
        count = len(self.folding.cards) + 2 * len(self.opened)

        def size_on_slide(columns: int) -> float:
            return max(columns * ACROSS / ASPECT, math.ceil(count / columns) * DOWN + WORDS)

        self.columns = min(range(1, count + 1), key=size_on_slide)
        self.places: dict[str, Point] = {}
        self.skips = 0
        self.graph.engine = "neato"
        self.graph.attr(layout="neato", inputscale="72", splines="line")
        alarms = style.alarms(findings, 140)
        key = line(text("→ values, above", BLUE, bold=True)) + color_key(VALUES) + space(24)
        key += line(text(f"← gradient of {self.story.loss}, below", ORANGE, bold=True))
        heading = table(*alarms, cell(table(key + color_key(GRADIENTS))))
        lines = alarms[0].count("<TR>") if alarms else 0
        above = (self.columns - 1) * ACROSS / 2, TILE_HEIGHT / 2 + 42 + 9 * lines
        self._pin("header", above, label=label(heading))

    def _pin(self, key: str, at: Point, **attributes: str) -> str:
        self.graph.node(key, pos=f"{at[0]},{at[1]}!", **attributes)
        return key

    def _draw_card(self, key: str, card: Card, layer: Layer) -> None:
        row, column = divmod(len(self.places), self.columns)
        self.places[key] = column * ACROSS, -row * DOWN
        tile = label(layer_cards.tile(layer))
        self._pin(key, self.places[key], label=tile, id=key, **self.view.card(card))

    def _stack(self, upper: str, lower: str) -> None:
        pass

    def _path(self, link: Link, direction: str, points: list[Point]) -> None:
        """An arrow through `points`, which run the way of the forward pass."""
        look = style.FORWARD if direction == "f" else style.BACKWARD
        look = look | self.view.arrow(link, direction)
        corner = {"shape": "point", "width": "0", "style": "invis"}
        keys = [self._pin(f"at {x} {y}", (x, y), **corner) for x, y in points]
        pointed = len(keys) - 2 if direction == "f" else 0
        for piece in range(len(keys) - 1):
            ends = look if piece == pointed else look | {"dir": "none"}
            self.graph.edge(keys[piece], keys[piece + 1], **ends)

    def _join(
        self, link: Link, upper: str, lower: str, carried: str, words: Caption | None
    ) -> None:
        """Arrows between neighbours. At the end of a line they go round to the next one."""
        (x, y), (to_x, to_y) = self.places[upper], self._place_after(upper)
        for direction, rise, gap in [("f", 20, 22), ("b", -40, 14)][: 1 + bool(words)]:
            start, end = (x + TILE_WIDTH / 2, y + rise), (to_x - TILE_WIDTH / 2, to_y + rise)
            right, left, between = start[0] + gap, end[0] - 36 + gap, y - DOWN / 2 - gap
            turns = [(right, start[1]), (right, between), (left, between), (left, end[1])]
            self._path(link, direction, [start, *turns * (y != to_y), end])
        if words:
            rule = style.badge(words.steps) + space(4)
            brief = textwrap.wrap(words.rule, 26, max_lines=2, placeholder=" …")
            rule += cell(table(*(line(text(part, INK, 9)) for part in brief)))
            change = style.paragraph(words.change.split(", ")[0], 34, ORANGE, 9)[:1]
            content = label(table(cell(table(rule)), *change))
            under = to_x, to_y - TILE_HEIGHT / 2 - 24
            self._pin(f"{lower}-rule", under, label=content, **self.view.arrow(link, "b"))

    def _place_after(self, key: str) -> Point:
        x, y = self.places[key]
        return (x + ACROSS, y) if x < (self.columns - 1) * ACROSS else (0, y - DOWN)

    def _skip(self, link: Link, upper: str, lower: str, words: Caption | None) -> None:
        """Over the tops of the cards, and down between two columns if it changes line."""
        (x, y), (to_x, to_y) = self.places[upper], self.places[lower]
        self.skips += 1
        for direction, inset in [("f", 0), ("b", 4)][: 1 + bool(words)]:
            top, lane = TILE_HEIGHT / 2, TILE_HEIGHT / 2 + 15 + 8 * (self.skips % 2) - inset
            start, end, gap = x + 40 + 3 * inset, to_x - 40 - 3 * inset, to_x - ACROSS / 2 + inset
            turns = [(gap, y + lane), (gap, to_y + lane)] * (y != to_y)
            points = [(start, y + top), (start, y + lane), *turns, (end, to_y + lane)]
            self._path(link, direction, [*points, (end, to_y + top)])
