"""How a convolution of given shapes is run: by which algorithm, in what bands and tasks."""

import functools
import math
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from tinygrad_cnn.kernels.arrays import Array, Shape
from tinygrad_cnn.kernels.fused.convolution.windows import Sweep
from tinygrad_cnn.kernels.fused.convolution.winograd import CHOICES, NONE, TRANSFORMS, Algorithm
from tinygrad_cnn.kernels.fused.runtime.threads import MOST_TASKS, cuts
from tinygrad_cnn.kernels.fused.simd.tiles import TASK_WORK, TILE_HEIGHT, TILE_WIDTH
from tinygrad_cnn.kernels.fused.simd.vectors import LANES
from tinygrad_cnn.kernels.geometry import Window

Result: TypeAlias = Literal["output", "input_grad", "weight_grad"]

# A task is a range of sites and of groups, and within each group of channels and of filters.
# `part` numbers its range of sites, which it takes `band` at a time, with room for `runs` runs.
# For the input's gradient, it also sets a range of each channel to zero.
_AXES = "site", "group", "channel", "filter", "zero"
_FIELDS = [*(f"{end}_{axis}" for axis in _AXES for end in ("first", "end")), "part", "band", "runs"]
TASK = np.dtype([(field, np.intp) for field in _FIELDS], align=True)

BAND_ELEMENTS = 2**17  # A band's columns and products should fit the second-level cache, ...
SHORTEST_BAND, LONGEST_BAND = 256, 1024  # ... yet short runs read memory slowly.
MOST_PARTS, MOST_PARTIAL_SUMS = 16, 2**20  # of a weight's gradient: its parts, and their elements


class Layer(NamedTuple):
    """A convolution's shapes and settings."""

    input_shape: Shape
    weight_shape: Shape
    window: Window
    groups: int

    @property
    def channels(self) -> int:
        """Input channels in one group."""
        return self.weight_shape[1]

    @property
    def filters(self) -> int:
        """Output channels in one group."""
        return self.weight_shape[0] // self.groups

    @property
    def is_depthwise(self) -> bool:
        """Whether each channel has one filter, and its runs are dense enough to need no columns."""
        dense = self.window.stride[1] == 1 or self.input_shape[0] >= LANES
        return dense and self.weight_shape[:2] == (self.groups, 1)

    def positions(self, tile: int) -> tuple[int, int]:
        """How many tiles cover the output, down and across."""
        height, width = self.window.output_size(*self.input_shape[2:])
        return math.ceil(height / tile), math.ceil(width / tile)

    def sites(self, tile: int) -> int:
        """How many tiles there are in the whole batch."""
        return self.input_shape[0] * math.prod(self.positions(tile))


class Plan(NamedTuple):
    """How to compute one result of a `Layer`."""

    to_points: Array | None  # (points, taps), Winograd's G @ w @ G.T; None for the direct product
    input_sweep: Sweep
    output_sweep: Sweep
    output_shape: Shape
    rounds: list[Array]  # of tasks. One round ends before the next begins.


@functools.lru_cache(maxsize=1024)
def plan(result: Result, layer: Layer, threads: int, direct: bool = False) -> Plan:
    """Plan a result, by the cheapest algorithm that suits it unless `direct`.

    The count of `threads` shapes only cuts that leave the order of every sum as it is.
    """
    algorithm = None if direct else cheapest(result, layer)
    if algorithm is None:
        tile, points, to_points = 1, 1, None
        window, transforms = layer.window, [NONE, NONE]
    else:
        tile, points = algorithm.tile, len(algorithm.g) ** 2
        to_points = np.kron(algorithm.g, algorithm.g).astype(np.float32)
        window = Window.of(algorithm.patch, tile * algorithm.stride, layer.window.padding)
        transforms = [TRANSFORMS.index(pair) for pair in algorithm.transforms(result)]
    shape = layer.input_shape[0], layer.weight_shape[0], *layer.positions(1)
    _, across = layer.positions(tile)
    input_sweep = Sweep.of(window, layer.input_shape, across, transforms[0])
    output_sweep = Sweep.of(Window.of(tile, tile), shape, across, transforms[1])
    rounds = _tasks(result, layer, input_sweep, layer.sites(tile), points, threads)
    return Plan(to_points, input_sweep, output_sweep, shape, rounds)


def cheapest(result: Result, layer: Layer) -> Algorithm | None:
    """Choose one of Winograd's algorithms, or none, by a rough count of multiplications."""
    batch, window = layer.input_shape[0], layer.window
    channels, filters = layer.channels, layer.filters
    if window.dilation != (1, 1) or min(channels, filters) < 8:
        return None
    choices = [a for a in CHOICES[result] if window[:2] == ((a.kernel,) * 2, (a.stride,) * 2)]

    # Strided windows are gathered a batch at a time, and a small batch fills little of a vector.
    # `piece` is the cost of moving one element, as measured in multiplications.
    piece = 5 + 2.5 * min(max(1, LANES / batch), LANES / 2)

    def cost(algorithm: Algorithm | None) -> float:
        if algorithm is None:
            gathering = piece if window.stride[1] > 1 else 5
            return math.prod(window.kernel) * layer.sites(1) * channels * (filters + gathering)
        sites, points = layer.sites(algorithm.tile), len(algorithm.g) ** 2
        gathering = piece * (algorithm.patch**2 * channels + algorithm.tile**2 * filters)
        transforms = 3 * points * (channels + filters)
        # Transforming the weights costs about as much as 100 more sites, and 1.5 million to start.
        weights = points * channels * filters
        return 1.5e6 + (sites + 100) * weights + sites * (gathering + transforms)

    return min([None, *choices], key=cost)


def _tasks(
    result: Result, layer: Layer, sweep: Sweep, sites: int, points: int, threads: int
) -> list[Array]:
    """Cut the work by groups, then by sites, and only then by channels, which repeats some."""
    depth = layer.channels * sweep.rows
    weights = points * layer.groups * layer.filters * depth
    wanted = min(MOST_TASKS, math.ceil(sites * weights * (1 + 4 / layer.filters) / TASK_WORK))
    group_cuts = cuts(layer.groups, min(wanted // 2, max(8, layer.groups // 8)))  # They share runs.
    wanted //= len(group_cuts)

    # Sums along a band end with a sum across lanes, which longer bands need less often.
    band = max(SHORTEST_BAND, BAND_ELEMENTS // (points * (depth + layer.filters)))
    band = min(2 * band if result == "weight_grad" else band, LONGEST_BAND)
    bands = math.ceil(sites / band)
    if result == "weight_grad":  # Each part has sums of its own.
        most = max(1, min(wanted, bands, MOST_PARTS, MOST_PARTIAL_SUMS // weights))
        rounds = [_parts(sites, 2 ** int(math.log2(most)))]
    elif result == "input_grad" and (layer.is_depthwise or not sweep.pointwise):
        rounds = _apart(sweep, sites, min(wanted, bands, MOST_PARTS))
    else:
        rounds = [_parts(sites, min(wanted, bands + -bands % threads) if bands > 1 else 1)]
    longest = max(end - first for parts in rounds for first, end, _, _ in parts)
    band = math.ceil(longest / math.ceil(longest / band) / TILE_WIDTH) * TILE_WIDTH

    so_far = len(group_cuts) * len(rounds[0])
    shares = 1 if so_far >= 4 * threads else min(wanted, threads // math.gcd(so_far, threads))
    filter_shares, channel_shares = (shares, 1) if result == "output" else (1, shares)
    room = band, sweep.most_runs(band)
    return [
        np.array(
            [
                (first, end, *group_cut, *channel_cut, *filter_cut, *zeros, part, *room)
                for part, (first, end, *zeros) in enumerate(parts)
                for group_cut in group_cuts
                for filter_cut in cuts(layer.filters, filter_shares, TILE_HEIGHT)
                for channel_cut in cuts(layer.channels, channel_shares)
            ],
            TASK,
        )
        for parts in rounds
    ]


def _parts(sites: int, count: int) -> list[Shape]:
    """Ranges of sites, with nothing to zero."""
    return [(*span, 0, 0) for span in cuts(sites, count, TILE_WIDTH)]


def _apart(sweep: Sweep, sites: int, most: int) -> list[list[Shape]]:
    """Cut the sites for col2im, where neighbouring sites add to the same pixels.

    The even parts go in one round and the odd parts in the next, and each must be long enough to
    keep its two neighbours apart. An even part zeroes all that it reaches, an odd one the rest.
    """
    for count in 16, 8, 4:
        spans = cuts(sites, count, TILE_WIDTH)
        reached = [sweep.elements(*span) for span in spans]
        clear = all(a[1] <= b[0] for a, b in zip(reached, reached[2:], strict=False))
        if clear and len(spans) == count <= most:
            edges = [0, *(edge for span in reached[::2] for edge in span), sweep.length]
            del edges[1]
            parts = [(*span, *edges[i : i + 2]) for i, span in enumerate(spans)]
            return [parts[::2], parts[1::2]]
    return [[(0, sites, 0, sweep.length)]]
