"""Winograd's minimal filtering: convolution with fewer multiplications.

F(m, k) finds an m x m tile of output from a k x k kernel w and the patch d beneath the tile:

    out = A.T @ [(G @ w @ G.T) * (B.T @ d @ B)] @ A

That is one product for each *point* in the brackets: F(2, 3) has 16 where the definition has 36.
Summed over channels, each point is a matrix product of its own. The gradients use the same three
matrices, transposed.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numba import types

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.fused.runtime.compiler import FLAT, INDEX, PLACES, shared
from tinygrad_cnn.kernels.fused.simd.emitter import Argument, Emitter, instruction
from tinygrad_cnn.kernels.fused.simd.target import LANES, WORD, ZEROS, Vector
from tinygrad_cnn.kernels.fused.simd.vectors import only, splat, total

Result: TypeAlias = Literal["output", "input_grad", "weight_grad"]


class Steps(NamedTuple):
    """Along one axis, position p of a window has its taps at p * stride + offset."""

    stride: int
    offsets: list[int]


class Algorithm:
    """F(tile, kernel), for a stride of 1. Each of its matrices has a row for each point of an axis.

    To convolve is to multiply polynomials, which is done here by their values at `nodes`. A and G
    evaluate a polynomial there, and B interpolates. Each has one more row, for "infinity": the
    leading coefficient.
    """

    def __init__(self, tile: int, kernel: int, nodes: list[float]) -> None:
        self.tile, self.kernel, self.points = tile, kernel, (len(nodes) + 1) ** 2
        others = [np.delete(nodes, i) for i in range(len(nodes))]
        scale = [[np.prod(node - rest)] for node, rest in zip(nodes, others, strict=True)]
        self.a = np.vstack([np.vander(nodes, tile, increasing=True), np.eye(tile)[-1]])
        self.g = np.vstack([np.vander(nodes, kernel, increasing=True) / scale, np.eye(kernel)[-1]])
        rows = [np.r_[np.poly(rest)[::-1], 0] for rest in others]
        self.bt = np.vstack([*rows, np.poly(nodes)[::-1]])

    def steps(self, padding: int, backward: bool) -> tuple[Steps, Steps]:
        """Where the patches lie along an axis, and where the tiles do."""
        first = padding + 1 - self.kernel if backward else -padding
        patch = [*range(first, first + len(self.bt))]
        return Steps(self.tile, patch), Steps(self.tile, [*range(self.tile)])

    def to_points(self, backward: bool) -> Array:
        """G ⊗ G, (points, taps). Going backward, the kernel is flipped."""
        g = self.g[:, ::-1] if backward else self.g
        return np.kron(g, g).astype(np.float32)

    def transforms(self, result: Result) -> tuple[tuple[Any, bool], ...]:
        """The matrices for the patches and for the tiles, and whether each leads inward."""
        tiles = (self.a.tolist(), True) if result == "weight_grad" else (self.a.T.tolist(), False)
        return (self.bt.tolist(), True), tiles


# Each output of this *local* algorithm is computed from its own window alone, and the differences
# of a flat patch cancel exactly. So zeros stay zeros, and the outputs of a flat region stay tied.
LOCAL_3 = Algorithm(2, 3, [1, -1, 0])
# The others mix rounding errors across a tile, so they serve only the weight's gradient, whose
# zeros are restored afterwards. These nodes round about a third as much as the usual 1 and 2.
_FAR: list[float] = [0.625, -0.625, 1.5, -1.5, 0]
FAST_3, FAST_5 = Algorithm(4, 3, _FAR), Algorithm(2, 5, _FAR)

CHOICES: dict[Result, list[Algorithm]] = {
    "output": [LOCAL_3],
    "input_grad": [LOCAL_3],
    "weight_grad": [LOCAL_3, FAST_3, FAST_5],
}

_USED = [pair for result, some in CHOICES.items() for a in some for pair in a.transforms(result)]
TRANSFORMS = [pair for i, pair in enumerate(_USED) if pair not in _USED[:i]]
NONE = -1  # Compiled code names a transform by its place in TRANSFORMS.


@instruction(Vector)
def _transform_vector(
    emit: Emitter,
    which: Argument,
    images: Argument,
    places: Argument,
    points: Argument,
    steps: Argument,
    index: Argument,
) -> Any:
    """Transform LANES tiles in registers. Return the sum of what went out to `images`."""
    builder, (channel, vector) = emit.builder, emit.indices(index)
    length, spacing, point_step = emit.indices(steps)
    site = builder.add(builder.mul(channel, spacing), emit.item(places, [vector, WORD(0)]))
    image, points = emit.rest(images, builder.mul(channel, length)), emit.rest(points, site)
    following = emit.rest(image, length)
    blank, waste, checksum = (emit.variable(ZEROS) for _ in range(3))

    def pixels(tap: int, padding: Any) -> Any:
        place = emit.item(places, [vector, WORD(tap + 1)])
        emit.prefetch(following, [place])
        inside = builder.icmp_signed(">=", place, WORD(0))
        count = builder.select(inside, WORD(LANES), WORD(0))
        return builder.select(inside, emit.pointer(image, [place], count), padding)

    def at(point: int) -> list[Any]:
        return [builder.mul(WORD(point), point_step)]

    for number, (matrix, inward) in enumerate(TRANSFORMS):
        with builder.if_then(builder.icmp_signed("==", which.value, WORD(number))):
            if inward:
                tile = (builder.load(pixels(tap, blank), align=1) for tap in itertools.count())
                for point, value in _sandwich(emit, matrix, tile):
                    emit.store(points, at(point), value)
                continue
            tile = (emit.load(points, at(point)) for point in itertools.count())
            for tap, value in _sandwich(emit, matrix, tile):
                builder.store(builder.fadd(builder.load(checksum), value), checksum)
                builder.store(value, pixels(tap, waste), align=1)
    return builder.load(checksum)


def _sandwich(
    emit: Emitter, matrix: list[list[float]], tile: Iterator[Any]
) -> Iterator[tuple[int, Any]]:
    """Yield the elements of matrix @ tile @ matrix.T, each after its place. Both go by rows."""
    size, rows = len(matrix[0]), []
    for _ in range(size):
        row = list(itertools.islice(tile, size))
        rows.append([_combine(emit, factors, row) for factors in matrix])
    for j, column in enumerate(zip(*rows, strict=True)):
        for i, factors in enumerate(matrix):
            yield i * len(matrix) + j, _combine(emit, factors, column)


def _combine(emit: Emitter, factors: list[float], vectors: Sequence[Any]) -> Any:
    """factors @ vectors. Zeros cost nothing, and LLVM turns factors of 1 and -1 into additions."""
    first, *rest = sorted(np.flatnonzero(factors).tolist(), key=lambda k: factors[k] != 1)
    result = emit.builder.fmul(emit.constant(factors[first]), vectors[first])
    for k in rest:
        result = emit.fma(emit.constant(factors[k]), vectors[k], result)
    return result


@shared(
    INDEX, FLAT, PLACES, FLAT, types.UniTuple(INDEX, 3), INDEX, INDEX, INDEX, returns=types.float32
)
def transform(
    which: int,
    images: Array,
    places: Array,
    points: Array,
    steps: tuple[int, int, int],
    channels: int,
    vectors: int,
    sites: int,
) -> float:
    """Carry tiles from `images` to `points`, or back if the transform leads outward.

    A row of `places` is a vector of tiles: its first site, then its place under each tap, where -1
    is padding. `steps` lead to the next channel in `images`, and to the next channel and the next
    point in `points`. The result is the sum of what went out, which shows whether all was finite.
    """
    checksum = splat(0)
    for channel in range(channels):
        for vector in range(vectors):
            sums = _transform_vector(which, images, places, points, steps, (channel, vector))
            checksum += only(sites - places[vector, 0], sums, 0)
    return total(checksum)
