"""The labels of a network's picture. All have the same columns, so they line up like a table."""

from collections.abc import Collection

from tinygrad_cnn.engine.formulas.symbols import numeral
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.viz import style
from tinygrad_cnn.viz.drawing.captions import Caption, Title
from tinygrad_cnn.viz.heatmaps import GRADIENTS, KEY, VALUES, color_key, heat_map, numbers
from tinygrad_cnn.viz.style import BLUE, GREY, INK, ORANGE, cell, line, space, table, text

# Sizes in points.
MARGIN, TITLE, MAP, WEIGHTS, NOTES, GAP, HEIGHT = 6, 148, 202, 58, 146, 8, 38
PARAMETERS = 2 * (WEIGHTS + GAP // 2) + NOTES
WIDTH = MARGIN + TITLE + 2 * MAP + 3 * GAP + PARAMETERS
PORT = 32  # arrows meet a map at half of this from its left edge

TITLE_LETTERS = 28
MAX_NUMBERS = 4  # a longer vector is a heat map


def header(loss: str, above: list[str]) -> str:
    """The columns' headings, under the rows `above`."""

    def heading(words: str, color: str, width: int) -> str:
        return line(text(words, color, 11, bold=True), width=width)

    def ruled(row: str, height: int) -> str:
        return cell(table(row, align="left", **style.fixed(WIDTH, height)))

    headings = (
        space(MARGIN)
        + heading("layer", INK, TITLE + GAP)
        + heading("↓ values", BLUE, MAP - KEY)
        + color_key(VALUES)
        + space(GAP)
        + heading(f"↑ gradient of {loss}", ORANGE, MAP - KEY)
        + color_key(GRADIENTS)
        + space(GAP)
        + heading("weights, and their gradient", INK, PARAMETERS)
    )
    left = MARGIN + TITLE + GAP
    anchor = space(left) + space(PORT, port="value_bottom") + space(WIDTH - left - PORT)
    return table(*above, ruled(headings, 18), ruled(anchor, 1))


def card(
    key: str,
    title: Title,
    value: Array,
    gradient: Array | str,
    weights: str = "",
    warnings: Collection[str] = (),
) -> str:
    """One layer. In place of a `gradient` there may be the reason why it has none."""
    fill = style.YELLOW if warnings else style.PALE_BLUE if weights else style.PALE_GREY
    hidden = {} if isinstance(gradient, str) else style.revealed(key)
    row = (
        space(MARGIN, bgcolor=fill)
        + cell(_title(title, warnings), width=TITLE, bgcolor=fill, cellpadding=1)
        + space(GAP)
        + _column(_map(value, VALUES), "value")
        + space(GAP)
        + _column(_map(gradient, GRADIENTS), "gradient", **hidden)
        + space(GAP)
        + (weights or space(PARAMETERS))
    )
    return style.card(row, cellpadding=0)


def weights(key: str, value: Array, gradient: Array | None, notes: list[tuple[str, str]]) -> str:
    """The last columns of a card: one parameter's maps, and notes on all of them."""

    def hidden(part: str) -> dict[str, object]:
        return {} if gradient is None else style.revealed(f"{key}-{part}")

    maps = [cell(table(heat_map(value, VALUES, WEIGHTS, HEIGHT))), space(WEIGHTS)]
    if gradient is not None:
        maps[1] = cell(table(heat_map(gradient, GRADIENTS, WEIGHTS, HEIGHT)), **hidden("weights"))
    rows = []
    for place, (what, how) in enumerate(notes):
        rows += [line(text(what, INK, 9)), line(text(how, ORANGE, 9), **hidden(f"note{place}"))]
    return space(GAP // 2).join([*maps, cell(table(*rows), width=NOTES, cellpadding=1)])


def caption(words: Caption, stacked: bool) -> str:
    """A backward arrow's label, on one line or `stacked`."""
    rule = space(4) + style.badge(words.steps) + space(4) + line(text(words.rule, INK, 10))
    if stacked:
        parts = words.change.split(", ")
        rows = (cell(colspan=3) + line(text(part, ORANGE, 9), cellpadding=1) for part in parts)
        return table(rule, *rows)
    return table(rule + space(10) + line(text(words.change, ORANGE, 10)))


def _title(title: Title, warnings: Collection[str]) -> str:
    head, settings = text(title.name, INK, 11, bold=True), title.settings
    if len(title.name) + len(title.kind) < 20:
        head += text(f"  {title.kind}", GREY, 10)
    else:
        settings = ", ".join(filter(None, [title.kind, settings]))
    rows = [line(head), *style.paragraph(settings, TITLE_LETTERS, INK, 9)[:4]]
    rows += style.paragraph(title.shape, TITLE_LETTERS, GREY, 9)
    for words in warnings:
        rows += style.paragraph(words, TITLE_LETTERS - 4, INK, 9, bold=True)
    return table(*rows)


def _map(array: Array | str, palette: Array) -> str:
    size = {"width": MAP, "height": HEIGHT}
    if isinstance(array, str):
        return line(text(array, GREY, 10), **size)
    if array.size == 1:
        color = BLUE if palette is VALUES else ORANGE
        return line(text(f"  {numeral(array.item())}", color, 14), **size)
    if array.ndim == 1 and 0 < array.size <= MAX_NUMBERS:
        return cell(numbers(array, palette, digits=2), cellpadding=2, **size)
    return heat_map(array, palette, MAP, HEIGHT)


def _column(content: str, port: str, **attributes: object) -> str:
    """A map, with a place above and below for its arrows."""
    top, bottom = (
        space(PORT, 3, port=f"{port}_{side}") + space(MAP - PORT, 3) for side in ("top", "bottom")
    )
    return cell(table(top, cell(table(content), colspan=2, **attributes), bottom))
