"""The picture of an explanation: for each edge, the products that make up its contribution."""

import numpy as np

from tinygrad_cnn.engine.formulas.symbols import numeral
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.pooling import window_places
from tinygrad_cnn.viz import style
from tinygrad_cnn.viz.explaining.shares import FILTERS, Shares, largest_first
from tinygrad_cnn.viz.families import POOLS
from tinygrad_cnn.viz.heatmaps import GRADIENTS, VALUES, color_key, panel, peak
from tinygrad_cnn.viz.rendering import Graph
from tinygrad_cnn.viz.style import BLUE, GREY, INK, ORANGE, cell, heading, line, space, table, text
from tinygrad_cnn.viz.telling.phrases import quietly
from tinygrad_cnn.viz.telling.story import Story

MAX_PLANES = 3  # images for each edge; the others are summed in one line
WINDOWS = 3  # of a pool, along each axis
COLUMNS = 125  # letters to a line

Edge = tuple[str, str, Shares | None]  # a step, what it sends back, and the products in that


def draw(story: Story, title: str, edges: list[Edge], notes: str) -> Graph:
    """One table, with the edges between the `title` and the `notes`."""
    rows = [line(text(title, ORANGE, 15, bold=True))]
    for step, sends, shares in edges:
        about = *style.paragraph(step, COLUMNS, bold=True), line(text(sends, INK, 10))
        rows += [space(height=2), cell(table(*about))]
        if shares and shares.role[0] in POOLS:
            rows.append(line(_pool(story, shares)))
        elif shares and shares.products.size:
            rows.append(line(_products(story, shares)))
    key = line(text("values", BLUE, 10), width=40) + color_key(VALUES) + space(16)
    key += line(text("gradients", ORANGE, 10), width=56) + color_key(GRADIENTS)
    rows.append(cell(table(*style.paragraph(notes, COLUMNS))))
    rows.append(cell(table(key, align="left", **style.fixed(270, 18))))
    return style.poster("explanation", rows)


def _sign(sign: str) -> str:
    return cell(text(sign, INK, 20), width=30)


def _total(number: float) -> str:
    return line(text(f"  Σ = {numeral(float(number))}", ORANGE, 12))


@quietly
def _products(story: Story, shares: Shares) -> str:
    """upstream ⊙ local = contributions, a row for each of the images that matter most."""
    several = shares.products.size > 1
    local = "local derivative", story.local_name(shares.flow, shares.index)
    if shares.role in FILTERS:
        local = "shifted input", "the pixel that this weight met"
    headings = (
        heading("upstream gradient", story.partial(shares.flow.sender), ORANGE),
        heading(*local, BLUE),
        heading("contribution" + "s" * several, "to be added up" * several),
    )
    rows = [cell() + cell().join(headings)]
    arrays = [np.atleast_2d(a) for a in (shares.upstream, shares.local, shares.products)]
    scales = [peak(array) for array in arrays]
    sums = arrays[2].sum(axis=(-2, -1))
    order = largest_first(sums)
    for flat in sorted(order[:MAX_PLANES]):
        at = np.unravel_index(flat, sums.shape)
        planes = (array[at] for array in arrays)
        a, b, c = map(panel, planes, (GRADIENTS, VALUES, GRADIENTS), scales)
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
        heading("input", span(inputs, x) + ", winners framed" * bool(winners), BLUE),
        heading("upstream gradient", span(outputs, upstream), ORANGE),
        heading("who received it", "this entry framed", ORANGE),
    )
    panels = (
        panel(x, VALUES, marked=winners),
        space(16) + panel(upstream, GRADIENTS) + _sign("→"),
        panel(received, GRADIENTS, marked=own),
    )
    return table(cell().join(headings), "".join(panels), cellpadding=2)
