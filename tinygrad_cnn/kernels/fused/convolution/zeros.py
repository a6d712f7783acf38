"""The exact zeros of a weight's gradient, which Winograd's algorithms blur.

An entry is a sum of products, g times x. If no product has both its factors nonzero, the entry must
be 0 and not a rounding error, because Adam would take a full step along that error. One product
is enough to show that an entry may stay, and usually the first that is tried does.
"""

import numpy as np

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.fused.adapter import helper
from tinygrad_cnn.kernels.fused.convolution.windows import RUN, Sweep, find_runs
from tinygrad_cnn.kernels.fused.runtime.scratch import scratch
from tinygrad_cnn.kernels.fused.runtime.threads import own, parallel
from tinygrad_cnn.kernels.fused.simd.vectors import any_lane, load


@parallel
def restore_zeros(
    task: int, each: int, upstream: Array, images: Array, sweep: Sweep, room: int, grad: Array
) -> None:
    """Clear each entry of grad (F, C / groups, taps) whose terms are all 0.

    `upstream` and `images` are (groups, channels, H * W * N), and `sweep` has `room` runs at most.
    """
    (_, filters, sites), runs = upstream.shape, scratch((room,), RUN)
    found = find_runs(sweep, 0, sites, runs)[0]
    # For each tap, the first `counts[tap]` of `doubted` are the channels with no such product yet.
    doubted, counts = (
        scratch((sweep.taps, images.shape[1]), np.intp),
        scratch((sweep.taps,), np.intp),
    )
    for f in own(task, each, len(grad)):
        g, x, left = upstream[f // filters, f % filters], images[f // filters], 0
        for tap in range(sweep.taps):
            count = 0
            for channel in range(len(x)):
                doubted[tap, np.uintp(count)] = channel
                count += grad[f, channel, tap] != 0
            counts[tap], left = count, left + count
        for turn in range(found):
            index = (turn + found // 2) % found  # The middle first: an image's edge is often blank.
            tap = runs[index].tap
            count = _search(g, x, runs, index, sweep, doubted[tap], counts[tap])
            counts[tap], left = count, left - counts[tap] + count
            if not left:
                break
        for tap in range(sweep.taps):
            for k in range(counts[tap]):
                grad[f, doubted[tap, k], tap] = 0


@helper
def _search(
    g: Array, x: Array, runs: Array, index: int, sweep: Sweep, channels: Array, count: int
) -> int:
    """Of the first `count` channels, keep those that never meet g along a run. Return how many."""
    run = runs[index]
    element, site, end = run.element, run.site, run.site + run.length
    while count and site < end:
        lanes = min(sweep.piece, end - site)
        nonzero = load(g, site, lanes) != 0
        if any_lane(nonzero):
            kept = 0
            for k in range(count):
                channel = channels[np.uintp(kept)] = channels[k]
                kept += not any_lane(nonzero & (load(x, (channel, element), lanes) != 0))
            count = kept
        site, element = site + sweep.piece, element + sweep.step
    return count
