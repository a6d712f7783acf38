"""The two loops behind fused convolution. Both take the sites a band at a time.

    map_bands:  target = col2im(filters @ im2col(source))      the output, or the input's gradient
    sum_bands:  sums += im2col(upstream) @ im2col(images).T    the weight's gradient

Each array has a window of its own, which on the output's side is just 1 x 1. Under Winograd's
algorithm the windows are tiles, each is transformed on its way in or out, and there is a product
for each point; otherwise there is one "point". A band's columns never leave the cache.
With few channels they are not even made: the product reads each run where it lies.

Images are (groups, channels, H * W * N). See `plans.TASK` for what one task does.
"""

import numpy as np

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.fused.adapter import helper
from tinygrad_cnn.kernels.fused.convolution import windows
from tinygrad_cnn.kernels.fused.convolution.windows import RUN, Sweep, fill, find_runs
from tinygrad_cnn.kernels.fused.convolution.winograd import NONE, transform
from tinygrad_cnn.kernels.fused.runtime.compiler import inlined
from tinygrad_cnn.kernels.fused.runtime.scratch import scratch
from tinygrad_cnn.kernels.fused.runtime.threads import parallel
from tinygrad_cnn.kernels.fused.simd.tiles import dot_rows, multiply
from tinygrad_cnn.kernels.fused.simd.vectors import LANES

# Room for one channel's tiles, with a row for each tap and as one row; and `transform`'s places.
Room = tuple[Array, Array, Array]


@parallel
def map_bands(
    index: int,
    tasks: Array,
    source: Array,
    reads: Sweep,
    filters: Array,
    bias: Array,
    target: Array,
    writes: Sweep,
    backward: bool,
    checksums: Array,
) -> None:
    """Fill `target`, given filters (points, groups, F, rows) and bias (points, groups, rows).

    Going `backward`, the filters are transposed and the target's windows overlap, so they are
    added to zeros. Each task leaves in `checksums` the sum of what it transformed back.
    """
    task, points = tasks[index], len(filters)
    first = task.first_channel if backward else task.first_filter
    end = task.end_channel if backward else task.end_filter
    rows = slice(first * writes.rows, end * writes.rows)
    columns, products = _matrices(points, source.shape[1] * reads.rows, rows, task.band)
    room = _room(points, task.band)
    read_runs, write_runs = scratch((task.runs,), RUN), scratch((task.runs,), RUN)
    table = scratch((2, columns.shape[1]), np.intp)
    start, cleared = task.first_site, task.first_zero
    while start < task.end_site:
        count = windows.band_length(reads, start, min(task.band, task.end_site - start))
        read = read_runs[: find_runs(reads, start, count, read_runs)[0]]
        written, reach = find_runs(writes, start, count, write_runs)
        in_place = _locate(reads, read, count, table)
        places = table if in_place else table[:, :0]
        last = start + count == task.end_site
        reach = task.end_zero if last else min(max(reach, cleared), task.end_zero)
        for group in range(task.first_group, task.end_group):
            images = target[group, first:end]
            if not in_place:
                _unfold(source[group], read, reads, room, columns, count)
            for point in range(points):
                matrix = filters[point, group].T if backward else filters[point, group]
                out = images[:, start:] if writes.pointwise else products[point]
                b = source[group] if in_place else columns[point]
                multiply(matrix[rows], b, places, bias[point, group, rows], out, count, False)
            if writes.pointwise:  # col2im would only copy, so the product went straight there.
                continue
            if backward:  # Zeros written just ahead of the sums are still in cache for them.
                fill(images, cleared, reach, 0.0)
            runs = write_runs[:written]
            checksums[index] += _fold(products, count, room, runs, writes, images, backward)
        start, cleared = start + count, reach


@parallel
def sum_bands(
    index: int,
    tasks: Array,
    upstream: Array,
    g_sweep: Sweep,
    images: Array,
    x_sweep: Sweep,
    sums: Array,
) -> None:
    """Fill sums (parts, points, groups, F, rows), each part from its own sites."""
    task, points = tasks[index], sums.shape[1]
    first, end = task.first_channel, task.end_channel
    rows = slice(first * x_sweep.rows, end * x_sweep.rows)
    filters = slice(task.first_filter, task.end_filter)
    g_columns, x_columns = _matrices(points, filters.stop - filters.start, rows, task.band)
    room = _room(points, task.band)
    g_runs, x_runs = scratch((task.runs,), RUN), scratch((task.runs,), RUN)
    table = scratch((2, x_columns.shape[1]), np.intp)
    start = task.first_site
    while start < task.end_site:
        count = windows.band_length(x_sweep, start, min(task.band, task.end_site - start))
        g_read = g_runs[: find_runs(g_sweep, start, count, g_runs)[0]]
        x_read = x_runs[: find_runs(x_sweep, start, count, x_runs)[0]]
        in_place = _locate(x_sweep, x_read, count, table)
        places = table if in_place else table[:, :0]
        for group in range(task.first_group, task.end_group):
            g, x = upstream[group, filters], images[group, first:end]
            if not in_place:
                _unfold(g, g_read, g_sweep, room, g_columns, count)
                _unfold(x, x_read, x_sweep, room, x_columns, count)
            for point in range(points):
                out = sums[task.part, point, group, filters, rows]
                a = g[:, start:] if in_place else g_columns[point]
                b = x if in_place else x_columns[point]
                dot_rows(a, b, places, out, count, start > task.first_site)
        start += count


@helper
def _has_gaps(sweep: Sweep, runs: Array, count: int) -> bool:
    """Whether a tap sees padding at any of a band's `count` sites."""
    covered = 0
    for index in range(len(runs)):
        covered += runs[index].length
    return covered < sweep.taps * count


@helper
def _locate(sweep: Sweep, runs: Array, count: int, places: Array) -> bool:
    """Fill `places`. Return whether each tap has one whole run, so that none need be gathered."""
    if not sweep.interior or len(runs) != sweep.taps or _has_gaps(sweep, runs, count):
        return False
    for channel in range(places.shape[1] // sweep.taps):
        for index in range(len(runs)):
            row = channel * sweep.taps + runs[index].tap
            places[0, row], places[1, row] = channel, runs[index].element
    return True


@inlined
def _matrices(points: int, height: int, rows: slice, band: int) -> tuple[Array, Array]:
    """Two stacks of matrices in one block. glibc would keep one such block for reuse, not two."""
    block = scratch((points, height + rows.stop - rows.start, band), np.float32)
    return block[:, :height], block[:, height:]


@inlined
def _room(points: int, band: int) -> Room:
    patch = scratch((points * (band + LANES),), np.float32)
    places = scratch((points, band // LANES), np.intp)
    return patch.reshape(points, band + LANES), patch.reshape(1, len(patch)), places


@helper
def _place_tiles(sweep: Sweep, runs: Array, patch: Array, places: Array) -> bool:
    """Fill `places`. Return whether they are in the image: they are if no run splits a vector."""
    in_image = sweep.piece == LANES
    for index in range(len(runs)):
        in_image &= runs[index].site % LANES == 0 and runs[index].length % LANES == 0
    for tap in range(sweep.taps):
        for vector in range(places.shape[1]):
            places[tap, vector] = -1 if in_image else tap * patch.shape[1] + vector * LANES
    for index in range(len(runs) if in_image else 0):
        run = runs[index]
        for k in range(run.length // LANES):
            places[run.tap, run.site // LANES + k] = run.element + k * sweep.step
    return in_image


@helper
def _unfold(
    images: Array, runs: Array, sweep: Sweep, room: Room, columns: Array, count: int
) -> None:
    """Fill columns (points, rows, band) from images (channels, H * W * N)."""
    patch, flat, places = room
    if sweep.transform != NONE and _place_tiles(sweep, runs, patch, places):
        transform(sweep.transform, images, places, columns, count, False)
        return
    target = columns[0] if sweep.transform == NONE else patch
    if count % LANES or _has_gaps(sweep, runs, count):
        fill(target, 0, count + -count % LANES, 0.0)
    if sweep.transform == NONE:
        windows.gather(images, runs, sweep, target)
        return
    for channel in range(len(images)):
        windows.gather(images[channel : channel + 1], runs, sweep, target)
        transform(sweep.transform, flat, places, columns[:, channel:], count, False)


@helper
def _fold(
    columns: Array, count: int, room: Room, runs: Array, sweep: Sweep, images: Array, add: bool
) -> float:
    """The reverse of `_unfold`. Return the sum of what was transformed."""
    (patch, flat, places), checksum = room, 0.0
    if sweep.transform == NONE:
        windows.scatter(columns[0], runs, sweep, images, add)
    elif _place_tiles(sweep, runs, patch, places):
        checksum = transform(sweep.transform, images, places, columns, count, add)
    else:
        for channel in range(len(images)):
            checksum += transform(sweep.transform, flat, places, columns[:, channel:], count, False)
            windows.scatter(patch, runs, sweep, images[channel : channel + 1], add)
    return checksum
