"""The exact zeros of a weight's gradient, which Winograd's algorithms blur.

An entry is a sum of products, g times x. If no product has both its factors nonzero, the entry must
be 0 and not a rounding error, because Adam would take a full step along that error.

So each pixel of x gets a *mark*, with a bit for each channel that is nonzero there. The marks that
one tap sees wherever one filter's g is nonzero, joined by OR, say which channels they have met.
That settles 32 channels at once, and in most layers a single row of the image settles them all.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.fused.convolution.windows import RUN, Sweep, find_runs
from tinygrad_cnn.kernels.fused.runtime import buffers
from tinygrad_cnn.kernels.fused.runtime.scratch import scratch
from tinygrad_cnn.kernels.fused.runtime.threads import cut, own, parallel
from tinygrad_cnn.kernels.fused.simd.emitter import Argument, Emitter, instruction
from tinygrad_cnn.kernels.fused.simd.target import FLOATS, INT, LANES, Vector
from tinygrad_cnn.kernels.fused.simd.vectors import load, prefetch, select, splat, store

WIDTH = 32  # bits in a mark, which travels in the place of a float32
BITS = (np.uint32(1) << np.arange(WIDTH, dtype=np.uint32)).view(np.float32)
INTEGERS = ir.VectorType(INT, LANES)
BLOCK = 4096  # pixels that are marked together


def restore_zeros(grad: Array, upstream: Array, images: Array, sweep: Sweep) -> None:
    """Clear each entry of grad (F, C / groups, taps) whose terms are all 0.

    `upstream` and `images` are (groups, channels, H * W * N).
    """
    (groups, channels, pixels), sites = images.shape, upstream.shape[2]
    marks = buffers.empty((groups, math.ceil(channels / WIDTH), pixels))
    _mark(math.ceil(pixels / BLOCK), images, marks)
    room = sweep.most_runs(sites)
    _clear(*cut(len(grad), sites), upstream, marks, sweep, room, grad)


@parallel
def _mark(task: int, images: Array, marks: Array) -> None:
    """Fill one block of marks (groups, words, pixels)."""
    end = min((task + 1) * BLOCK, images.shape[2])
    for group in range(len(images)):
        for channel in range(images.shape[1]):
            word, bit = divmod(channel, WIDTH)
            for i in range(task * BLOCK, end, LANES):
                prefetch(images, (group, channel + 1, i))
                mark = select(load(images, (group, channel, i), end - i) != 0, BITS[bit], 0)
                if bit:
                    mark = _either(mark, load(marks, (group, word, i), end - i))
                store(marks, (group, word, i), mark, end - i)


@parallel
def _clear(
    task: int, each: int, g: Array, marks: Array, sweep: Sweep, room: int, grad: Array
) -> None:
    """Clear some filters. `unmet` has a bit for each nonzero entry with no nonzero term so far."""
    runs, unmet = scratch((room,), RUN), scratch((sweep.taps,), np.uint32)
    found = find_runs(sweep, 0, g.shape[2], runs)[0]
    for f in own(task, each, len(grad)):
        group, row = divmod(f, g.shape[1])
        for word in range(marks.shape[1]):
            for tap in range(sweep.taps):
                doubted = 0
                for bit in range(min(WIDTH, grad.shape[1] - word * WIDTH)):
                    doubted |= (grad[f, np.uintp(word * WIDTH + bit), tap] != 0) << bit
                unmet[tap] = doubted
            for index in range(found):
                run = runs[index]
                if unmet[run.tap]:
                    element, end, met = run.element, run.site + run.length, splat(0)
                    for site in range(run.site, end, sweep.piece):
                        count = min(sweep.piece, end - site)
                        mark = load(marks, (group, word, element), count)
                        met = _either(met, select(load(g, (group, row, site), count) != 0, mark, 0))
                        element += sweep.step
                    unmet[run.tap] &= ~_in_any_lane(met)
            for tap in range(sweep.taps):
                for bit in range(WIDTH if unmet[tap] else 0):
                    if unmet[tap] >> bit & 1:
                        grad[f, word * WIDTH + bit, tap] = 0


@instruction(Vector)
def _either(emit: Emitter, a: Argument, b: Argument) -> Any:
    """a | b, bit by bit."""
    cast = emit.builder.bitcast
    return cast(emit.builder.or_(cast(a.value, INTEGERS), cast(b.value, INTEGERS)), FLOATS)


@instruction(types.uint32)
def _in_any_lane(emit: Emitter, marks: Argument) -> Any:
    """The bits that are set in any lane."""
    name = f"llvm.vector.reduce.or.v{LANES}i32"
    return emit.call(name, INT, emit.builder.bitcast(marks.value, INTEGERS))
