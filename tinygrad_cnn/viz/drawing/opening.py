"""A convolution or pool, taken apart: im2col → product → reshape, and col2im on the way back.

The fast kernels never build the column matrix, so it is worked out here, for one sample, from the
values and the gradient that the trace recorded.
"""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels import columns, pooling
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.nn import Module
from tinygrad_cnn.viz.families import POOLS
from tinygrad_cnn.viz.recording.records import Value
from tinygrad_cnn.viz.telling.phrases import quietly
from tinygrad_cnn.viz.telling.story import Story


class Stage(NamedTuple):
    """One of the two matrices inside the layer. Each has a row for every window."""

    title: str
    meaning: str
    matrix: Array
    gradient: Array | None
    rule: str  # what turns the next stage's gradient g into this one's


def can_open(value: Value) -> bool:
    """Whether a convolution or a pool computed `value`."""
    return value.op_name in ("conv2d", *POOLS) and value.array.size > 0


def stages(value: Value, upstream: Array | None, sample: int) -> tuple[Stage, Stage]:
    """The columns and the rows of results, for the op that computed `value`."""
    sample %= len(value.array)
    matrix = columns.im2col(value.array_at(0)[sample][None], value.argument("window"))
    rows = _rows(value.array[sample])
    g = None if upstream is None else _rows(upstream[sample])
    if value.op_name == "conv2d":
        title, meaning = "product", "columns @ filters" + " + bias" * bool(value.argument("bias"))
        rule, back = "g @ filters", None if g is None else _through_filters(value, g)
    else:
        title, meaning = POOLS[value.op_name], "of each window and channel"
        rule = "g, in equal shares" if title == "mean" else "g to each winner, else 0"
        back = None if g is None else _through_windows(value, g, sample)
    first = Stage("im2col", "a row for each window", matrix, back, rule)
    return first, Stage(title, meaning, rows, g, "reshape(g)")


def _rows(image: Array) -> Array:
    """(C, OH, OW) → (OH·OW, C)."""
    return image.reshape(len(image), -1).T


@quietly
def _through_filters(value: Value, g: Array) -> Array:
    """g @ filters, where each group of filters sees its own block of the columns."""
    weight, groups = value.array_at(1), value.argument("groups")
    filters = np.split(weight.reshape(len(weight), -1), groups)
    return np.hstack([a @ b for a, b in zip(np.split(g, groups, axis=1), filters, strict=True)])


def _through_windows(value: Value, g: Array, sample: int) -> Array:
    window = value.argument("window")
    elements = np.arange(window.kernel[0] * window.kernel[1])
    if value.extra is not None:
        shares = np.where(_rows(value.extra[sample])[..., None] == elements, g[..., None], 0)
    else:
        size = value.argument("x").array.shape[2:]
        counts = pooling.divisors(size, window, *value.args[2:]).reshape(-1, 1)
        shares = np.repeat((g / counts)[..., None], len(elements), axis=2)
    return shares.reshape(len(g), -1)


def chosen(story: Story, wanted: Any) -> tuple[set[Module], set[Value]]:
    """For `draw(open=wanted)`: the Modules that must show their ops, and the ops to take apart."""
    modules: set[Module] = set()
    taken_apart: set[Value] = set()
    steps: dict[Module | str, list[tuple[Value, Any]]] = defaultdict(list)  # by layer and by name
    for value in story.values:
        for call in value.calls:
            steps[call.module].append((value, call))
            steps[call.path].append((value, call))
    sizes = Counter(call for v in story.values if not v.only_hands_on for call in v.calls)
    for subject in wanted if isinstance(wanted, list | tuple | set) else [wanted]:
        inside = steps.get(subject) if isinstance(subject, Module | str) else None
        for value, layer in inside or [(_result(story, subject), None)]:
            around = value.calls[: value.calls.index(layer) + 1] if layer else value.calls
            if can_open(value) and not (layer and layer.has_calls):
                taken_apart.add(value)
                if around and sizes[around[-1]] == 1:
                    around = around[:-1]  # a layer that is just this op keeps its card and name
            elif value.only_hands_on:  # which is no reason to open its own layer
                around = around[:-1]
            modules.update(outer.module for outer in around)
    return modules, taken_apart


def _result(story: Story, subject: Any) -> Value:
    """The convolution or pool that a tensor came from."""
    result = story.find(subject)
    if not (result and result.origin in story.values and can_open(result.origin)):
        raise InputError(
            f"cannot open {subject!r:.60}: expected a layer of this trace, its name, "
            "or the result of a convolution or pool"
        )
    return result.origin
