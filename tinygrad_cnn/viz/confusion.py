"""Which classes a classifier takes for which."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tinygrad_cnn import tensors as T
from tinygrad_cnn.engine.formulas.text import legible
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.tensors.devices import on_host
from tinygrad_cnn.viz.picture import Picture
from tinygrad_cnn.viz.rendering import new_figure
from tinygrad_cnn.viz.style import printable

MAX_CLASSES = 5000
NUMBERED, NAMED = 25, 60  # the most classes whose cells show their counts, and that show names


@dataclass(frozen=True, eq=False)
class Confusion(Picture):
    """`counts[i, j]` samples of class i were taken for class j."""

    counts: Array
    classes: list[str]

    def _title(self) -> str:
        right, total = self.counts.trace(), self.counts.sum()
        return f"{right:,} of {total:,} right ({right / max(total, 1):.1%})"

    def __repr__(self) -> str:
        """The score, and the five most common mistakes."""
        wrong = self.counts - np.diag(self.counts.diagonal())
        worst = sorted(zip(*wrong.nonzero(), strict=True), key=lambda cell: -wrong[cell])[:5]
        names = self.classes
        lines = [f"{names[i]} was taken for {names[j]}: {wrong[i, j]:,}" for i, j in worst]
        return legible("\n".join([self._title(), *lines]))

    def figure(self) -> Any:
        """A Matplotlib figure. A cell's colour is its share of the row, so small classes show."""
        count = len(self.classes)
        shares = self.counts / np.maximum(self.counts.sum(axis=1, keepdims=True), 1)
        side = min(3 + 0.4 * count, 12) + 0.07 * max(map(len, self.classes))
        figure = new_figure(figsize=(side, side), layout="constrained")
        axes = figure.subplots()
        axes.imshow(shares, "Blues", vmin=0, vmax=1)
        axes.set(title=self._title(), xlabel="Predicted class", ylabel="True class")
        if count <= NAMED:
            slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
            axes.set_xticks(range(count), self.classes, parse_math=False, **slant)
            axes.set_yticks(range(count), self.classes, parse_math=False)
        for (i, j), n in np.ndenumerate(self.counts) if count <= NUMBERED else ():
            ink = "white" if shares[i, j] > 0.55 else "black" if n else "silver"
            axes.text(j, i, str(n), color=ink, ha="center", va="center", fontsize=9)
        return figure


def confusion_matrix(
    labels: Any,
    predictions: Any,
    classes: Sequence[Any] | None = None,
    *,
    ignore_index: int = -100,
) -> Confusion:
    """Count the true `labels` against the `predictions`: class numbers of one shape, such as (N,).

    `classes` names them. Print the result for the common mistakes, or save it as a picture.
    As in `cross_entropy`, what has the label `ignore_index` is left out.
    """
    true, said = (on_host(T.as_tensor(each).array) for each in (labels, predictions))
    whole = all(
        x.dtype.kind != "f" or (np.isfinite(x) & (x == x.round())).all() for x in (true, said)
    )
    if true.shape != said.shape or not true.size or not whole:
        raise InputError(
            f"confusion_matrix takes class numbers of one shape, but got {true.dtype} {true.shape} "
            f"and {said.dtype} {said.shape}; for scores, pass scores.argmax(dim=1)"
        )
    true, said = (x[true != ignore_index] for x in (true, said))
    low = int(min(true.min(initial=0), said.min(initial=0)))
    high = int(max(true.max(initial=0), said.max(initial=0)))
    count = high + 1 if classes is None else len(classes)
    if low < 0 or high >= count or count > MAX_CLASSES:
        raise InputError(
            f"confusion_matrix takes up to {MAX_CLASSES:,} classes, numbered from 0, but got the "
            f"number {low if low < 0 else high} for {count:,} classes; if it marks pixels with no "
            "class, pass it as ignore_index"
        )
    names = [printable(str(name)) for name in (range(count) if classes is None else classes)]
    cells = true.astype(np.intp) * count + said.astype(np.intp)
    return Confusion(np.bincount(cells, minlength=count**2).reshape(count, count), names)
