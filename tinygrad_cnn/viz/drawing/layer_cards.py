"""The labels of a network's picture. All have the same columns, so they line up like a table."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tinygrad_cnn.engine.formulas.symbols import numeral
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.viz import style
from tinygrad_cnn.viz.drawing.captions import MAX_LISTED, Caption, Note, Title
from tinygrad_cnn.viz.drawing.views import BLANK, View
from tinygrad_cnn.viz.heatmaps import GRADIENTS, KEY, VALUES, color_key, fitted_numbers, heat_map
from tinygrad_cnn.viz.recording.records import Value
from tinygrad_cnn.viz.style import BLUE, GREY, INK, ORANGE, cell, line, space, table, text
from tinygrad_cnn.viz.telling.phrases import is_hand_sized

# Sizes in points.
MARGIN, TITLE, MAP, WEIGHTS, NOTES, GAP, HEIGHT = 6, 148, 202, 58, 146, 8, 38
PARAMETERS = 2 * (WEIGHTS + GAP // 2) + NOTES
WIDTH = MARGIN + TITLE + 2 * MAP + 3 * GAP + PARAMETERS
PORT = 32  # arrows meet a map at half of this from its left edge
TILE_WIDTH, TILE_HEIGHT, TILE_TITLE, TILE_MAP = 170, 282, 62, 74  # of a landscape's cards

TITLE_LETTERS = 28


class Maps(NamedTuple):
    """The numbers to draw for a tensor. In place of a `gradient` there may be why it has none."""

    view: View
    tensor: Value
    values: Array
    gradient: Array | str

    def cells(self, width: int, height: int, tallest: float = math.inf) -> tuple[str, str]:
        """The values and the gradient. A table of numbers may grow to be `tallest`."""
        view, room = self.view, (width, height, tallest)
        hidden = {} if isinstance(self.gradient, str) else view.gradients(self.tensor)
        values = cell(table(_map(self.values, VALUES, *room)), **view.values(self.tensor))
        return values, cell(table(_map(self.gradient, GRADIENTS, *room, view.worksheet)), **hidden)


class Layer(NamedTuple):
    """All that is on one card."""

    title: Title
    maps: Maps
    weights: Sequence[tuple[str, Maps]] = ()
    notes: Sequence[Note] = ()
    warnings: Sequence[str] = ()

    @property
    def fill(self) -> str:
        """The colour behind its title."""
        usual = style.PALE_BLUE if self.weights else style.PALE_GREY
        return style.YELLOW if self.warnings else usual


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


def row(layer: Layer) -> str:
    """One layer. In a hand-sized layer each parameter has a row of its own, for its numbers."""
    tensors = [layer.maps, *(maps for _, maps in layer.weights)]
    in_rows = len(layer.weights) <= MAX_LISTED and all(is_hand_sized(m.values) for m in tensors)
    lines = [(_title(layer), layer.maps.cells(MAP, HEIGHT))]
    for name, maps in layer.weights if in_rows else ():
        lines.append((table(*style.paragraph(name, TITLE_LETTERS, INK, 9)), maps.cells(MAP, 20)))
    last = space(PARAMETERS, rowspan=len(lines))
    if layer.weights:
        small = [space(WEIGHTS)] * 2 if in_rows else layer.weights[0][1].cells(WEIGHTS, HEIGHT, 0)
        notes = cell(table(*_notes(layer)), width=NOTES, cellpadding=1)
        last = cell(table(space(GAP // 2).join([*small, notes])), rowspan=len(lines))
    rows = []
    for place, (title, (values, gradient)) in enumerate(lines):
        ends = ["top"] * (place == 0) + ["bottom"] * (place == len(lines) - 1)
        left = space(MARGIN, bgcolor=layer.fill)
        left += cell(title, width=TITLE, bgcolor=layer.fill, cellpadding=1)
        columns = _column(values, "value", ends), _column(gradient, "gradient", ends)
        rows.append(space(GAP).join([left, *columns, last * (place == 0)]))
    return style.card(*rows, cellpadding=0)


def tile(layer: Layer) -> str:
    """One layer of a landscape picture: values over their gradient, and then the weights."""
    width, rest = TILE_WIDTH - 10, TILE_HEIGHT - TILE_TITLE - 2 * TILE_MAP - 22
    rows = [cell(_title(layer, 2), bgcolor=layer.fill, height=TILE_TITLE, width=width)]
    maps = layer.maps.cells(width, TILE_MAP - 6, TILE_MAP)
    rows += [cell(table(one), height=TILE_MAP + 2) for one in maps]
    weights = [space()]
    if layer.weights:
        small = layer.weights[0][1].cells(width // 2 - 2, rest - 14, rest - 8)
        name = cell(text(layer.notes[0].what[:34], INK, 8), colspan=3)
        weights = [name, space(2).join(small)]
    rows.append(cell(table(*weights), height=rest + 8))
    return style.card(*rows, cellpadding=1, width=TILE_WIDTH, height=TILE_HEIGHT)


def _notes(layer: Layer) -> list[str]:
    view, rows = layer.maps.view, []
    for tensors, what, how in layer.notes:
        rows.append(line(text(what, INK, 9)))
        if not view.worksheet:
            rows.append(line(text(how, ORANGE, 9), **view.note(*tensors)))
    return rows


def caption(words: Caption, stacked: bool) -> str:
    """A backward arrow's label, on one line or `stacked`."""
    rule = space(4) + style.badge(words.steps) + space(4) + line(text(words.rule, INK, 10))
    if stacked:
        parts = words.change.split(", ")
        rows = (cell(colspan=3) + line(text(part, ORANGE, 9), cellpadding=1) for part in parts)
        return table(rule, *rows)
    return table(rule + space(10) + line(text(words.change, ORANGE, 10)))


def _title(layer: Layer, most_settings: int = 4) -> str:
    title = layer.title
    head, settings = text(title.name, INK, 11, bold=True), title.settings
    if len(title.name) + len(title.kind) < 20:
        head += text(f"  {title.kind}", GREY, 10)
    else:
        settings = ", ".join(filter(None, [title.kind, settings]))
    rows = [line(head), *style.paragraph(settings, TITLE_LETTERS, INK, 9)[:most_settings]]
    rows += style.paragraph(title.shape, TITLE_LETTERS, GREY, 9)
    for words in layer.warnings:
        rows += style.paragraph(words, TITLE_LETTERS - 4, INK, 9, bold=True)
    return table(*rows)


def _map(
    array: Array | str, palette: Array, width: int, height: int, tallest: float, blank: bool = False
) -> str:
    size = {"width": width, "height": height}
    if isinstance(array, str):
        return line(text(array if width > 100 else "", GREY, 10), **size)
    if array.size == 1 and tallest:
        color = BLUE if palette is VALUES else ORANGE
        return line(text(f"  {BLANK if blank else numeral(array.item())}", color, 14), **size)
    if written := fitted_numbers(np.atleast_1d(array), palette, width - 4, tallest, blank):
        return cell(written, cellpadding=1, **size)
    if blank:
        return cell(border=1, color=style.LINE, **size)
    return heat_map(array, palette, width, height)


def _column(content: str, port: str, ends: list[str]) -> str:
    """A map, with a place for its arrows at these `ends`."""
    top, bottom = (
        space(PORT, 3, port=f"{port}_{side}" * (side in ends)) + space(MAP - PORT, 3)
        for side in ("top", "bottom")
    )
    return cell(table(top, cell(table(content), colspan=2), bottom))
