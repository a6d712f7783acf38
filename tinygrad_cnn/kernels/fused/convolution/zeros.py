"""The exact zeros of a weight's gradient, which Winograd's algorithms blur.

An entry is a sum of products, g times x. If no product has both its factors nonzero, the entry must
be 0 and not a rounding error, because Adam would take a full step along that error.

So each pixel of x gets a *mark*, with a bit for each channel that is nonzero there. The marks that
one tap sees wherever one filter's g is nonzero, joined by OR, say which channels they have met.
That settles 32 channels at once, and in most layers a single band settles them all.
"""

import math
from typing import Any

import numpy as np
from numba import types

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.fused.convolution.bands import lines
from tinygrad_cnn.kernels.fused.convolution.layers import Layer
from tinygrad_cnn.kernels.fused.convolution.plans import Plan, plan
from tinygrad_cnn.kernels.fused.convolution.windows import locate, room_for, unfold
from tinygrad_cnn.kernels.fused.runtime.scratch import scratch
from tinygrad_cnn.kernels.fused.runtime.threads import parallel
from tinygrad_cnn.kernels.fused.simd.emitter import Argument, Emitter, instruction
from tinygrad_cnn.kernels.fused.simd.target import FLOATS, INT, INTEGERS, LANES, Vector
from tinygrad_cnn.kernels.fused.simd.vectors import keep_rolled, load, select, splat, store, total

WIDTH = 32  # bits in a mark, which travels in the place of a float32
BITS = (np.uint32(1) << np.arange(WIDTH, dtype=np.uint32)).view(np.float32)
BAND = 256  # sites that are looked at together


def restore_zeros(grad: Array, upstream: Array, images: Array, layer: Layer) -> bool:
    """Clear each entry of grad (taps, F · C / groups) whose terms are all 0.

    Return whether all were finite. If not, the job may be left undone.
    """
    steps, finite = plan("weight_grad", layer, 1, True, BAND)[0], np.ones(1, bool)
    _clear(layer.groups * math.ceil(steps.channels / WIDTH), steps, upstream, images, grad, finite)
    return bool(finite[0])


@parallel
def _clear(task: int, steps: Plan, g: Array, x: Array, grad: Array, finite: Array) -> None:
    """Clear one word of channels. `unmet` has a bit for each entry with no nonzero term so far."""
    reads, filters, taps = steps.reads, steps.filters, len(grad)
    group, word = divmod(task, (steps.channels + WIDTH - 1) // WIDTH)
    first, bits = word * WIDTH, min(WIDTH, steps.channels - word * WIDTH)
    corner = group * filters * steps.channels + first
    unmet, marks = scratch((filters, taps), np.uint32), scratch((reads.spacing,), np.float32)
    room, zeros = room_for(reads), splat(0)
    sheet = room[-1]
    for tap in range(taps):
        for f in range(filters):
            doubted = splat(0)
            for bit in range(0, bits, LANES):
                entries = load(grad, (tap, corner + f * steps.channels + bit), bits - bit)
                doubted = _either(doubted, select(entries != 0, load(BITS, bit), 0))
                zeros += entries * 0
            unmet[f, tap] = _in_any_lane(doubted)
    if total(zeros) != 0:
        finite[0] = False
        return
    for turn in range(len(steps.bands)):
        band = steps.bands[(turn + len(steps.bands) // 2) % len(steps.bands)]  # Borders are blank.
        (rows, sites), pitch = lines(steps, band), steps.writes.pitch
        upstream = g[group * filters * steps.writes.length + band.row * pitch + band.site :]
        left = wanted = 0  # channels in doubt: for any filter, and for one that is active here
        for f in range(filters):
            doubts, active = 0, splat(0)
            for tap in range(taps):
                doubts |= unmet[f, tap]
                keep_rolled()
            for row in range(rows if doubts else 0):
                for i in range(0, sites, LANES):
                    place = f * steps.writes.length + row * pitch + i
                    active = select(load(upstream, place, sites - i) != 0, 1, active)
            left, wanted = left | doubts, wanted | doubts if _in_any_lane(active) else wanted
        if not left:
            return
        if not wanted:
            continue
        locate(reads, band, steps.flat, room)
        for bit in range(bits):
            channel = group * steps.channels + first + bit
            if bit == 0 or wanted >> bit & 1:  # The first one also clears the marks.
                unfold(x[channel * reads.length :], 1, reads, room, sheet)
                for i in range(0, reads.area - LANES, LANES):
                    mark = select(load(sheet, i) != 0, BITS[bit], 0)
                    store(marks, i, _either(mark, load(marks, i)) if bit else mark)
                    keep_rolled()
        for f in range(filters):
            for tap in range(taps):
                met = splat(0)
                for row in range(rows if unmet[f, tap] else 0):
                    start = f * steps.writes.length + row * pitch
                    for i in range(0, sites, LANES):
                        mark = load(marks, reads.starts[tap] + row * reads.pitch + i)
                        nonzero = load(upstream, start + i, sites - i) != 0
                        met = _either(met, select(nonzero, mark, 0))
                unmet[f, tap] &= ~_in_any_lane(met)
    for f in range(filters):
        for tap in range(taps):
            for bit in range(bits if unmet[f, tap] else 0):
                if unmet[f, tap] >> bit & 1:
                    grad[tap, corner + f * steps.channels + bit] = 0
                keep_rolled()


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
