"""Each formula of `kernels/activations.py`, compiled into one pass along memory."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_cnn.kernels import activations
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.fused.runtime import buffers
from tinygrad_cnn.kernels.fused.runtime.layout import along_memory, memory_order, readable
from tinygrad_cnn.kernels.fused.runtime.threads import parallel
from tinygrad_cnn.kernels.fused.simd import lanes
from tinygrad_cnn.kernels.fused.simd.vectors import LANES, load_all, store


@functools.cache
def __getattr__(name: str) -> Callable[..., Array]:
    """The fused form of the definition called `name`."""
    formula = lanes.vectorised(getattr(activations, name).__wrapped__)

    def loop(task: int, tasks: Array, length: int, arrays: Any, out: Array, settings: Any) -> None:
        _, top, bottom, left, right = tasks[task]
        for plane in range(top, bottom):
            end = plane * length + right
            for i in range(plane * length + left, end, LANES):
                store(out, i, formula(*(load_all(arrays, i, end - i) + settings)), end - i)

    loop.__qualname__ = name  # names its machine code
    run, count = parallel(loop), 2 if name.endswith("_grad") else 1

    def fused(*args: Any) -> Any:
        arrays, settings = args[:count], tuple(map(float, args[count:]))
        if arrays[0].shape != arrays[-1].shape:
            return NotImplemented
        (order, back), spare = memory_order(arrays[-1]), buffers.is_spare(args[0])
        values = [readable(array.transpose(order)) for array in arrays]
        out = values[0] if spare else buffers.empty(values[0].shape)
        run(*along_memory(out), tuple(map(np.ndarray.ravel, values)), out.ravel(), settings)
        return out.transpose(back)

    return fused
