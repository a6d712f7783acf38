"""Each formula of `kernels/steps.py`, compiled into one pass where NumPy takes a pass a term."""

import functools
from collections.abc import Callable
from typing import Any

from numba import types

from tinygrad_cnn.kernels import steps
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.fused.runtime.layout import readable
from tinygrad_cnn.kernels.fused.runtime.threads import cut, parallel
from tinygrad_cnn.kernels.fused.simd import lanes
from tinygrad_cnn.kernels.fused.simd.vectors import LANES, Argument, Emitter, Vector, instruction


@functools.cache
def __getattr__(name: str) -> Callable[..., Any]:
    """The fused form of the definition called `name`."""
    definition = getattr(steps, name).__wrapped__
    formula = lanes.vectorised(definition)
    arrays = sum(kind in (Array, Array | None) for kind in definition.__annotations__.values())

    def loop(task: int, each: int, gradient: Array, written: Any, settings: Any) -> None:
        end = min((task + 1) * each, len(gradient))
        for i in range(task * each, end, LANES):
            inputs = _load_all((written[0], gradient) + written[1:], i, end - i)
            _store_all(written, i, formula(*(inputs + settings)), end - i)

    loop.__qualname__ = name  # names its machine code
    run = parallel(loop)

    def fused(*args: Any) -> Any:
        gradient, written = args[1], (args[0], *args[2:arrays])
        if not all(a is None or (a.flags.carray and a.shape == gradient.shape) for a in written):
            return NotImplemented
        flat = tuple([None if array is None else array.ravel() for array in written])
        run(*cut(gradient.size), readable(gradient).ravel(), flat, tuple(map(float, args[arrays:])))
        return written

    return fused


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
