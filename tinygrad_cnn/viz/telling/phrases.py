"""Numbers, arrays and rules, in the few words that every text and picture uses for them."""

import math
from typing import Any

import numpy as np

from tinygrad_cnn.engine import Node
from tinygrad_cnn.engine.formulas.rules import Names, gradient_formulas
from tinygrad_cnn.engine.formulas.symbols import numeral
from tinygrad_cnn.engine.formulas.text import legible
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.ops import pointwise, products

NOT_COMPUTED = "not computed"
MAX_TERMS = 6  # of a sum that is written out
MAX_LISTED = 4  # numbers of a vector that a text spells out
HAND_SIZE, HAND_ROWS, HAND_COLUMNS = 75, 16, 10  # the most that is written out as a table

quietly = np.errstate(all="ignore")  # a decorator: NaN and inf are ordinary subjects here


@quietly
def norm(array: Array) -> float:
    """The gradient's size: the root of its sum of squares."""
    return float(np.sqrt(np.square(array, dtype=np.float64).sum()))


def span(array: Array) -> str:
    """from −1.05 to 2.76."""
    if not array.size:
        return "empty"
    if np.isnan(array).any():
        return f"{np.isnan(array).sum():,} of {array.size:,} are NaN"
    least, most = numeral(array.min().item(), 3), numeral(array.max().item(), 3)
    return f"all {least}" if least == most else f"from {least} to {most}"


def listed(array: Array) -> str:
    """A number or a short vector in full, such as [0.5, −1]; "" for anything larger."""
    if array.size == 1:
        return numeral(array.item())
    short = array.ndim == 1 and array.size <= MAX_LISTED
    return f"[{', '.join(map(numeral, array.tolist()))}]" if short else ""


def is_hand_sized(array: Array) -> bool:
    """Whether a tensor is small enough to show as numbers: up to three 5×5 images, say."""
    columns = array.shape[-1] if array.ndim else 1
    return 0 < array.size <= min(HAND_SIZE, HAND_ROWS * columns) and columns <= HAND_COLUMNS


def tabulated(array: Array) -> list[str]:
    """The lines of a table of a hand-sized tensor, unless `listed` has given its numbers."""
    if listed(array) or not is_hand_sized(array):
        return []
    array = np.atleast_2d(array)
    width = max(len(numeral(number)) for number in array.ravel().tolist())
    planes, lines = list(np.ndindex(array.shape[:-2])), []
    for plane in planes:
        heading = f"{list(plane)}  " if len(planes) > 1 else ""
        for row in array[plane].tolist():
            lines.append(heading + "  ".join(numeral(number).rjust(width) for number in row))
            heading = " " * len(heading)
    return lines


def factor(number: float) -> str:
    """A number that follows × or +, in brackets if it is negative."""
    return f"({numeral(number)})" if number < 0 else numeral(number)


def times(shape: tuple[int, ...]) -> str:
    """6×28×28."""
    return "×".join(map(str, shape))


def indexed(name: str, index: tuple[Any, ...]) -> str:
    """w[0, 2]."""
    return f"{name}[{', '.join(map(str, index))}]" if index else name


def written_sum(terms: list[float]) -> str:
    """16 + 48 − 3."""
    shown = terms if len(terms) <= MAX_TERMS else terms[:2]
    text = " + ".join(map(numeral, shown)).replace("+ −", "− ")
    return text if shown is terms else f"{text} + … ({len(terms):,} terms)"


def size_change(before: Array, after: Array) -> str:
    """‖g‖ 0.5 → 0.125 (×0.25)."""
    old, new = norm(before), norm(after)
    ratio = f" (×{numeral(new / old, 2)})" if 0 < old < np.inf and np.isfinite(new) else ""
    return f"‖g‖ {numeral(old, 3)} → {numeral(new, 3)}{ratio}"


def record_text(record: Any) -> str:
    """The usual `repr` of a named tuple, in a form that `print` can write."""
    fields = ", ".join(f"{name}={value!r}" for name, value in record._asdict().items())
    return legible(f"{type(record).__name__}({fields})")


def rules(node: Node, names: Names | None = None, out: str = "out") -> dict[int, str]:
    """What `node` sends to each input. With no `names` it uses its op's own, such as weight."""
    op, shapes = node.op, node.shapes
    assert op is not None
    formulas = gradient_formulas(node, names or [*map(op.parameter, range(len(shapes)))], out)
    # An input that was broadcast gets a sum, which the engine takes and no rule mentions.
    if op is products.matmul or op.__module__ == pointwise.__name__:
        axes = slice(-2) if op is products.matmul else slice(None)
        for position, formula in formulas.items():
            if math.prod((shapes[position] or ())[axes]) != math.prod(node.shape[axes]):
                formulas[position] = "Σ g" if formula == "g" else f"Σ ({formula})"
    return formulas
