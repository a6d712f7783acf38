"""im2col and col2im for one band: from images to a product's operand, and back.

The rows to copy are the same in every channel, so they are found once, and all the arithmetic of
stride, padding and dilation ends there. `sweeps` explains the words.
"""

from typing import Any

import numpy as np
from numba import types

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.fused.adapter import helper, type_of
from tinygrad_cnn.kernels.fused.convolution.sweeps import BAND, Bands, Sweep
from tinygrad_cnn.kernels.fused.convolution.winograd import NONE, Steps, transform
from tinygrad_cnn.kernels.fused.runtime.compiler import FLAT, INDEX, PLACES, inlined, shared
from tinygrad_cnn.kernels.fused.runtime.scratch import scratch
from tinygrad_cnn.kernels.fused.runtime.threads import Record, record
from tinygrad_cnn.kernels.fused.simd.target import LANES
from tinygrad_cnn.kernels.fused.simd.vectors import (
    keep_rolled,
    load,
    permute,
    prefetch,
    select,
    store,
)

# A row of a sheet. From `begin` to `end` it is the channel from `element` on; the rest is padding.
RUN = record("start", "begin", "end", "stop", "element")

# A band's runs; `transform`'s places; how many of each there are, and of sites; and one sheet.
Room = tuple[Array, Array, Array, Array]
ROOM = types.Tuple([type_of(np.empty(0, RUN)), PLACES, INDEX[::1], FLAT])
_ONE = Steps(1, [0])
SWEEP = type_of(Sweep.of((1,) * 4, _ONE, _ONE, Bands.of([1, 1], 1, 1, 1, False), NONE, 1, 1))


@inlined
def room_for(sweep: Sweep) -> Room:
    """Working memory for any band."""
    runs, sheet = scratch((sweep.most_runs,), RUN), scratch((sweep.area,), np.float32)
    vectors = sweep.most_vectors if sweep.transform != NONE else 0
    return runs, scratch((vectors, len(sweep.taps) + 1), np.intp), scratch((3,), np.intp), sheet


@helper
def _place_in_image(sweep: Sweep, band: Record, places: Array) -> int:
    """A large batch fills vectors from single pixels. A pixel's last two vectors may overlap."""
    (height, width), batch, vector = sweep.size, sweep.batch, 0
    samples = min(batch, band.sites)
    for row in range(band.rows):
        for pixel in range(0, band.sites, samples):
            col, first = (band.site + pixel) // batch, (band.site + pixel) % batch
            for sample in range(0, samples, LANES):
                sample = min(sample, samples - LANES)
                places[vector, 0] = row * band.sites + pixel + sample
                for tap in range(len(sweep.taps)):
                    y = (band.row + row) * sweep.stride[0] + sweep.taps[tap, 0]
                    x = col * sweep.stride[1] + sweep.taps[tap, 1]
                    inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
                    element = (y * width + x) * batch + first + sample
                    places[vector, tap + 1] = element if inside else -1
                    keep_rolled()
                vector += 1
    return vector


@helper
def _find_runs(sweep: Sweep, band: Record, runs: Array) -> int:
    """Fill `runs`, in the sheet's order, and return how many there are."""
    (height, width), (down, across), batch = sweep.size, sweep.stride, sweep.batch
    col, sample, found = band.site // batch, band.site % batch, 0
    for index in range(len(sweep.planes)):
        plane = sweep.planes[index]
        # Positions from `before` to `within` of a row fall inside the image.
        x, sites = col * across + plane.x, band.sites + plane.more_sites
        before, within = max(0, -(x // across)), -((x - width) // across)
        begin = min(before * batch, sites)
        end = max(begin, min(within * batch - sample, sites))
        for row in range(band.rows + plane.more_rows):
            y, run = (band.row + row) * down + plane.y, runs[found]
            run.start = plane.start + row * sweep.line
            run.begin, run.stop = run.start + begin, run.start + sites
            run.end = run.start + end if 0 <= y < height else run.begin
            run.element = (y * width + x + before * across) * batch + sample
            found += 1
            keep_rolled()
    return found


@shared(SWEEP, type_of(np.empty(0, BAND)).dtype, types.boolean, ROOM)
def locate(sweep: Sweep, band: Record, flat: bool, room: Room) -> None:
    """Note in `room` where the band's windows lie."""
    runs, places, counts, _ = room
    counts[2] = band.rows * band.sites
    if sweep.transform != NONE and sweep.batch >= LANES:
        counts[0], counts[1] = 0, _place_in_image(sweep, band, places)
        return
    counts[0], vector = _find_runs(sweep, band, runs), 0
    rows, sites = (1, counts[2]) if flat else (band.rows, band.sites)
    for row in range(rows if sweep.transform != NONE else 0):
        for site in range(0, sites, LANES):
            places[vector, 0] = row * sites + site
            for tap in range(len(sweep.taps)):
                places[vector, tap + 1] = sweep.taps[tap, 2] + row * sweep.line + site
                keep_rolled()
            vector += 1
    counts[1] = vector


@inlined
def _zero(sheet: Array, start: int, stop: int) -> None:
    while start < stop:
        store(sheet, start, 0.0)
        keep_rolled()
        start += LANES


@helper
def _gather(
    images: Array, channel: int, sweep: Sweep, runs: Array, found: int, sheet: Array
) -> None:
    """Fill one channel's sheet. It stores whole vectors: each mends the overrun of the last."""
    order, piece, step = load(sweep.orders, 0, len(sweep.orders)), sweep.piece, sweep.step
    for index in range(found):
        run = runs[index]
        site, end, element = run.begin, run.end, channel * sweep.length + run.element
        _zero(sheet, run.start, site)
        while site < end and len(sweep.orders):
            prefetch(images, element + sweep.length)
            store(sheet, site, permute(load(images, element, len(images) - element), order))
            site, element = site + piece, element + step
        while site < end:
            i, count = 0, min(piece, end - site)
            while i < count:
                prefetch(images, element + i + sweep.length)
                store(sheet, site + i, load(images, element + i, len(images) - element - i))
                i += LANES
            site, element = site + piece, element + step
        _zero(sheet, end, run.stop)


@helper
def _scatter(
    sheet: Array, runs: Array, found: int, sweep: Sweep, images: Array, channel: int
) -> None:
    """Write one channel's sheet to its pixels."""
    order, piece, step = load(sweep.orders, LANES, len(sweep.orders)), sweep.piece, sweep.step
    for index in range(found):
        run = runs[index]
        site, end, element = run.begin, run.end, channel * sweep.length + run.element
        # From `stop` on, the pixels may belong to another task.
        stop = element + (end - site - sweep.batch) * sweep.stride[1] + sweep.batch
        while site < end and len(sweep.orders):
            prefetch(images, element + sweep.length)
            between = load(images, element, stop - element)
            pixels = select(order < 0, between, permute(load(sheet, site), order))
            store(images, element, pixels, stop - element)
            site, element = site + piece, element + step
        while site < end:
            i, count = 0, min(piece, end - site)
            while i < count:
                i = max(0, min(i, count - LANES))  # An overlap is quicker than a part of a vector.
                prefetch(images, element + i + sweep.length)
                store(images, element + i, load(sheet, site + i), count)
                i += LANES
            site, element = site + piece, element + step


@shared(FLAT, INDEX, SWEEP, ROOM, FLAT)
def unfold(images: Array, channels: int, sweep: Sweep, room: Room, columns: Array) -> None:
    """im2col: fill the operand `columns` from the first `channels` of `images`."""
    runs, places, (found, vectors, sites), sheet = room
    steps = sweep.length, sweep.spacing, sweep.starts[min(1, len(sweep.starts) - 1)]
    if not found:
        transform(sweep.transform, images, places, columns, steps, channels, vectors, sites)
    for channel in range(channels if found else 0):
        out = columns[channel * sweep.spacing :]
        _gather(images, channel, sweep, runs, found, out if sweep.transform == NONE else sheet)
        if sweep.transform != NONE:
            transform(sweep.transform, sheet, places, out, steps, 1, vectors, sites)


@helper
def fold(columns: Array, channels: int, sweep: Sweep, room: Room, images: Array) -> Any:
    """The reverse, for windows that do not overlap. Return the sum of what was transformed."""
    runs, places, (found, vectors, sites), sheet = room
    steps = sweep.length, sweep.spacing, sweep.starts[min(1, len(sweep.starts) - 1)]
    if not found:
        return transform(sweep.transform, images, places, columns, steps, channels, vectors, sites)
    checksum = np.float32(0)
    for channel in range(channels):
        part = columns[channel * sweep.spacing :]
        if sweep.transform != NONE:
            checksum += transform(sweep.transform, sheet, places, part, steps, 1, vectors, sites)
        _scatter(part if sweep.transform == NONE else sheet, runs, found, sweep, images, channel)
    return checksum
