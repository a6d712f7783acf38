"""The picture of a check: for each argument, your gradient, the right one and the difference."""

import numpy as np

from tinygrad_cnn.autograd.verifying.slopes import peak
from tinygrad_cnn.autograd.verifying.verdicts import Verdict
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.viz import style
from tinygrad_cnn.viz.heatmaps import GRADIENTS, color_key, heat_map, numbers
from tinygrad_cnn.viz.rendering import Graph
from tinygrad_cnn.viz.style import GREY, INK, ORANGE, cell, label, line, space, table, text
from tinygrad_cnn.viz.telling.phrases import quietly

MAX_DRAWN = 8  # arguments
MAX_NUMBERS = (8, 7)  # the rows and columns up to which numbers are written out
SIDE = 170  # of a heat map, in points
COLUMNS = 105  # letters to a line


def draw(headline: str, verdicts: list[Verdict]) -> Graph:
    """One table. Of many arguments, the wrong ones are drawn first."""
    drawn = sorted(verdicts, key=lambda verdict: verdict.status != "wrong")[:MAX_DRAWN]
    rows = [cell(table(*style.paragraph(headline, 70, ORANGE, 15, bold=True)))]
    for verdict in verdicts:
        fill = style.YELLOW if verdict.status == "wrong" else style.PALE_GREY
        words = table(*style.paragraph(str(verdict), COLUMNS), bgcolor=fill, cellpadding=2)
        rows += [space(height=2), cell(words)]
        if verdict.yours is not None and any(verdict is one for one in drawn):
            assert verdict.right is not None
            rows.append(line(_panels(verdict.yours, verdict.right)))
    key = line(text("gradients", ORANGE, 10), width=56) + color_key(GRADIENTS)
    rows.append(cell(table(key, align="left", **style.fixed(140, 18))))
    graph = style.new_graph()
    graph.node("check", label(table(*rows, cellpadding=3)))
    return graph


@quietly
def _panels(yours: Array, right: Array) -> str:
    """Side by side and on one scale, so that a factor shows as a paler or a stronger picture."""
    part = _part_to_show(yours, right)
    where = ", ".join(f"{p.start}:{p.stop}" if isinstance(p, slice) else str(p) for p in part)
    detail = f"at [{where}]" if right[part].size < right.size else f"shape {right.shape}"
    if yours.shape == right.shape:
        yours, right = yours[part], right[part]
        difference = np.where(np.isclose(yours, right, 1e-4, 1e-6 * peak(right)), 0, yours - right)
        panels = {"yours": (yours, detail), "right": (right, detail)}
        panels["difference"] = difference, "yours − right"
    else:
        first = yours[(0,) * (yours.ndim - 2)] if yours.size else np.zeros((0, 0))
        panels = {"yours": (first, f"shape {yours.shape}"), "right": (right[part], detail)}
    scale = max(peak(array) for array, _ in panels.values())
    headings = [
        cell(table(cell(text(title, INK, 11, True)), cell(text(note, GREY, 9))))
        for title, (_, note) in panels.items()
    ]
    pictures = [_panel(np.atleast_2d(array), scale) for array, _ in panels.values()]
    return table(cell().join(headings), space(12).join(pictures), cellpadding=2)


def _part_to_show(yours: Array, right: Array) -> tuple[int | slice, ...]:
    """The plane of the last two axes that differs most, cut to what was measured."""
    if not right.ndim:
        return ()
    measured = ~np.isnan(right)
    gaps = np.abs(yours - right) if yours.shape == right.shape else np.zeros(right.shape)
    worth = np.where(measured, 1 + np.nan_to_num(gaps / (peak(right) or 1), nan=1, posinf=1), 0)
    planes = worth.sum(axis=(-2, -1)) if right.ndim > 2 else np.zeros(())
    plane = tuple(map(int, np.unravel_index(planes.argmax(), planes.shape)))
    known = np.atleast_2d(measured[plane])
    rows = int(np.append(known.all(axis=1), False).argmin())  # of a sample, the first are whole
    columns = known.shape[1] if rows else int(known[0].argmin())
    box = slice(0, rows or 1), slice(0, columns)
    if not columns or known.mean() > 0.5:
        box = slice(0, known.shape[0]), slice(0, known.shape[1])
    return *plane, *box[-min(right.ndim, 2) :]


def _panel(matrix: Array, scale: float) -> str:
    rows, columns = matrix.shape
    if not matrix.size:
        return cell(text("empty", GREY))
    if rows <= MAX_NUMBERS[0] and columns <= MAX_NUMBERS[1]:
        return cell(numbers(matrix, GRADIENTS, digits=2))
    width, height = (max(30, SIDE * n // max(rows, columns)) for n in (columns, rows))
    return cell(table(heat_map(matrix, GRADIENTS, width, height, scale)))
