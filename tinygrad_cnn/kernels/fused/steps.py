"""An optimizer's formula, compiled into one pass where NumPy takes a pass for each term."""

import functools
import hashlib
from collections import namedtuple
from collections.abc import Callable, Sequence
from typing import Any

from numba import types

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.fused.runtime.layout import readable
from tinygrad_cnn.kernels.fused.runtime.threads import cut, parallel
from tinygrad_cnn.kernels.fused.simd import lanes
from tinygrad_cnn.kernels.fused.simd.vectors import LANES, Argument, Emitter, Vector, instruction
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
    on_vectors, code = lanes.vectorised(formula), formula.__code__
    named: Any = namedtuple("named", names)  # type: ignore[misc]

    def loop(task: int, each: int, gradient: Array, written: Any, numbers: Any) -> None:
        end, settings = min((task + 1) * each, len(gradient)), named(*numbers)
        for i in range(task * each, end, LANES):
            inputs = _load_all((written[0], gradient) + written[1:], i, end - i)
            _store_all(written, i, on_vectors(*(inputs + (settings,))), end - i)

    # The disk cache goes by this name, so an edited formula must get another.
    digest = hashlib.sha256(repr((code.co_code, code.co_consts, code.co_names, names)).encode())
    loop.__name__ = loop.__qualname__ = f"{formula.__name__}_{digest.hexdigest()[:16]}"
    return parallel(loop)


def _vectors(arrays: Any, *_: Any) -> Any:
    return types.Tuple([kind if kind == types.none else Vector for kind in arrays])


def _members(emit: Emitter, given: Argument) -> list[Argument]:
    values = [emit.builder.extract_value(given.value, i) for i in range(len(given.type))]
    return list(map(Argument, given.type, values))


@instruction(_vectors)
def _load_all(emit: Emitter, arrays: Argument, index: Argument, count: Argument) -> Any:
    """`load` from each of a tuple of arrays. None stays None."""
    vectors = [
        a.value if a.type == types.none else emit.load_first(a, [index.value], count.value)
        for a in _members(emit, arrays)
    ]
    return emit.context.make_tuple(emit.builder, _vectors(arrays.type), vectors)


@instruction(types.none)
def _store_all(
    emit: Emitter, arrays: Argument, index: Argument, vectors: Argument, count: Argument
) -> None:
    """`store` into each of a tuple of arrays that is not None."""
    for array, vector in zip(_members(emit, arrays), _members(emit, vectors), strict=True):
        if array.type != types.none:
            emit.store_first(array, [index.value], emit.vector(vector), count.value)
