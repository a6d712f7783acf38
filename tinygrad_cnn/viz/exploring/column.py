"""The page's graph of a network: one narrow column, which holds every block both open and closed.

A block has three things in it: a card for when it is closed, a heading for when it is open, and
the cards of its steps. The script hides some of these rows and moves the others together. It
also adds the skip connections, as their ends and lanes change with each fold.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from tinygrad_cnn.viz import style
from tinygrad_cnn.viz.drawing import captions, networks
from tinygrad_cnn.viz.drawing.folding import Card, Folding, Link
from tinygrad_cnn.viz.drawing.views import View
from tinygrad_cnn.viz.recording.records import Call
from tinygrad_cnn.viz.style import BLUE, GREY, INK, ORANGE, cell, label, line, space, table, text

MAX_CARDS, KEPT_CARDS = 1000, 150  # beyond the first, all but the second are folded away
HALF, MAP, HEIGHT, PORT, LETTERS = 140, 128, 34, 20, 50  # in points, but for the letters


def unfolded(shown: Folding) -> Folding:
    """A card for every step. A layer that is one step keeps its name."""
    story = shown.story
    steps = Counter(call for value in filter(story.is_step, story.values) for call in value.calls)
    opened = {call.module for call, count in steps.items() if count > 1}
    depth = 1 + max(len(value.calls) for value in story.values)
    most = MAX_CARDS if len(list(filter(story.is_step, story.values))) < MAX_CARDS else KEPT_CARDS
    return Folding(story, shown.as_layers, depth, opened, most)


class Block(NamedTuple):
    """A Module's call: its `card` while it is closed, and its `members` while it is open."""

    call: Call
    card: Card
    members: list[Card]


class Column:
    """`rows` and `arrows` tell the script what is in `graph`. Blocks start as `shown` has them."""

    def __init__(self, folding: Folding, shown: Folding, view: View) -> None:
        self.folding, self.story, self.view = folding, folding.story, view
        self.graph = style.new_graph(ranksep="0.02", nodesep="0.08", pad="0.06")
        self.rows: list[dict[str, Any]] = []
        self.arrows: list[dict[str, Any]] = []
        self._closed = {call for c in shown.cards if c.call for call in _calls_from(c, c.call)}
        around: dict[Card, list[Block]] = defaultdict(list)
        for block in _blocks(folding.cards):
            for card in block.members:
                around[card].append(block)
        for before, card in zip([None, *folding.cards], folding.cards, strict=False):
            within = [block.card.key for block in around[card]]
            for level, block in enumerate(around[card]):
                if block.members[0] is card:
                    self._add_block(block, self._link(before, block.members), within[:level])
            self._add_card(card, self._link(before, [card]), within)
        in_line = set(itertools.pairwise(folding.cards))
        for pair, link in folding.links.items():
            if pair not in in_line:
                self._note(link, is_skip=True)

    def _link(self, before: Card | None, members: list[Card]) -> Link | None:
        """All that joins a card to some of those after it."""
        found = (self.folding.links.get((before, member)) for member in members if before)
        links = [link for link in found if link]
        flows = sorted((flow for link in links for flow in link.flows), key=lambda flow: flow.step)
        return Link(links[0].source, links[0].user, flows) if links else None

    def _note(self, link: Link, is_skip: bool) -> None:
        directions = "fb" if link.flows else "f"
        for direction in directions:
            self.view.arrow(link, direction)
        ends = {"source": link.source.key, "user": link.user.key}
        self.arrows.append({**ends, "directions": directions, "isSkip": is_skip})

    def _add_row(
        self, card: Card, content: str, link: Link | None, rule: str, **facts: Any
    ) -> None:
        """A node under the last one, with the arrows that lead into it."""
        self.graph.node(card.key, label(content), id=card.key, **networks.COLUMN)
        self.view.card(card)
        if link:
            link = replace(link, user=card)
            networks.join(self.graph, self.view, link, self.rows[-1]["key"], card.key, "", rule)
            self._note(link, is_skip=False)
        elif self.rows:
            networks.stack(self.graph, self.rows[-1]["key"], card.key, gap=1)
        self.rows.append({"key": card.key, **facts})

    def _add_block(self, block: Block, link: Link | None, within: list[str]) -> None:
        card, call = block.card, block.call
        self._add_card(card, link, within, closed=call in self._closed)
        kind = type(call.module).__name__
        words = text(f"▾ {call.path}", INK, 10, True), text(f"  {kind}", GREY, 9)
        content = _framed([line(*words, colspan=4, cellpadding=1)], bgcolor=style.PALE_GREY)
        no_rule = table(space()) if link and link.flows else ""
        heading = replace(card, block=f"{card.key}open")
        self._add_row(heading, content, link, no_rule, within=within, heads=card.key)

    def _add_card(
        self, card: Card, link: Link | None, within: list[str], closed: bool | None = None
    ) -> None:
        """The card of one step, or of a block, which starts `closed` or not."""
        title = captions.title(self.story, card)
        words = captions.caption(self.story, replace(link, user=card), False) if link else None
        content = self._label(card, title, "" if closed is None else "▸ ")
        facts = {"within": within, "closed": closed, "tensor": card.output.number}
        self._add_row(card, content, link, _rule(words), name=title.name, kind=title.kind, **facts)

    def _label(self, card: Card, title: captions.Title, sign: str) -> str:
        story, view, value = self.story, self.view, card.output
        warnings = self.folding.warnings(card)
        fill = style.YELLOW if warnings else style.PALE_BLUE if card.parameters else style.PALE_GREY
        head = text(sign + title.name, INK, 11, True), text(f"  {title.kind}", GREY, 10)
        name = "" if story.names[value] in (title.name, title.kind) else story.names[value]
        shape = "" if value.is_scalar else value.array.shape
        settings = "" if sign else title.settings
        details = "  ·  ".join(filter(None, [f"{name} {shape}".strip(), settings]))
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


def _calls_from(card: Card, outer: Call) -> list[Call]:
    """A card's own call, and the calls inside it."""
    return [call for value in card.values for call in value.calls[value.calls.index(outer) :]]


def _blocks(cards: list[Card]) -> Iterator[Block]:
    """The calls that have several cards, each before those inside it."""
    places: dict[Call, list[int]] = defaultdict(list)
    for place, card in enumerate(cards):
        for call in () if card.folded else card.output.calls:
            places[call].append(place)
    several = [call for call in places if call.path and len(places[call]) > 1]
    for number, call in enumerate(several):
        members = cards[places[call][0] : places[call][-1] + 1]
        values = [value for card in members for value in card.values]
        parameters = list(dict.fromkeys(p for card in members for p in card.parameters))
        card = Card(values, call, parameters=parameters, block=f"block{number}")
        yield Block(call, card, members)


def _rule(words: captions.Caption | None) -> str:
    """A backward arrow's label. It stands on the arrow's right, so it must be narrow."""
    if not words:
        return ""
    rule = table(*style.paragraph(words.rule, 19, INK, 8))
    return table(space(3) + style.badge(words.steps) + space(3) + cell(rule))


def _framed(rows: list[str], **attributes: object) -> str:
    """A card, with places above and below for its arrows."""
    return style.card(_ports("top"), *rows, _ports("bottom"), cellpadding=0, **attributes)


def _ports(side: str) -> str:
    rest = space(HALF - PORT, 1)
    row = "".join(space(PORT, 1, port=f"{kind}_{side}") + rest for kind in ("value", "gradient"))
    return cell(table(row, **style.fixed(2 * HALF, 2)), colspan=4)
