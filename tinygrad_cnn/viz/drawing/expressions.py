"""The picture of a small computation, with every number written out."""

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.viz import heatmaps, style
from tinygrad_cnn.viz.drawing.folding import Card, Folding, Link
from tinygrad_cnn.viz.drawing.views import BLANK, View
from tinygrad_cnn.viz.recording.records import Flow, Value
from tinygrad_cnn.viz.rendering import Graph
from tinygrad_cnn.viz.style import BLUE, GREY, INK, ORANGE, cell, label, line, table, text
from tinygrad_cnn.viz.telling.phrases import is_hand_sized
from tinygrad_cnn.viz.telling.story import Story

MAX_ACROSS = 5  # cards in a row; a longer computation runs down the page
MAX_FLOWS = 3  # written on one arrow


def fits(story: Story) -> bool:
    """Whether the trace is a plain expression: no Modules, and small tensors or mostly scalars."""
    values = story.values
    scalars = sum(value.is_scalar for value in values)
    small = 2 * scalars > len(values) or all(is_hand_sized(value.array) for value in values)
    return small and not any(value.calls for value in values)


def _tensor(array: Array, palette: Array, blank: bool = False) -> str:
    if is_hand_sized(array):
        return heatmaps.numbers(array, palette, blank=blank)
    content = style.space(110, 36) if blank else heatmaps.heat_map(array, palette, 110, 36)
    return table(content, cell(text(array.shape, GREY, 9)))


def draw(folding: Folding, view: View, across: bool | None = None) -> Graph:
    """A card for each value, and between cards a box for each use of the chain rule.

    By default it runs `across` the page if it is short.
    """
    story = folding.story
    across = _longest_path(folding) <= MAX_ACROSS if across is None else across
    graph = style.new_graph(rankdir="LR" if across else "TB", nodesep="0.22", labeljust="l")
    for card in folding.cards:
        rows = _rows(story, view, card)
        for words in [] if view.worksheet else folding.warnings(card):
            rows.append(cell(text(words, size=10, bold=True), bgcolor=style.YELLOW))
        graph.node(card.key, label(style.card(*rows)), id=card.key, **view.card(card))
    for link in folding.links.values():
        _add_link(graph, story, view, link)
    rows = [] if view.worksheet else style.alarms([f.message for f in folding.findings], 100)
    rows += _key(story, across) + style.paragraph(folding.footnote(), 110, GREY, 9)
    graph.attr(label=label(table(style.space(height=6), *view.footer(rows), cellpadding=1)))
    return graph


def _longest_path(folding: Folding) -> int:
    """How many cards lie in a row, at most."""
    lengths = dict.fromkeys(folding.cards, 1)
    for source, user in folding.links:
        lengths[user] = max(lengths[user], lengths[source] + 1)
    return max(lengths.values())


def _add_link(graph: Graph, story: Story, view: View, link: Link) -> None:
    """A pair of arrows, side by side, with the arithmetic in a box on the way.

    The box is a node, as Graphviz would let other arrows run through an edge's label.
    """
    source, user = link.source.key, link.user.key
    forward, backward = map(link.key, "fb")
    there = style.FORWARD | view.arrow(link, "f")
    if not link.flows:
        graph.edge(source, user, id=forward, minlen="2" if story.backward.flows else "1", **there)
        return
    shown = view.arrow(link, "b")
    back, box = style.BACKWARD | shown, _arithmetic(story, view, link)
    graph.node(backward, label(box), id=f"{backward}.box")
    graph.edge(source, backward, id=backward, **back)
    graph.edge(source, backward, id=f"{forward}.start", dir="none", **there)
    graph.edge(backward, user, id=f"{backward}.start", weight="2", **back)
    graph.edge(backward, user, id=forward, weight="2", **there)


def _rows(story: Story, view: View, card: Card) -> list[str]:
    """A card: its expression, its value and its gradient."""
    value, steps = card.output, sum(map(story.is_step, card.values))
    fill = style.PALE_BLUE if story.is_step(value) else style.PALE_GREY
    fold = cell(text(f"… {steps:,} steps, up to …", GREY), bgcolor=style.PALE_GREY)
    title = cell(text(story.definition(value), size=12, bold=True), bgcolor=fill, width=70)
    if value.is_scalar:
        content = text(story.value_text(value), BLUE, 13)
    else:
        content = _tensor(value.array, heatmaps.VALUES)
    numbers = cell(content, **view.values(value))
    return [fold if card.folded else "", title, numbers, *_gradient(story, view, value)]


def _gradient(story: Story, view: View, value: Value) -> list[str]:
    gradient, fill = story.gradients.get(value), {"bgcolor": style.PALE_ORANGE}
    if gradient is None:
        return [cell(text(story.missing_gradient(value), GREY, 10))]
    if value.is_scalar:
        blank = f"{story.partial(value)} = {BLANK}"
        words = blank if view.worksheet else story.gradient_text(value)
        return [cell(text(words, ORANGE), **fill, **view.note(value))]
    title = text(story.partial(value) + story.about_paths(value), ORANGE)
    grid = _tensor(gradient, heatmaps.GRADIENTS, view.worksheet)
    return [cell(title, cellpadding=1, **fill), cell(grid, **fill, **view.gradients(value))]


def _arithmetic(story: Story, view: View, link: Link) -> str:
    rows = [row for flow in link.flows[:MAX_FLOWS] for row in _flow_rows(story, view, flow)]
    if len(link.flows) > MAX_FLOWS:
        rows.append(cell(text(f"and {len(link.flows) - MAX_FLOWS:,} more", GREY, 10), colspan=2))
    return style.box(table(cell(table(*rows, cellspacing=3), **view.arrow(link, "b"))))


def _flow_rows(story: Story, view: View, flow: Flow) -> list[str]:
    (rule, arithmetic), badge = story.flow_lines(flow), style.badge(flow.step)
    if story.is_scalar(flow):
        product = _product(*([BLANK] * 3 if view.worksheet else story.product(flow)))
        rule = f"{story.local_name(flow)} = {BLANK}" if view.worksheet else rule
        return [badge + line(text(rule, BLUE, 10)), cell() + line(product)]
    rows = [badge + line(text(rule, INK, 10))]
    if flow.receiver.is_scalar and flow.sender.is_scalar:
        rows.append(cell() + line(text(BLANK if view.worksheet else arithmetic, ORANGE, 10)))
    elif len(story.backward.parts(flow.receiver)) > 1:  # else the card shows the same numbers
        rows.append(cell() + cell(_tensor(flow.gradient, heatmaps.GRADIENTS, view.worksheet)))
    return rows


def _product(upstream: str, local: str, contribution: str) -> str:
    pieces = (upstream, ORANGE), (" × ", GREY), (local, BLUE), (" = ", GREY), (contribution, INK)
    return "".join(text(piece, color, 10) for piece, color in pieces)


def _key(story: Story, across: bool) -> list[str]:
    flows, (forward, back) = story.backward.flows, "⟶⟵" if across else "↓↑"
    backward = f"      {back} gradients flow back, in numbered steps, and add up where they meet"
    values = text(f"{forward} values flow forward", BLUE, 10)
    key = [line(values, text(backward, ORANGE, 10) if flows else "")]
    if any(map(story.is_scalar, flows)):
        product = _product("upstream gradient ", " local derivative ", " contribution")
        key.append(line(text("In each box:  ", GREY, 10), product))
    if not all(map(story.is_scalar, flows)):
        meaning = "A formula in g is what a step sends back, given its own gradient g."
        key.append(line(text(meaning, GREY, 10)))
    return key
