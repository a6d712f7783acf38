"""How a normalization's groups lie in memory.

x is seen as (blocks, rows, length), and each row has one weight. A block has `period` groups, which
take turns along its rows. With the batch innermost in memory:

    kind          a block                      its groups
    batch norm    a channel                    one
    group norm    a few channels, a row each   one for each sample
    layer norm    all features, a row each     one for each column
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.fused.runtime.layout import readable
from tinygrad_cnn.kernels.fused.runtime.threads import MOST_TASKS, TASK_ELEMENTS, cuts, record
from tinygrad_cnn.kernels.fused.simd.target import LANES
from tinygrad_cnn.kernels.normalization import Grouping

TABLE, LONG_ROW = 128, 256  # floats

# A task is a range of blocks and of columns. Its tables repeat the `period` groups up to `width`.
TASK = record("first", "end", "low", "high", "period", "width", "rows", "block_step", "row_step")


class Blocks(NamedTuple):
    """How x is brought to (blocks, rows, length)."""

    tasks: Array
    groups: Array  # (blocks, period): where each is among the statistics
    weights: Array  # (blocks, rows): where each row's weight is
    parts: int  # of the weights' gradients: one for each task, unless no two share a weight
    order: Shape  # of the view's axes in memory, and ...
    back: Shape  # ... the order that undoes it


def arranged(x: Array, grouping: Grouping) -> tuple[Blocks, Array]:
    """The blocks of x, and x with its axes in their order."""
    x = x.reshape(grouping.view)
    blocks = _blocks(grouping, x.strides)
    return blocks, readable(x.transpose(blocks.order))


@lru_cache(maxsize=256)
def _blocks(grouping: Grouping, strides: Shape) -> Blocks:
    """Sort the axes by what varies along them. That copies nothing if the batch is innermost."""
    view, statistics, affine = grouping
    in_memory = sorted(range(len(view)), key=lambda axis: -abs(strides[axis]))
    blocks, rows, plain, turns = (
        [i for i in in_memory if view[i] > 1 and (statistics[i] > 1, affine[i] > 1) == kind]
        for kind in [(True, True), (False, True), (False, False), (True, False)]
    )
    order = blocks + rows + plain + turns
    if strides[0] == max(strides) and math.prod([view[i] for i in plain if i]) >= LONG_ROW:
        order = [0, *(i for i in order if i)]  # Long rows can stay in C order too.
        if turns == [0]:
            blocks, turns = [0, *blocks], []
        elif 0 in plain:
            rows, plain = [0, *rows], [i for i in plain if i]
    order += [i for i in range(len(view)) if i not in order]

    def size(axes: list[int]) -> int:
        return math.prod([view[i] for i in axes])

    def places(shape: Shape, inner: list[int]) -> Array:
        numbers = np.arange(math.prod(shape)).reshape(shape)
        kept = [n if i in blocks + inner else 1 for i, n in enumerate(view)]
        axes = blocks + inner + [i for i in order if i not in blocks + inner]
        return np.broadcast_to(numbers, kept).transpose(axes).reshape(size(blocks), -1).copy()

    length, period = size(plain + turns), size(turns)
    if plain:
        unit = period if period >= TABLE // 2 else math.lcm(period, LANES)
        columns = [(0, length, period, unit * max(1, min(TABLE, length // 4) // unit))]
    else:  # Each column is a group, so the columns can be shared out.
        count = math.ceil(length / max(LONG_ROW, TASK_ELEMENTS // size(rows)))
        columns = [(low, high, high - low, high - low) for low, high in cuts(length, count, LANES)]
    rows_first = rows[:1] == order[:1]
    steps = (length, size(blocks) * length) if rows_first else (size(rows) * length, length)
    spans = cuts(size(blocks), min(MOST_TASKS, math.prod(view) // TASK_ELEMENTS) // len(columns))
    tasks = np.array([(*a, *b, size(rows), *steps) for a in spans for b in columns], TASK)
    back, weights = tuple(np.argsort(order).tolist()), places(affine, rows)
    apart = len(columns) == 1 and all(affine[i] > 1 for i in blocks)
    parts = 1 if apart else len(tasks)
    return Blocks(tasks, places(statistics, turns), weights, parts, tuple(order), back)
