"""A convolution's shapes, and the algorithm that suits them."""

import math
from typing import NamedTuple

from tinygrad_cnn.kernels.arrays import Shape
from tinygrad_cnn.kernels.fused.convolution.winograd import CHOICES, Algorithm, Result
from tinygrad_cnn.kernels.fused.simd.target import LANES
from tinygrad_cnn.kernels.geometry import Window

POINT = Window.of(1)


class Layer(NamedTuple):
    """A convolution's shapes and settings."""

    input_shape: Shape
    weight_shape: Shape
    window: Window
    groups: int

    @property
    def output_shape(self) -> Shape:
        """(N, F, OH, OW)."""
        size = self.window.output_size(*self.input_shape[2:])
        return self.input_shape[0], self.weight_shape[0], *size

    @property
    def is_pointwise(self) -> bool:
        """Whether each window is just the pixel in its place."""
        return self.window == POINT

    def sides(self, result: Result) -> list[Shape]:
        """The shapes of the side whose windows overlap, and of the other."""
        shapes = [self.input_shape, self.output_shape]
        if self.is_pointwise:  # Each row then continues the last.
            shapes = [(n, c, 1, h * w) for n, c, h, w in shapes]
        return shapes[::-1] if result == "input_grad" else shapes


class Costs(NamedTuple):
    """The time of all else, in multiplications. They were fitted to timings with AVX-512."""

    pixel: float  # of the input or the output, in the direct product
    weight: float
    point: float  # of a tile, on its way in or out
    weight_point: float
    start: float  # of Winograd's algorithm


MAPPING, SUMMING = Costs(13, 8, 11, 53, 1e6), Costs(22, 65, 15, 160, 5e6)
SMALL_BATCH = 4.5  # more for each point, if the tiles must first be copied


def cheapest(result: Result, layer: Layer) -> Algorithm | None:
    """Choose one of Winograd's algorithms, or none."""
    window, (batch, filters, height, width) = layer.window, layer.output_shape
    channels, filters = layer.weight_shape[1], filters // layer.groups
    if max(*window.stride, *window.dilation) > 1 or min(channels, filters) < 8:
        return None
    choices = [a for a in CHOICES[result] if window.kernel == (a.kernel, a.kernel)]
    costs, pairs = SUMMING if result == "weight_grad" else MAPPING, channels * filters
    scale = (LANES / 16) ** 0.6  # With narrower vectors, multiplying takes more of the time.

    def cost(algorithm: Algorithm | None) -> float:
        if algorithm is None:
            sites, weights = batch * height * width, math.prod(window.kernel) * pairs
            pixels = sites * (channels + filters)
            return sites * weights + scale * (costs.pixel * pixels + costs.weight * weights)
        sites = batch * math.ceil(height / algorithm.tile) * math.ceil(width / algorithm.tile)
        moving = (costs.point + SMALL_BATCH * (batch < LANES)) * sites * (channels + filters)
        each = 0.9 * sites * pairs + scale * (moving + costs.weight_point * pairs)
        return algorithm.points * each + scale * costs.start / layer.groups

    return min([None, *choices], key=cost)
