"""The picture of an explanation: for each edge, the products that make up its contribution."""

from collections.abc import Collection
from typing import Any

import numpy as np

from tinygrad_cnn.engine.formulas.symbols import numeral
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.pooling import window_places
from tinygrad_cnn.viz import style
from tinygrad_cnn.viz.drawing.opening import REDUCTIONS
from tinygrad_cnn.viz.explaining.shares import FILTERS, Shares, largest_first
from tinygrad_cnn.viz.heatmaps import GRADIENTS, VALUES, color_key, heat_map, numbers, peak
from tinygrad_cnn.viz.rendering import Graph
from tinygrad_cnn.viz.style import BLUE, GREY, INK, ORANGE, cell, label, line, space, table, text
from tinygrad_cnn.viz.telling.phrases import quietly
from tinygrad_cnn.viz.telling.story import Story

MAX_PLANES = 3  # images for each edge; the others are summed in one line
MAX_NUMBERS = (10, 6)  # the rows and columns up to which numbers are written out
SIDE = 150  # of a heat map, in points
WINDOWS = 3  # of a pool, along each axis
COLUMNS = 125  # letters to a line

Edge = tuple[str, str, Shares | None]  # a step, what it sends back, and the products in that


def draw(story: Story, title: str, edges: list[Edge], notes: str) -> Graph:
    """One table, with the edges between the `title` and the `notes`."""
    rows = [line(text(title, ORANGE, 15, bold=True))]
    for step, sends, shares in edges:
        about = *style.paragraph(step, COLUMNS, bold=True), line(text(sends, INK, 10))
        rows += [space(height=2), cell(table(*about))]
        if shares and shares.role[0] in REDUCTIONS:
            rows.append(line(_pool(story, shares)))
        elif shares and shares.products.size:
            rows.append(line(_products(story, shares)))
    key = line(text("values", BLUE, 10), width=40) + color_key(VALUES) + space(16)
    key += line(text("gradients", ORANGE, 10), width=56) + color_key(GRADIENTS)
    rows.append(cell(table(*style.paragraph(notes, COLUMNS))))
    rows.append(cell(table(key, align="left", **style.fixed(270, 18))))
    graph = style.new_graph()
    graph.node("explanation", label(table(*rows, cellpadding=3)))
    return graph


def _heading(title: str, detail: str, color: str) -> str:
    return cell(table(cell(text(title, color, 11, True)), cell(text(detail, GREY, 9))))


def _sign(sign: str) -> str:
    return cell(text(sign, INK, 20), width=30)


def _total(number: float) -> str:
    return line(text(f"  Σ = {numeral(float(number))}", ORANGE, 12))


def _panel(matrix: Array, palette: Array, scale: float, marked: Collection[Any] = ()) -> str:
    rows, columns = matrix.shape
    if rows <= MAX_NUMBERS[0] and columns <= MAX_NUMBERS[1]:
        return cell(numbers(matrix, palette, marked))
    width, height = (max(30, SIDE * n // max(rows, columns)) for n in (columns, rows))
    return cell(table(heat_map(matrix, palette, width, height, scale)))


@quietly
def _products(story: Story, shares: Shares) -> str:
    """upstream ⊙ local = contributions, a row for each of the images that matter most."""
    several = shares.products.size > 1
    local = "local derivative", story.local_name(shares.flow, shares.index)
    if shares.role in FILTERS:
        local = "shifted input", "the pixel that this weight met"
    rows = [
        cell()
        + _heading("upstream gradient", story.partial(shares.flow.sender), ORANGE)
        + cell()
        + _heading(*local, BLUE)
        + cell()
        + _heading("contribution" + "s" * several, "to be added up" * several, INK)
    ]
    arrays = [np.atleast_2d(a) for a in (shares.upstream, shares.local, shares.products)]
    scales = [peak(array) for array in arrays]
    sums = arrays[2].sum(axis=(-2, -1))
    order = largest_first(sums)
    for flat in sorted(order[:MAX_PLANES]):
        at = np.unravel_index(flat, sums.shape)
        planes = (array[at] for array in arrays)
        a, b, c = map(_panel, planes, (GRADIENTS, VALUES, GRADIENTS), scales)
        row = line(text(_where(shares, at), GREY, 9)) + a + _sign("⊙" if several else "×") + b
        rows.append(row + _sign("=") + c + _total(sums[at]) * several)
    if len(order) > MAX_PLANES:
        others = text(f"{len(order) - MAX_PLANES:,} more like these", GREY, 10)
        rest = sums.ravel()[order[MAX_PLANES:]].sum()
        rows.append(cell(others, colspan=6, align="right") + _total(rest))
    return table(*rows, cellpadding=2)


def _where(shares: Shares, at: tuple[int, ...]) -> str:
    """Which part of the sender a row shows, as an index: [3, 0, 0:28, 0:28]."""
    spans = [
        str(part.start) if part.stop - part.start == 1 else f"{part.start}:{part.stop}"
        for part in shares.region[len(at) :]
    ]
    return f"[{', '.join([*map(str, shares.place(at)), *spans])}]" if shares.region else ""


def _pool(story: Story, shares: Shares) -> str:
    """The windows around the entry: their inputs, their upstream gradient, and who received it."""
    flow, sender, (sample, channel, *entry) = shares.flow, shares.flow.sender, shares.index
    size, window = flow.gradient.shape[2:], sender.argument("window")
    places = window_places(size, window)  # the rows and the columns that each window reads
    outputs, inputs = [], []
    for reads, position, length in zip(places, entry, size, strict=True):
        nearest = int(np.abs(reads - position).min(axis=1).argmin())
        first = max(0, min(nearest - WINDOWS // 2, len(reads) - WINDOWS))
        outputs.append(slice(first, first + WINDOWS))
        covered = [position, *reads[outputs[-1]].ravel()]
        inputs.append(slice(max(0, min(covered)), min(length, max(covered) + 1)))

    winners = set()
    if sender.extra is not None:  # each winner's place within its window
        rows, columns = (places[axis][outputs[axis]] - inputs[axis].start for axis in (0, 1))
        for (i, j), place in np.ndenumerate(sender.extra[sample, channel][tuple(outputs)]):
            down, across = divmod(int(place), window.kernel[1])
            winners.add((rows[i, down], columns[j, across]))
    own = {(entry[0] - inputs[0].start, entry[1] - inputs[1].start)}
    x = sender.array_at(0)[sample, channel][tuple(inputs)]
    upstream = story.gradients[sender][sample, channel][tuple(outputs)]
    received = flow.gradient[sample, channel][tuple(inputs)]

    def span(parts: list[slice], array: Array) -> str:
        ranges = (f"{p.start}:{p.start + n}" for p, n in zip(parts, array.shape, strict=True))
        return f"[{sample}, {channel}, {', '.join(ranges)}]"

    headings = (
        _heading("input", span(inputs, x) + ", winners framed" * bool(winners), BLUE),
        _heading("upstream gradient", span(outputs, upstream), ORANGE),
        _heading("who received it", "this entry framed", ORANGE),
    )
    panels = (
        _panel(x, VALUES, peak(x), winners),
        space(16) + _panel(upstream, GRADIENTS, peak(upstream)) + _sign("→"),
        _panel(received, GRADIENTS, peak(received), own),
    )
    return table(cell().join(headings), "".join(panels), cellpadding=2)
