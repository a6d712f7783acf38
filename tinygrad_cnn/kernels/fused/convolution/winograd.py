"""Winograd's minimal filtering: convolution with fewer multiplications.

F(m, k) finds an m x m tile of output from a k x k kernel w and the patch d beneath the tile:

    out = A.T @ [(G @ w @ G.T) * (B.T @ d @ B)] @ A

That is one product for each *point* in the brackets: F(4, 3) has 36 where the definition has 144.
Summed over channels, each point is a matrix product of its own. The gradients use the same three
matrices, transposed.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import types

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.fused.runtime.compiler import MATRIX, shared
from tinygrad_cnn.kernels.fused.simd.emitter import LANES, Argument, Emitter, instruction


class Algorithm(NamedTuple):
    """One F(tile, kernel). Each matrix has a row per point along one axis."""

    a: Array  # (points, tile)
    g: Array  # (points, kernel)
    bt: Array  # (points, patch)
    stride: int = 1
    local: bool = True

    @property
    def tile(self) -> int:
        return self.a.shape[1]

    @property
    def kernel(self) -> int:
        return self.g.shape[1]

    @property
    def patch(self) -> int:
        return self.bt.shape[1]

    def transforms(self, result: str) -> tuple[Array, Array]:
        """The matrices on the input's side and on the output's: to the points, or from them."""
        return (
            self.bt.T if result == "input_grad" else self.bt,
            self.a.T if result == "output" else self.a,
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
# The others mix rounding errors across a tile. These nodes are exact in binary, and round about a
# third as much as the usual 1 and 2.
FAST_3 = _interpolating(4, 3, [0.625, -0.625, 1.5, -1.5, 0])._replace(local=False)
FAST_5 = _interpolating(2, 5, [0.625, -0.625, 1.5, -1.5, 0])._replace(local=False)

# ReLU and max pooling branch on an output's zeros and ties, so only gradients may be fast.
_GRADIENTS = [LOCAL_3, STRIDED_3, STRIDED_4, FAST_3, FAST_5]
CHOICES = {
    "output": [LOCAL_3, STRIDED_3, STRIDED_4, LOCAL_5],
    "input_grad": _GRADIENTS,
    "weight_grad": _GRADIENTS,
}

_USED = [m.tolist() for result, some in CHOICES.items() for a in some for m in a.transforms(result)]
MATRICES = [matrix for i, matrix in enumerate(_USED) if matrix not in _USED[:i]]
NONE = -1  # Compiled code names a transform by its place in MATRICES.


@instruction(types.none)
def _transform_vector(
    emit: Emitter, which: Argument, tiles: Argument, out: Argument, site: Argument
) -> None:
    """Transform LANES tiles, along their rows and then their columns, all in registers."""
    index = site.value.type
    for number, matrix in enumerate(MATRICES):
        with emit.builder.if_then(emit.builder.icmp_signed("==", which.value, index(number))):
            size, rows = len(matrix[0]), []
            for i in range(size):
                row = [emit.load(tiles, [index(i * size + j), site.value]) for j in range(size)]
                rows.append([_combine(emit, factors, row) for factors in matrix])
            for j, column in enumerate(zip(*rows, strict=True)):
                for i, factors in enumerate(matrix):
                    place = [index(i * len(matrix) + j), site.value]
                    emit.store(out, place, _combine(emit, factors, column))


def _combine(emit: Emitter, factors: list[float], vectors: Sequence[Any]) -> Any:
    """factors @ vectors. Zeros cost nothing, and LLVM turns factors of 1 and -1 into additions."""
    first, *rest = sorted(np.flatnonzero(factors).tolist(), key=lambda k: factors[k] != 1)
    result = emit.builder.fmul(emit.constant(factors[first]), vectors[first])
    for k in rest:
        result = emit.fma(emit.constant(factors[k]), vectors[k], result)
    return result


@shared(types.intp, MATRIX, MATRIX, types.intp)
def transform(which: int, tiles: Array, out: Array, count: int) -> None:
    """out = M @ tile @ M.T, with M = MATRICES[which], for `count` tiles flattened as columns."""
    for site in range(0, count, LANES):
        _transform_vector(which, tiles, out, site)
