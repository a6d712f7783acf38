"""The picture of a small computation, with every number written out."""

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.viz import heatmaps, style
from tinygrad_cnn.viz.drawing.folding import Card, Folding, Link
from tinygrad_cnn.viz.recording.records import Flow
from tinygrad_cnn.viz.rendering import Graph
from tinygrad_cnn.viz.style import BLUE, GREY, INK, ORANGE, cell, label, line, table, text
from tinygrad_cnn.viz.telling.story import Story

MAX_NUMBERS = 24  # in one tensor
MAX_COLUMNS = 8
MAX_ACROSS = 5  # cards in a row; a longer computation runs down the page
MAX_FLOWS = 3  # written on one arrow


def fits(story: Story) -> bool:
    """Whether the trace is a plain expression: no Modules, and small tensors or mostly scalars."""
    values = story.values
    scalars = sum(value.is_scalar for value in values)
    small = 2 * scalars > len(values) or all(_is_small(value.array) for value in values)
    return small and not any(value.calls for value in values)


def _is_small(array: Array) -> bool:
    flat = array.ndim <= 2 and 0 < array.size <= MAX_NUMBERS
    return array.size == 1 or (flat and array.shape[-1] <= MAX_COLUMNS)


def _tensor(array: Array, palette: Array) -> str:
    if _is_small(array):
        return heatmaps.numbers(array, palette)
    return table(heatmaps.heat_map(array, palette, 110, 36), cell(text(array.shape, GREY, 9)))


def draw(folding: Folding) -> Graph:
    """A card for each value, and between cards a box for each use of the chain rule."""
    story = folding.story
    across = _longest_path(folding) <= MAX_ACROSS
    graph = style.new_graph(rankdir="LR" if across else "TB", nodesep="0.22", labeljust="l")
    for card in folding.cards:
        rows = _rows(story, card)
        for words in folding.warnings(card):
            rows.append(cell(text(words, size=10, bold=True), bgcolor=style.YELLOW))
        graph.node(card.key, label(style.card(*rows)), id=card.key)
    for link in folding.links.values():
        _add_link(graph, story, link)
    rows = [style.space(height=6), *style.alarms([f.message for f in folding.findings], 100)]
    rows += _key(story, across) + style.paragraph(folding.footnote(), 110, GREY, 9)
    graph.attr(label=label(table(*rows, cellpadding=1)))
    return graph


def _longest_path(folding: Folding) -> int:
    """How many cards lie in a row, at most."""
    lengths = dict.fromkeys(folding.cards, 1)
    for source, user in folding.links:
        lengths[user] = max(lengths[user], lengths[source] + 1)
    return max(lengths.values())


def _add_link(graph: Graph, story: Story, link: Link) -> None:
    """A pair of arrows, side by side, with the arithmetic in a box on the way.

    The box is a node, as Graphviz would let other arrows run through an edge's label.
    """
    source, user = link.source.key, link.user.key
    forward, backward = map(link.key, "fb")
    if not link.flows:
        length = "2" if story.backward.flows else "1"
        graph.edge(source, user, id=forward, minlen=length, **style.FORWARD)
        return
    graph.node(backward, label(_arithmetic(story, link)), id=f"{backward}.box")
    graph.edge(source, backward, id=backward, **style.BACKWARD)
    graph.edge(source, backward, id=f"{forward}.start", dir="none", **style.FORWARD)
    graph.edge(backward, user, id=f"{backward}.start", weight="2", **style.BACKWARD)
    graph.edge(backward, user, id=forward, weight="2", **style.FORWARD)


def _rows(story: Story, card: Card) -> list[str]:
    """A card: its expression, its value and its gradient."""
    value, steps = card.output, sum(map(story.is_step, card.values))
    fill = style.PALE_BLUE if story.is_step(value) else style.PALE_GREY
    fold = cell(text(f"… {steps:,} steps, up to …", GREY), bgcolor=style.PALE_GREY)
    title = cell(text(story.definition(value), size=12, bold=True), bgcolor=fill, width=70)
    if value.is_scalar:
        content = text(story.value_text(value), BLUE, 13)
    else:
        content = _tensor(value.array, heatmaps.VALUES)
    return [fold if card.folded else "", title, cell(content), _gradient(story, card)]


def _gradient(story: Story, card: Card) -> str:
    value = card.output
    gradient = story.gradients.get(value)
    if gradient is None:
        return cell(text(story.missing_gradient(value), GREY, 10))
    if value.is_scalar:
        content = text(story.gradient_text(value), ORANGE)
    else:
        title = story.partial(value) + story.about_paths(value)
        grid = _tensor(gradient, heatmaps.GRADIENTS)
        content = table(cell(text(title, ORANGE), cellpadding=1), cell(grid))
    return cell(content, bgcolor=style.PALE_ORANGE, **style.revealed(card.key))


def _arithmetic(story: Story, link: Link) -> str:
    rows = [row for flow in link.flows[:MAX_FLOWS] for row in _flow_rows(story, flow)]
    if len(link.flows) > MAX_FLOWS:
        rows.append(cell(text(f"and {len(link.flows) - MAX_FLOWS:,} more", GREY, 10), colspan=2))
    return style.box(table(*rows, cellspacing=3))


def _flow_rows(story: Story, flow: Flow) -> list[str]:
    (rule, arithmetic), badge = story.flow_lines(flow), style.badge(flow.step)
    if story.is_scalar(flow):
        product = _product(*story.product(flow))
        return [badge + line(text(rule, BLUE, 10)), cell() + line(product)]
    rows = [badge + line(text(rule, INK, 10))]
    if flow.receiver.is_scalar and flow.sender.is_scalar:
        rows.append(cell() + line(text(arithmetic, ORANGE, 10)))
    elif len(story.backward.parts(flow.receiver)) > 1:  # else the card shows the same numbers
        rows.append(cell() + cell(_tensor(flow.gradient, heatmaps.GRADIENTS)))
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
