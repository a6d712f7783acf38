"""The page's graph of a network: one narrow column, which holds every block both open and closed.

A block has three things in it: a card for when it is closed, a heading for when it is open, and
the cards of its steps. The script hides some of these rows and moves the others together. It
also adds the skip connections, as their ends and lanes change with each fold.
"""

import itertools
from collections import Counter, defaultdict
from typing import Any

from tinygrad_cnn.viz import style
from tinygrad_cnn.viz.drawing import captions, networks
from tinygrad_cnn.viz.drawing.folding import Card, Folding, Link
from tinygrad_cnn.viz.drawing.views import View
from tinygrad_cnn.viz.recording.records import Call
from tinygrad_cnn.viz.style import BLUE, GREY, INK, ORANGE, cell, label, line, space, table, text

MAX_CARDS, KEPT_CARDS = 1000, 150  # beyond the first, all but the second are folded away
HALF, MAP, HEIGHT, PORT, LETTERS = 140, 132, 34, 20, 50  # in points, but for the letters


def unfolded(shown: Folding) -> Folding:
    """A card for every step. A layer that is one step keeps its name."""
    story = shown.story
    steps = Counter(call for value in filter(story.is_step, story.values) for call in value.calls)
    opened = {call.module for call, count in steps.items() if count > 1}
    depth = 1 + max(len(value.calls) for value in story.values)
    most = MAX_CARDS if len(list(filter(story.is_step, story.values))) < MAX_CARDS else KEPT_CARDS
    return Folding(story, shown.as_layers, depth, opened, most)


class Column:
    """`rows` and `arrows` tell the script what is in `graph`. Blocks start as `shown` has them."""

    def __init__(self, folding: Folding, shown: Folding, view: View) -> None:
        self.folding, self.story, self.view = folding, folding.story, view
        self.graph = style.new_graph(ranksep="0.02", nodesep="0.08", pad="0.06")
        self.rows: list[dict[str, Any]] = []
        self.arrows: list[dict[str, Any]] = []
        self._closed = {call for c in shown.cards if c.call for call in _calls_from(c, c.call)}
        self._members = self._blocks()
        within: dict[Card, list[str]] = defaultdict(list)
        starting: dict[Card, list[tuple[Call, Card]]] = defaultdict(list)
        for number, (call, cards) in enumerate(self._members.items()):
            starting[cards[0]].append((call, _joined(call, cards, f"block{number}")))
            for card in cards:
                within[card].append(f"block{number}")
        for before, card in zip([None, *folding.cards], folding.cards, strict=False):
            for level, (call, block) in enumerate(starting[card]):
                outer = within[card][: len(within[card]) - len(starting[card]) + level]
                self._add_card(block, before, self._members[call], outer, call in self._closed)
                self._add_heading(block, call, outer)
            self._add_card(card, before, [card], within[card])
        in_line = set(itertools.pairwise(folding.cards))
        for pair, link in folding.links.items():
            if pair not in in_line:
                self._note(link, is_skip=True)

    def _blocks(self) -> dict[Call, list[Card]]:
        """The calls that have several cards, outermost first."""
        places: dict[Call, list[int]] = defaultdict(list)
        for place, card in enumerate(self.folding.cards):
            for call in card.output.calls * (not card.folded):
                places[call].append(place)
        cards = self.folding.cards
        return {c: cards[at[0] : at[-1] + 1] for c, at in places.items() if c.path and len(at) > 1}

    def _note(self, link: Link, is_skip: bool) -> None:
        directions = "fb" if link.flows else "f"
        for direction in directions:
            self.view.arrow(link, direction)
        ends = {"source": link.source.key, "user": link.user.key}
        self.arrows.append({**ends, "directions": directions, "isSkip": is_skip})

    def _add_row(self, key: str, content: str, link: Link | None, **facts: Any) -> None:
        self.graph.node(key, label(content), id=key, **networks.COLUMN)
        if self.rows and link:
            words = captions.caption(self.story, link, opened=False)
            networks.join(self.graph, self.view, link, self.rows[-1]["key"], key, "", _rule(words))
            self._note(link, is_skip=False)
        elif self.rows:
            networks.stack(self.graph, self.rows[-1]["key"], key, gap=1)
        self.rows.append({"key": key, **facts})

    def _add_heading(self, block: Card, call: Call, within: list[str]) -> None:
        words = text(f"▾ {call.path}", INK, 10, True), text(f"  {_kind(call)}", GREY, 9)
        content = _framed([line(*words, colspan=4, cellpadding=1)], bgcolor=style.PALE_GREY)
        self._add_row(f"{block.key}open", content, None, within=within, heads=block.key)

    def _add_card(
        self,
        card: Card,
        before: Card | None,
        members: list[Card],
        within: list[str],
        closed: bool | None = None,
    ) -> None:
        """The card of one step, or of a block, which starts `closed` or not."""
        links = [self.folding.links.get((before, member)) for member in members if before]
        flows = sorted((f for link in links if link for f in link.flows), key=lambda f: f.step)
        link = Link(before, card, flows) if before and any(links) else None
        title = captions.title(self.story, card)
        facts = {"within": within, "closed": closed, "tensor": card.output.number}
        content = self._label(card, title, "" if closed is None else "▸ ")
        self.view.card(card)
        self._add_row(card.key, content, link, name=title.name, kind=title.kind, **facts)

    def _label(self, card: Card, title: captions.Title, sign: str) -> str:
        story, view, value = self.story, self.view, card.output
        warnings = self.folding.warnings(card)
        fill = style.YELLOW if warnings else style.PALE_BLUE if card.parameters else style.PALE_GREY
        head = text(sign + title.name, INK, 11, True), text(f"  {title.kind}", GREY, 10)
        held = title.shape.replace(",", "").split()
        name = story.names[value] * (story.names[value] not in (title.name, title.kind, *held))
        settings = "" if sign else title.settings
        details = "  ·  ".join(filter(None, [f"{name} {title.shape}".strip(), settings]))
        rows = [line(*head), *style.paragraph(details, LETTERS, GREY, 9)]
        rows += [row for words in warnings for row in style.paragraph(words, 44, INK, 9, True)]
        size = {"bgcolor": "white", **style.fixed(MAP, HEIGHT)}
        gradient = cell(**size, **view.gradients(value))
        maps = space(4) + cell(**size, **view.values(value)) + space(2 * (HALF - MAP) - 8)
        body = [cell(table(*rows), colspan=4, bgcolor=fill, cellpadding=2), space(height=3)]
        body.append(cell(table(maps + gradient + space(4)), colspan=4))
        for tensors, what, how in captions.parameter_notes(story, card):
            note = line(text(how, ORANGE, 8), width=HALF - 4, **view.note(*tensors))
            row = space(4) + line(text(what, BLUE, 8), width=HALF - 4) + note
            body.append(cell(table(row), colspan=4))
        return _framed(body)


def _kind(call: Call) -> str:
    return type(call.module).__name__


def _calls_from(card: Card, outer: Call) -> list[Call]:
    """A card's own call, and the calls inside it."""
    return [call for value in card.values for call in value.calls[value.calls.index(outer) :]]


def _joined(call: Call, cards: list[Card], key: str) -> Card:
    values = [value for card in cards for value in card.values]
    parameters = list(dict.fromkeys(p for card in cards for p in card.parameters))
    return Card(values, call, parameters=parameters, block=key)


def _rule(words: captions.Caption | None) -> str:
    """A backward arrow's label. It stands on the arrow's right, so it must be narrow."""
    if not words:
        return ""
    rule = table(*style.paragraph(words.rule, 19, INK, 8))
    return table(space(3) + style.badge(words.steps) + space(3) + cell(rule))


def _framed(rows: list[str], **attributes: object) -> str:
    """A card, with places above and below for its arrows."""
    top, bottom = (
        "".join(
            space(PORT, 1, port=f"{kind}_{side}") + space(HALF - PORT, 1)
            for kind in ("value", "gradient")
        )
        for side in ("top", "bottom")
    )
    top, bottom = (cell(table(row, **style.fixed(2 * HALF, 2)), colspan=4) for row in (top, bottom))
    return style.card(top, *rows, bottom, cellpadding=0, **attributes)
