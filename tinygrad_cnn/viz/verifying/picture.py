"""The picture of a check: for each argument, your gradient, the right one and the difference."""

import numpy as np

from tinygrad_cnn.autograd.verifying.slopes import peak
from tinygrad_cnn.autograd.verifying.verdicts import Verdict
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.viz import style
from tinygrad_cnn.viz.heatmaps import GRADIENTS, color_key, panel
from tinygrad_cnn.viz.rendering import Graph
from tinygrad_cnn.viz.style import ORANGE, cell, heading, line, space, table, text
from tinygrad_cnn.viz.telling.phrases import quietly

MAX_DRAWN = 8  # arguments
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
    return style.poster("check", rows)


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
    headings = [heading(title, note) for title, (_, note) in panels.items()]
    pictures = [panel(np.atleast_2d(a), GRADIENTS, scale, digits=2) for a, _ in panels.values()]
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
