"""Which of a trace's numbers a picture shows: all, those up to one frame, or no gradient.

The drawings ask a view for the further attributes of each card, arrow and cell.
"""

from typing import Any

from tinygrad_cnn.viz import style
from tinygrad_cnn.viz.drawing.folding import Card, Link
from tinygrad_cnn.viz.drawing.timeline import Timeline
from tinygrad_cnn.viz.recording.records import Value

Attributes = dict[str, Any]

BLANK = "______"
LETTERS = 100  # to a line of a frame's text


class View:
    """The finished picture. A `worksheet` has blanks in place of the gradients."""

    def __init__(self, worksheet: bool = False) -> None:
        self.worksheet = worksheet

    def card(self, card: Card) -> Attributes:
        """For the node of a card."""
        return {}

    def arrow(self, link: Link, direction: str) -> Attributes:
        """For each edge or node of a link's arrow forward, "f", or backward, "b"."""
        return {}

    def values(self, value: Value) -> Attributes:
        """For a cell with the numbers of a tensor."""
        return {}

    def gradients(self, value: Value) -> Attributes:
        """For a cell with the numbers of its gradient."""
        return self.note(value)

    def note(self, *values: Value) -> Attributes:
        """For a cell with words about the gradients of these tensors."""
        return {}

    def footer(self, usual: list[str]) -> list[str]:
        """The rows under the picture."""
        return usual


class Slide(View):
    """The picture at one frame. What is yet to come keeps its room, so that nothing jumps."""

    def __init__(self, timeline: Timeline, number: int) -> None:
        super().__init__()
        self.timeline, self.number, self.frame = timeline, number, timeline.frames[number - 1]
        self.color = style.BLUE if self.frame.phase == "forward" else style.ORANGE

    def _from(self, start: int) -> Attributes:
        return {"style": "invis"} if start > self.number else {}

    def card(self, card: Card) -> Attributes:
        """A frame round the cards at work."""
        color = self.color if card in self.frame.cards else "transparent"
        tight = dict.fromkeys(("margin", "width", "height"), "0")
        return {"shape": "box", "penwidth": "4", "color": color, **tight}

    def arrow(self, link: Link, direction: str) -> Attributes:
        """Hidden until it is used."""
        return self._from(self.timeline.start_of_arrow(link, direction))

    def values(self, value: Value) -> Attributes:
        """Hidden until they are computed."""
        return self._from(self.timeline.made.get(value, 0))

    def note(self, *values: Value) -> Attributes:
        """Hidden, like the gradients themselves, until the last path has arrived."""
        return self._from(self.timeline.start_of_gradient(*values))

    def footer(self, usual: list[str]) -> list[str]:
        """The frame's text, in room for that of any frame."""
        height = max(len(self._rows(frame.lines)) for frame in self.timeline.frames)
        text = style.table(*self._rows(self.frame.lines), align="left")
        return [style.cell(text, valign="top", width=LETTERS * 9, height=18 * height)]

    def _rows(self, lines: list[str]) -> list[str]:
        rows = style.paragraph(lines[0], LETTERS, self.color, 13, bold=True)
        return rows + [r for words in lines[1:] for r in style.paragraph(words, LETTERS, size=13)]
