"""How a convolution of given shapes is run: in what bands, terms and tasks.

The input's gradient is planned as a convolution too, of the upstream gradient. So each pixel is
written once, where col2im would add to it many times. With a stride, the pixels fall into
*phases* by their remainder, and each phase has its own few taps of the kernel.
"""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.fused.convolution.layers import Layer, cheapest
from tinygrad_cnn.kernels.fused.convolution.sweeps import Bands, Sweep
from tinygrad_cnn.kernels.fused.convolution.winograd import NONE, TRANSFORMS, Result, Steps
from tinygrad_cnn.kernels.fused.runtime.threads import MOST_TASKS, cuts, record
from tinygrad_cnn.kernels.fused.simd.tiles import TASK_WORK, TILE_HEIGHT
from tinygrad_cnn.kernels.geometry import Window

# A task is a range of bands and of groups, and within each group of channels and of filters.
_AXES = "band", "group", "channel", "filter"
TASK = record(*(f"{end}_{axis}" for axis in _AXES for end in ("first", "end")), "part")

BAND_ELEMENTS = 2**17  # A band's operands should fit the second-level cache, ...
SHORTEST_BAND, LONGEST_BAND = 256, 4096  # ... yet short ones read memory slowly.
CHUNK, SHALLOW = 512, 32  # terms of a sum: the most that are read together, and very few
START = 128  # To begin a product costs as much as so many sites.
FEW_FILTERS = 4  # So few leave the product waiting for pixels, unless those fit the first cache.
MOST_PARTS, MOST_PARTIAL_SUMS = 16, 2**20  # of a weight's gradient: its parts, and their elements

Axis = tuple[Steps, Steps]  # of the side that is read, and of the other
Products = list[list[tuple[int, int]]]  # for each point or phase, its (weight, tap) pairs


class Plan(NamedTuple):
    """How to compute one result of a `Layer`."""

    tasks: Array
    bands: Array
    flat: bool
    reads: Sweep
    writes: Sweep
    channels: int  # that a group reads
    filters: int  # the channels that it writes
    chunk: int  # channels that are read together
    terms: Array  # of the sums: where each is among a filter's weights, and in the columns
    edges: Array  # between the terms of one point or phase and those of the next
    steps: Shape  # among the weights: to the next group, the next filter, and the next channel


@functools.lru_cache(maxsize=512)
def plan(
    result: Result, layer: Layer, threads: int, direct: bool = False, longest: int = 0
) -> tuple[Plan, Array | None]:
    """Plan a result, by the cheapest algorithm that suits it unless `direct`.

    Return the plan and a matrix: one that carries the weights to Winograd's points, or one that
    adds up the partial sums of their gradient. The count of `threads` shapes only cuts that leave
    the order of every sum as it is.
    """
    algorithm = None if direct else cheapest(result, layer)
    backward, summing = result == "input_grad", result == "weight_grad"
    source, target = layer.sides(result)
    channels, filters = source[1] // layer.groups, target[1] // layer.groups
    if algorithm:
        down, across = (algorithm.steps(padding, backward) for padding in layer.window.padding)
        pairs = math.prod(layer.weight_shape[:2])
        products, taps = [[(point * pairs, point)] for point in range(algorithm.points)], 1
        transforms = [TRANSFORMS.index(pair) for pair in algorithm.transforms(result)]
    else:
        down, across, products = _direct(layer.window, target[2:], backward)
        taps, transforms = math.prod(layer.window.kernel), [NONE, NONE]
    (reads, writes), points = zip(down, across, strict=True), len(products)
    positions = [math.ceil(n / side.stride) for n, side in zip(target[2:], writes, strict=True)]
    sites = source[0] * math.prod(positions)

    held = filters if points > 1 else 0  # A single product goes straight to the image.
    copies = points if algorithm else min(taps, reads[0].stride * reads[1].stride)
    each = points if algorithm and summing else taps  # terms that one channel brings
    shrink = 4 if filters <= FEW_FILTERS and not algorithm else 1
    chunk = min(channels, math.ceil(CHUNK / shrink / each))
    size = max(SHORTEST_BAND, BAND_ELEMENTS // shrink // (copies * chunk + points * held))
    square = not algorithm and len(reads[0].offsets) > 1
    if summing and algorithm:
        size = SHORTEST_BAND
    elif summing and shrink == 1:  # A band of `g` is then read again for every few terms.
        shallow = channels * each < SHALLOW
        size = min(2 * size, SHORTEST_BAND * (8 if shallow else 4 if taps == 1 else 2))
        square = square and not shallow
    if layer.groups == 1:  # The threads need several bands.
        size = min(size, max(2 * SHORTEST_BAND, sites // 8))
    unit = source[0] if reads[1].stride * writes[1].stride > 1 else 1
    bands = Bands.of(positions, source[0], unit, min(size, longest or LONGEST_BAND), square)
    in_place = summing and layer.is_pointwise
    read = Sweep.of(source, *reads, bands, transforms[0], points, 0 if in_place else chunk)
    written = Sweep.of(target, *writes, bands, transforms[1], points, held)

    steps = [layer.weight_shape[1] * taps, taps][:: -1 if backward else 1]
    terms = [_terms(product, read, chunk, steps[1]) for product in products]
    work = channels * filters * sum(map(len, products))
    tasks = _tasks(summing, len(bands.table), sites, layer.groups, channels, filters, work, threads)
    matrix = algorithm.to_points(backward) if algorithm else None
    if summing:
        matrix = np.ones((1, 1), np.float32) if matrix is None else matrix.T
        matrix = np.tile(matrix, tasks[-1]["part"] + 1)
    return Plan(
        *(tasks, bands.table, bands.flat, read, written, channels, filters, chunk),
        *(np.concatenate(terms), np.cumsum([0, *map(len, terms)])),
        (channels * filters * taps, *steps),
    ), matrix


def _direct(window: Window, size: Shape, backward: bool) -> tuple[Axis, Axis, Products]:
    """The steps down and across, and the terms of each phase."""
    axes, taps = [], []
    for kernel, stride, padding, dilation, length in zip(*window[:4], size, strict=True):
        reach, period = [i * dilation - padding for i in range(kernel)], stride if backward else 1
        reads = Steps(1, [-(x // stride) for x in reach]) if backward else Steps(stride, reach)
        phases = [*range(min(period, length))]
        axes.append((reads, Steps(len(phases), phases)))
        taps.append([[i for i in range(kernel) if reach[i] % period == p] for p in phases])
    width, both = window.kernel[1], itertools.product(*taps)
    return axes[0], axes[1], [[(i * width + j,) * 2 for i in ys for j in xs] for ys, xs in both]


def _terms(product: list[tuple[int, int]], sweep: Sweep, channels: int, step: int) -> Array:
    """One channel's terms, repeated for each of the others."""
    first = np.array([(weight, sweep.starts[tap]) for weight, tap in product], np.intp)
    others = np.outer(np.arange(channels), (step, sweep.spacing))
    return (others[:, None] + first.reshape(-1, 2)).reshape(-1, 2)


def _tasks(
    summing: bool,
    bands: int,
    sites: int,
    groups: int,
    channels: int,
    filters: int,
    terms: int,
    threads: int,
) -> Array:
    """Cut the work by groups, then by bands, and only then by channels, which repeats some."""
    weights = groups * terms
    work = (sites + START) * weights * (1 + 4 / filters)
    wanted = min(MOST_TASKS, math.ceil(work / TASK_WORK))
    group_cuts = cuts(groups, min(wanted // 2, max(8, groups // 8)))  # They share their runs.
    wanted //= len(group_cuts)
    if summing:  # Each part has sums of its own.
        most = max(1, min(wanted, bands, MOST_PARTS, MOST_PARTIAL_SUMS // weights))
        parts = cuts(bands, 2 ** int(math.log2(most)))
    else:
        parts = cuts(bands, wanted)
    so_far = len(group_cuts) * len(parts)
    shares = 1 if so_far >= 4 * threads else min(wanted, threads // math.gcd(so_far, threads))
    filter_shares, channel_shares = (1, shares) if summing else (shares, 1)
    return np.array(
        [
            (*span, *group_cut, *channel_cut, *filter_cut, part)
            for part, span in enumerate(parts)
            for group_cut in group_cuts
            for filter_cut in cuts(filters, filter_shares, TILE_HEIGHT)
            for channel_cut in cuts(channels, channel_shares)
        ],
        TASK,
    )
