"""An optimizer's formula, compiled into one pass where NumPy takes a pass for each term."""

import functools
from collections import namedtuple
from collections.abc import Callable, Sequence
from typing import Any

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.fused.runtime.layout import readable
from tinygrad_cnn.kernels.fused.runtime.threads import cut, parallel
from tinygrad_cnn.kernels.fused.simd import lanes
from tinygrad_cnn.kernels.fused.simd.vectors import LANES, load_all, store_all
from tinygrad_cnn.kernels.steps import Formula, Settings


def apply_update(
    weights: Array,
    gradient: Array,
    state: Sequence[Array | None],
    formula: Formula,
    settings: Settings,
) -> Any:
    """The fused form, for weights and state that lie in C order."""
    written = (weights, *state)
    if not all(a is None or (a.flags.carray and a.shape == gradient.shape) for a in written):
        return NotImplemented
    run = _compiled(formula, tuple(vars(settings)))
    flat = tuple([None if array is None else array.ravel() for array in written])
    numbers = tuple(map(float, vars(settings).values()))
    run(*cut(gradient.size), readable(gradient).ravel(), flat, numbers)
    return written


@functools.cache
def _compiled(formula: Formula, names: tuple[str, ...]) -> Callable[..., None]:
    """A parallel loop around `formula`, for settings with these names."""
    on_vectors = lanes.vectorised(formula)
    named: Any = namedtuple("named", names)  # type: ignore[misc]

    def loop(task: int, each: int, gradient: Array, written: Any, numbers: Any) -> None:
        end, settings = min((task + 1) * each, len(gradient)), named(*numbers)
        for i in range(task * each, end, LANES):
            inputs = load_all((written[0], gradient) + written[1:], i, end - i)
            store_all(written, i, on_vectors(*(inputs + (settings,))), end - i)

    loop.__name__ = loop.__qualname__ = lanes.name_of(formula, names)
    return parallel(loop)
