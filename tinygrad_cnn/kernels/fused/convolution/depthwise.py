"""Depthwise convolution, where each channel has one filter to itself.

Its "matrix" of weights is a single row, so a column would be built only to be used once. The same
runs are followed instead with no columns at all: under each tap, a run of output gains the tap's
weight times a run of input.
"""

import numpy as np

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.fused.adapter import helper
from tinygrad_cnn.kernels.fused.convolution.windows import RUN, Sweep, fill, find_runs
from tinygrad_cnn.kernels.fused.runtime.scratch import scratch
from tinygrad_cnn.kernels.fused.runtime.threads import parallel
from tinygrad_cnn.kernels.fused.simd.vectors import LANES, fma, load, splat, store, total

OUTPUTS, IMAGES, WEIGHTS = range(3)  # the one of the three arrays to compute from the other two


@parallel
def bands(
    index: int,
    tasks: Array,
    unknown: int,
    images: Array,
    sweep: Sweep,
    weights: Array,
    bias: Array,
    outputs: Array,
) -> None:
    """images, outputs: (channels, 1, H * W * N); weights: (parts, channels, taps)."""
    task = tasks[index]
    runs, sums = scratch((task.runs,), RUN), scratch((sweep.taps, LANES), np.float32)
    cleared = task.first_zero
    for start in range(task.first_site, task.end_site, task.band):
        count = min(task.band, task.end_site - start)
        found, reach = find_runs(sweep, start, count, runs)
        last = start + count == task.end_site
        reach = task.end_zero if last else min(max(reach, cleared), task.end_zero)
        for channel in range(task.first_group, task.end_group):
            taps = weights[task.part if unknown == WEIGHTS else 0, channel]
            if unknown == OUTPUTS:
                fill(outputs[channel], start, start + count, np.float64(bias[channel]))
            elif unknown == IMAGES:
                fill(images[channel], cleared, reach, 0.0)
            else:
                fill(sums, 0, LANES, 0.0)
            band = outputs[channel, 0, start : start + count]
            _follow(unknown, runs[:found], sweep, images[channel, 0], taps, band, sums)
            if unknown == WEIGHTS:
                for tap in range(sweep.taps):
                    before = taps[tap] if start > task.first_site else 0
                    taps[tap] = before + total(load(sums, (tap, 0)))
        cleared = reach


@helper
def _follow(
    unknown: int, runs: Array, sweep: Sweep, image: Array, taps: Array, band: Array, sums: Array
) -> None:
    """Add the product of the two known arrays to the unknown one, along each run."""
    for index in range(len(runs)):
        run = runs[index]
        element, site, end = run.element, run.site, run.site + run.length
        weight, this, other = splat(taps[run.tap]), splat(0), splat(0)
        while site < end:
            count = min(sweep.piece, end - site)
            pixels, outputs = load(image, element, count), load(band, site, count)
            if unknown == OUTPUTS:
                store(band, site, fma(weight, pixels, outputs), count)
            elif unknown == IMAGES:
                store(image, element, fma(weight, outputs, pixels), count)
            else:  # Two sums take turns, so that neither waits for its own last addition.
                this, other = other, fma(pixels, outputs, this)
            site, element = site + sweep.piece, element + sweep.step
        if unknown == WEIGHTS:
            store(sums, (run.tap, 0), load(sums, (run.tap, 0)) + (this + other))
