"""im2col and col2im for one band, in compiled code.

A channel (H, W, N) is a flat array here, and a *site* is one position of the window on one
sample, numbered in the order (row, column, sample). A band is a range of sites. What one kernel
element (a *tap*) sees across a band is a few runs of the channel, the same in every channel. So
the runs are found once, and all the arithmetic of stride, padding and dilation ends there.

An index made `np.uintp` is spared Numba's test for a negative one.
"""

from typing import NamedTuple

import numpy as np

from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.fused.adapter import helper
from tinygrad_cnn.kernels.fused.convolution.winograd import NONE
from tinygrad_cnn.kernels.fused.simd.target import LANES
from tinygrad_cnn.kernels.fused.simd.vectors import keep_rolled, load, prefetch, store
from tinygrad_cnn.kernels.geometry import Pair, Window

# Under `tap`, the band's `length` sites from `site` on see the channel from `element` on.
RUN = np.dtype([(field, np.intp) for field in ("tap", "site", "element", "length")], align=True)
FEW_CHANNELS, LONG_RUN = 8, 96  # With these, a product reads its runs from the image itself.


class Sweep(NamedTuple):
    """A window sliding over images of one size, in the numbers that compiled code needs."""

    kernel: Pair
    stride: Pair
    padding: Pair
    dilation: Pair
    size: Pair
    batch: int
    taps: int
    row_sites: int  # in one row of positions
    stretch: int  # the most sites in one run
    piece: int  # a run is copied so many sites at a time ...
    step: int  # ... from places this far apart in the channel
    transform: int  # of each window, for Winograd's algorithm
    rows: int  # that one channel has in a matrix of columns
    pointwise: bool  # whether a channel is its own row of columns
    margin: int  # sites at the start of a row whose windows lie partly in the padding ...
    interior: int  # ... and sites after them whose windows do not; 0 if all are to be gathered

    @classmethod
    def of(cls, window: Window, shape: Shape, across: int, transform: int) -> "Sweep":
        """Slide `window` over images (N, C, H, W), `across` times a row even if it overhangs."""
        batch, channels, height, width = shape
        pointwise = window == Window.of(1)
        if pointwise:  # Each row then continues the last.
            height, width, across = 1, height * width, height * width
        stride, row_sites = window.stride[1], across * batch
        if stride == 1:
            runs = row_sites, LANES, LANES
        elif batch <= LANES:
            runs = row_sites, batch, batch * stride
        else:
            runs = batch, LANES, LANES
        taps = window.kernel[0] * window.kernel[1]
        rows = taps if transform == NONE else 1
        sizes = (height, width), batch, taps, row_sites
        margin = window.padding[1] * batch
        interior = row_sites - 2 * margin
        # The rows of many channels would compete for the same places in the cache.
        if stride > 1 or transform != NONE or channels > FEW_CHANNELS or interior < LONG_RUN:
            interior = 0
        return cls(*window[:4], *sizes, *runs, transform, rows, pointwise, margin, interior)

    @property
    def length(self) -> int:
        """The elements in a channel."""
        return self.size[0] * self.size[1] * self.batch

    def elements(self, first: int, end: int) -> Pair:
        """The elements of a channel, in whole rows, under the sites from `first` to `end`."""
        top = first // self.row_sites * self.stride[0] - self.padding[0]
        last = (end - 1) // self.row_sites * self.stride[0] - self.padding[0]
        bottom = last + (self.kernel[0] - 1) * self.dilation[0] + 1
        low, high = (min(max(0, y * self.size[1] * self.batch), self.length) for y in (top, bottom))
        return low, high

    def most_runs(self, band: int) -> int:
        """The room that `find_runs` needs: whole stretches, and up to three broken ones."""
        return self.taps * (band // self.stretch + 3)


@helper
def band_length(sweep: Sweep, start: int, most: int) -> int:
    """Up to `most` sites from `start` on, either all in a row's interior or all outside it."""
    if not sweep.interior:
        return most
    site = (start - sweep.margin) % sweep.row_sites
    return min(most, (sweep.interior if site < sweep.interior else sweep.row_sites) - site)


@helper
def find_runs(sweep: Sweep, start: int, count: int, runs: Array) -> tuple[int, int]:
    """Fill `runs` for the band of `count` sites from `start` on.

    Return how many there are, and an element of the channel that none of them reaches.
    """
    (height, width), (down, across), batch = sweep.size, sweep.stride, sweep.batch
    found = reach = 0
    site, stop = start, start + count
    while site < stop:
        row, col, sample = site // sweep.row_sites, site % sweep.row_sites // batch, site % batch
        stretch = batch if sample and across > 1 else sweep.stretch
        sites = min(stop - site, stretch - site % stretch)
        for j in range(sweep.kernel[1]):
            # Positions from `before` to `within` of the stretch fall inside the image.
            x = col * across + j * sweep.dilation[1] - sweep.padding[1]
            before, within = max(0, -(x // across)), -((x - width) // across)
            begin, end = max(0, before * batch - sample), min(sites, within * batch - sample)
            offset = (x + before * across) * batch + (0 if before else sample)
            last = x + (sample + end - 1) // batch * across
            for i in range(sweep.kernel[0]):
                y = row * down + i * sweep.dilation[0] - sweep.padding[0]
                if 0 <= y < height and begin < end:
                    run = runs[found]
                    run.tap, run.site = i * sweep.kernel[1] + j, site - start + begin
                    run.element, run.length = y * width * batch + offset, end - begin
                    found += 1
                    reach = max(reach, (y * width + last + 1) * batch)
        site += sites
    return found, reach


@helper
def gather(images: Array, runs: Array, sweep: Sweep, columns: Array) -> None:
    """im2col: columns[channel * taps + tap, site] = what that tap sees of images[channel]."""
    for channel in range(len(images)):
        for index in range(len(runs)):
            run = runs[index]
            row, element = channel * sweep.taps + run.tap, run.element
            site, end = run.site, run.site + run.length
            if sweep.piece == 1:  # One float is moved faster by itself than in a vector.
                for k in range(run.length):
                    pixel = np.uintp(element + k * sweep.step)
                    columns[row, np.uintp(site + k)] = images[channel, pixel]
                    keep_rolled()
                continue
            while site < end:
                count = min(sweep.piece, end - site)
                prefetch(images, (channel + 1, element))
                store(columns, (row, site), load(images, (channel, element), count), count)
                site, element = site + sweep.piece, element + sweep.step


@helper
def scatter(columns: Array, runs: Array, sweep: Sweep, images: Array, add: bool) -> None:
    """col2im: write each entry of `columns` to its pixel, or `add` it."""
    for channel in range(len(images)):
        for index in range(len(runs)):
            run = runs[index]
            row, element = channel * sweep.taps + run.tap, run.element
            site, end = run.site, run.site + run.length
            while site < end:
                count = min(sweep.piece, end - site)
                prefetch(images, (channel + 1, element))
                if add and sweep.step < LANES:
                    # These pieces are so close that a vector's load would wait for the last store.
                    for k in range(count):
                        images[channel, np.uintp(element + k)] += columns[row, np.uintp(site + k)]
                        keep_rolled()
                else:
                    vector = load(columns, (row, site), count)
                    if add:
                        vector += load(images, (channel, element), count)
                    store(images, (channel, element), vector, count)
                site, element = site + sweep.piece, element + sweep.step


@helper
def fill(matrix: Array, start: int, stop: int, value: float) -> None:
    """matrix[:, start:stop] = value."""
    for row in range(len(matrix)):
        for i in range(start, stop, LANES):
            store(matrix, (row, i), value, stop - i)
