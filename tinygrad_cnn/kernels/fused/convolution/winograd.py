"""Winograd's minimal filtering: convolution with fewer multiplications.

F(m, k) finds an m x m tile of output from a k x k kernel w and the patch d beneath the tile:

    out = A.T @ [(G @ w @ G.T) * (B.T @ d @ B)] @ A

That is one product for each *point* in the brackets: F(2, 3) has 16 where the definition has 36.
Summed over channels, each point is a matrix product of its own. The gradients use the same three
matrices, transposed.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import types

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.fused.runtime.compiler import MATRIX, PLACES, shared
from tinygrad_cnn.kernels.fused.simd.emitter import Argument, Emitter, instruction
from tinygrad_cnn.kernels.fused.simd.target import LANES, WORD, ZEROS, Vector
from tinygrad_cnn.kernels.fused.simd.vectors import only, splat, total


class Algorithm(NamedTuple):
    """One F(tile, kernel). Each matrix has a row per point along one axis."""

    a: Array  # (points, tile)
    g: Array  # (points, kernel)
    bt: Array  # (points, patch)
    stride: int = 1

    @property
    def tile(self) -> int:
        """The side of a tile of outputs."""
        return self.a.shape[1]

    @property
    def kernel(self) -> int:
        """The side of the kernel."""
        return self.g.shape[1]

    @property
    def patch(self) -> int:
        """The side of the input beneath a tile."""
        return self.bt.shape[1]

    def transforms(self, result: str) -> tuple[tuple[Any, bool], ...]:
        """The matrices on the input's side and on the output's, and whether each leads inward."""
        return (
            (self.bt.T.tolist(), False) if result == "input_grad" else (self.bt.tolist(), True),
            (self.a.T.tolist(), False) if result == "output" else (self.a.tolist(), True),
        )


def _interpolating(tile: int, kernel: int, nodes: list[float]) -> Algorithm:
    """To convolve is to multiply polynomials, which is done here by their values at `nodes`.

    A and G evaluate a polynomial there, and B interpolates. Each has one more row, for
    "infinity": the leading coefficient.
    """
    others = [np.delete(nodes, i) for i in range(len(nodes))]
    scale = [[np.prod(node - rest)] for node, rest in zip(nodes, others, strict=True)]
    return Algorithm(
        np.vstack([np.vander(nodes, tile, increasing=True), np.eye(tile)[-1]]),
        np.vstack([np.vander(nodes, kernel, increasing=True) / scale, np.eye(kernel)[-1]]),
        np.vstack([*(np.r_[np.poly(rest)[::-1], 0] for rest in others), np.poly(nodes)[::-1]]),
    )


def _sum_of(kernel: int, stride: int, parts: dict[int, Algorithm]) -> Algorithm:
    """Split a kernel into smaller ones of stride 1: `parts` maps each one's first tap to it."""

    def placed(matrix: Array, first: int, width: int) -> Array:
        wider = np.zeros((len(matrix), width))
        wider[:, first::stride][:, : matrix.shape[1]] = matrix
        return wider

    patch = kernel + stride * (parts[0].tile - 1)
    return Algorithm(
        np.vstack([part.a for part in parts.values()]),
        np.vstack([placed(part.g, first, kernel) for first, part in parts.items()]),
        np.vstack([placed(part.bt, first, patch) for first, part in parts.items()]),
        stride,
    )


# Each output of a *local* algorithm is computed from its own window alone, and the differences of
# a flat patch cancel exactly. So zeros stay zeros, and the outputs of a flat region stay tied.
LOCAL_1 = Algorithm(np.eye(2), np.ones((2, 1)), np.eye(2))
LOCAL_2 = _interpolating(2, 2, [1, 0])
LOCAL_3 = _interpolating(2, 3, [1, -1, 0])
LOCAL_5 = _sum_of(5, 1, {0: LOCAL_3, 3: LOCAL_2})
STRIDED_3 = _sum_of(3, 2, {0: LOCAL_2, 1: LOCAL_1})
STRIDED_4 = _sum_of(4, 2, {0: LOCAL_2, 1: LOCAL_2})
# The others mix rounding errors across a tile, so they serve only the weight's gradient, whose
# zeros are restored afterwards. These nodes round about a third as much as the usual 1 and 2.
FAST_3 = _interpolating(4, 3, [0.625, -0.625, 1.5, -1.5, 0])
FAST_5 = _interpolating(2, 5, [0.625, -0.625, 1.5, -1.5, 0])

_LOCAL = [LOCAL_3, STRIDED_3, STRIDED_4, LOCAL_5]
CHOICES = {
    "output": _LOCAL,
    "input_grad": _LOCAL,
    "weight_grad": [LOCAL_3, STRIDED_3, STRIDED_4, FAST_3, FAST_5],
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
    index: Argument,
    add: Argument,
) -> Any:
    """Transform LANES tiles in registers. Return the sum of what went out to `images`."""
    builder, (channel, vector) = emit.builder, emit.indices(index)
    site = builder.mul(vector, WORD(LANES))
    blank, waste, checksum = (emit.variable(ZEROS) for _ in range(3))

    def pixels(tap: int, padding: Any) -> Any:
        element = emit.item(places, [WORD(tap), vector])
        emit.prefetch(images, [builder.add(channel, WORD(1)), element])
        inside = builder.icmp_signed(">=", element, WORD(0))
        count = builder.select(inside, WORD(LANES), WORD(0))
        return builder.select(inside, emit.pointer(images, [channel, element], count), padding)

    for number, (matrix, inward) in enumerate(TRANSFORMS):
        with builder.if_then(builder.icmp_signed("==", which.value, WORD(number))):
            if inward:
                tile = (builder.load(pixels(tap, blank), align=1) for tap in itertools.count())
                for point, value in _sandwich(emit, matrix, tile):
                    emit.store(points, [WORD(point), channel, site], value)
                continue
            tile = (emit.load(points, [WORD(point), channel, site]) for point in itertools.count())
            for tap, value in _sandwich(emit, matrix, tile):
                builder.store(builder.fadd(builder.load(checksum), value), checksum)
                target = pixels(tap, waste)
                before = builder.load(builder.select(add.value, target, blank), align=1)
                builder.store(builder.fadd(before, value), target, align=1)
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
    types.intp,
    MATRIX,
    PLACES,
    types.float32[:, :, :],
    types.intp,
    types.boolean,
    returns=types.float32,
)
def transform(
    which: int, images: Array, places: Array, points: Array, count: int, add: bool
) -> float:
    """Carry `count` tiles from `images` (channels, pixels) to `points` (points, channels, band).

    Under a tap, vector v of the tiles lies at `places[tap, v]` in each channel; -1 is padding.
    A transform that leads outward goes the other way. It writes the tiles, or with `add` adds
    them, and returns their sum, which shows whether all of them were finite.
    """
    checksum = splat(0)
    for channel in range(len(images)):
        for vector in range((count + LANES - 1) // LANES):
            sums = _transform_vector(which, images, places, points, (channel, vector), add)
            checksum += only(count - vector * LANES, sums, 0)
    return total(checksum)
