"""Gathers a trace's steps into the cards of a picture, few enough to read."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from tinygrad_cnn.nn import Parameter
from tinygrad_cnn.viz.recording.records import Call, Flow, Value
from tinygrad_cnn.viz.telling.diagnosis import diagnose
from tinygrad_cnn.viz.telling.story import Story

MAX_CARDS = 48
MAX_CARDS_ON_REQUEST = 500  # when the user has chosen the depth
KEPT_LAYERS, KEPT_STEPS = 30, 6  # cards that stay, around the fold, when there are too many


@dataclass(eq=False)
class Card:
    """An input, one op, a Module's call, or a stretch of steps that were folded to fit."""

    values: list[Value]  # the last is its output
    call: Call | None = None
    folded: bool = False
    parameters: list[Value] = field(default_factory=list)  # shown inside it
    block: str = ""  # its key, where the cards of its steps are in the same picture

    @property
    def output(self) -> Value:
        """The value whose numbers it shows."""
        return self.values[-1]

    @property
    def key(self) -> str:
        """Its name in DOT and its id in SVG."""
        return self.block or f"n{self.output.number}"


@dataclass(eq=False)
class Link:
    """`user` reads values of `source`, and sends `flows` back to them."""

    source: Card
    user: Card
    flows: list[Flow] = field(default_factory=list)

    def key(self, direction: str) -> str:
        """The id in SVG of its arrow forward, "f", or backward, "b"."""
        return f"{direction}-{self.source.key}-{self.user.key}"


class Folding:
    """The cards and links of one picture.

    With `as_layers`, parameters and constants sit inside the cards that use them. Modules in
    `opened` show their ops, and the others are cut off `depth` levels below the model.
    """

    def __init__(
        self,
        story: Story,
        as_layers: bool,
        depth: int | None = None,
        opened: Collection[Any] = (),
        max_cards: int | None = None,
    ) -> None:
        self.story, self.as_layers, self.opened = story, as_layers, opened
        self.findings = diagnose(story)
        self.notes: list[str] = []
        limit = max_cards or (MAX_CARDS if depth is None else MAX_CARDS_ON_REQUEST)
        deepest = max(1, *(len(value.calls) - 1 for value in story.values))
        level = deepest if depth is None else depth
        self.cards = self._gather(level)
        while depth is None and len(self.cards) > limit and level > 1:
            level -= 1
            self.cards = self._gather(level)
            self.notes = [f"Modules are folded to depth={level}; a larger depth opens them."]
        if opened and not max_cards:  # what the user has opened must not vanish in the fold
            limit = MAX_CARDS_ON_REQUEST
        if len(self.cards) > limit:
            self._fold_middle(limit - 1 if max_cards else KEPT_LAYERS if as_layers else KEPT_STEPS)
        self.home = {value: card for card in self.cards for value in card.values}
        self.links: dict[tuple[Card, Card], Link] = {}
        self._connect()

    def _gather(self, depth: int) -> list[Card]:
        story = self.story
        inputs = set(self._network_inputs()) if self.as_layers else set(story.values)
        cards: dict[Call | Value, Card] = {}
        for value in story.values:
            if story.is_step(value):
                call = self._call_for(value, depth)
                cards.setdefault(call or value, Card([], call)).values.append(value)
            elif value in inputs:
                cards[value] = Card([value])
        for card in cards.values():
            used = dict.fromkeys(arg for value in card.values for arg in story.inputs(value))
            card.parameters = [
                arg for arg in used if arg not in inputs and not story.is_step(arg) and _learns(arg)
            ]
        return list(cards.values())

    def _network_inputs(self) -> Iterable[Value]:
        """The data that the network starts from, as opposed to its weights, labels and masks."""
        story = self.story
        yield from story.cuts
        yield from (root for root in story.backward.seeds if not story.is_step(root))
        for value in story.values:
            args = story.inputs(value)
            if value.op and args and not any(map(story.is_step, args)):
                data = [arg for arg in args if not isinstance(arg.tensor(), Parameter)]
                if value.calls:
                    data = [arg for arg in data if any(arg in call.inputs for call in value.calls)]
                elif value.op.name == "matmul":  # in W @ x, the data is what needs no gradient
                    data.sort(key=_learns)
                elif value.op.parameters == ["a", "b"]:  # and in w * x, it is the larger
                    data.sort(key=lambda arg: -arg.array.size)
                yield from data[:1]

    def _call_for(self, value: Value, depth: int) -> Call | None:
        """The call whose card holds `value`; None if the op gets a card of its own."""
        opened = [level for level, call in enumerate(value.calls) if call.module in self.opened]
        for level in range(max(opened, default=-1) + 1, len(value.calls)):
            call = value.calls[level]
            # A model of the user's that only calls functions is no layer: its ops are.
            built_in = type(call.module).__module__.startswith("tinygrad_cnn.nn")
            if level >= depth or (not call.has_calls and (level > 0 or built_in)):
                return call
        return None

    def _fold_middle(self, keep: int) -> None:
        """Leave `keep` cards as they are, most of them at the start."""
        last = max(1, keep // 3)
        middle = self.cards[keep - last : -last]
        values = sorted((v for card in middle for v in card.values), key=lambda v: v.number)
        parameters = list(dict.fromkeys(p for card in middle for p in card.parameters))
        self.cards[keep - last : -last] = [Card(values, folded=True, parameters=parameters)]
        self.notes += [f"{len(middle):,} cards are folded into one; a larger max_cards shows them."]

    def _connect(self) -> None:
        for value, user in self.home.items():
            for source in map(self.home.get, self.story.inputs(value)):
                if source and source is not user:
                    self.links.setdefault((source, user), Link(source, user))
        for flow in self.story.backward.flows:
            if link := self.link_between(flow.sender.args[flow.position], flow.sender):
                link.flows.append(flow)

    def link_between(self, source: Value, user: Value) -> Link | None:
        """None if both are inside one card."""
        return self.links.get((self.home[source], self.home[user])) if source in self.home else None

    def footnote(self, lead: str = "") -> str:
        """What this picture shows, and what it leaves out."""
        return " ".join(filter(None, [lead, self.story.about_loss(), *self.notes]))

    def warnings(self, card: Card) -> list[str]:
        """The brief forms of the findings that are about this card."""
        own = (f for f in self.findings if f.value in card.values or f.value in card.parameters)
        return list(dict.fromkeys(f"⚠ {finding.brief}" for finding in own))


def _learns(value: Value) -> bool:
    return value.node is not None or isinstance(value.tensor(), Parameter)
