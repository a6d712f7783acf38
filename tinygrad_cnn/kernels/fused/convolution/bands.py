"""The two loops behind fused convolution. Both take the sites a band at a time.

    map_bands:  target = col2im(filters @ im2col(source))      the output, or the input's gradient
    sum_bands:  sums += im2col(upstream) @ im2col(images).T    the weight's gradient

Each array has a window of its own, which on the output's side is just 1 x 1. Under Winograd's
algorithm the windows are tiles, each is transformed on its way in or out, and there is a product
for each *point*. A band's columns never leave the cache. All arrays are flat.
"""

import numpy as np

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.fused.convolution.plans import Plan
from tinygrad_cnn.kernels.fused.convolution.windows import fold, locate, room_for, unfold
from tinygrad_cnn.kernels.fused.convolution.winograd import NONE
from tinygrad_cnn.kernels.fused.runtime.compiler import inlined
from tinygrad_cnn.kernels.fused.runtime.scratch import scratch
from tinygrad_cnn.kernels.fused.runtime.threads import Record, parallel
from tinygrad_cnn.kernels.fused.simd.tiles import dot_rows, multiply


@parallel
def map_bands(
    index: int, plan: Plan, source: Array, weights: Array, bias: Array, target: Array, flag: Array
) -> None:
    """Fill `target`. Set `flag` if a transformed result is not finite.

    `bias` has a row for the first point, which enters each output once, and one of zeros.
    """
    task, reads, writes = plan.tasks[index], plan.reads, plan.writes
    columns, products = _operands(plan)
    read, written = room_for(reads), room_for(writes)
    filters = task.end_filter - task.first_filter
    for number in range(task.first_band, task.end_band):
        band = plan.bands[number]
        rows, sites = lines(plan, band)
        locate(reads, band, plan.flat, read)
        locate(writes, band, plan.flat, written)
        for group in range(task.first_group, task.end_group):
            top = group * plan.filters + task.first_filter
            images = target[top * writes.length :]
            out = images[band.row * writes.pitch + band.site :] if writes.in_place else products
            corner = group * plan.steps[0] + task.first_filter * plan.steps[1]
            for first in range(0, plan.channels, plan.chunk):
                count = min(plan.chunk, plan.channels - first)
                some = source[(group * plan.channels + first) * reads.length :]
                unfold(some, count, reads, read, columns)
                a = weights[corner + first * plan.steps[2] :], plan.steps[1]
                for point in range(len(writes.starts)):
                    terms, added = _terms(plan, point, count), bias[min(point + first, 1), top:]
                    for row in range(rows):
                        b = columns[row * reads.pitch :]
                        c = out[writes.starts[point] + row * writes.pitch :], writes.spacing
                        multiply(a, b, terms, added, c, (filters, sites), first > 0)
            if not writes.in_place and fold(products, filters, writes, written, images) * 0 != 0:
                flag[0] = True


@parallel
def sum_bands(index: int, plan: Plan, upstream: Array, images: Array, sums: Array) -> None:
    """Fill sums (parts * points, weights), each part from its own bands."""
    task, reads, writes = plan.tasks[index], plan.reads, plan.writes
    columns, products = _operands(plan)
    read, written = room_for(reads), room_for(writes)
    for number in range(task.first_band, task.end_band):
        band, points = plan.bands[number], len(writes.starts)
        rows, sites = lines(plan, band)
        along, add = (rows, sites, writes.pitch, reads.pitch), number > task.first_band
        locate(reads, band, plan.flat, read)
        locate(writes, band, plan.flat, written)
        for group in range(task.first_group, task.end_group):
            g = upstream[group * plan.filters * writes.length :]
            if not writes.in_place:
                unfold(g, plan.filters, writes, written, products)
            g = g[band.row * writes.pitch + band.site :] if writes.in_place else products
            for first in range(task.first_channel, task.end_channel, plan.chunk):
                count = min(plan.chunk, task.end_channel - first)
                some = images[(group * plan.channels + first) * reads.length :]
                if reads.in_place:
                    columns = some[band.site :]
                else:
                    unfold(some, count, reads, read, columns)
                corner = group * plan.steps[0] + first * plan.steps[2]
                for point in range(points):
                    a = g[writes.starts[point] :], writes.spacing
                    out = sums[task.part * points + point, corner:], plan.steps[1]
                    dot_rows(a, columns, _terms(plan, point, count), out, plan.filters, along, add)


@inlined
def _terms(plan: Plan, point: int, channels: int) -> Array:
    first, end = plan.edges[point], plan.edges[point + 1]
    if channels < plan.chunk:
        end = first + (end - first) // plan.chunk * channels
    return plan.terms[first:end]


@inlined
def lines(plan: Plan, band: Record) -> tuple[int, int]:
    """A band's rows and the sites in each, as the product sees them."""
    joined = plan.flat or plan.reads.transform != NONE
    return (1, band.rows * band.sites) if joined else (band.rows, band.sites)


@inlined
def _operands(plan: Plan) -> tuple[Array, Array]:
    """Two operands in one block. glibc would keep one such block for reuse, not two."""
    block = scratch((plan.reads.extent + plan.writes.extent,), np.float32)
    return block[: plan.reads.extent], block[plan.reads.extent :]
