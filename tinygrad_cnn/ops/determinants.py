"""The determinant, whose gradient is the matrix of cofactors."""

from typing import Any

import numpy as np

from tinygrad_cnn.engine import op
from tinygrad_cnn.kernels.arrays import Array, array_module
from tinygrad_cnn.ops.products import inverse, matmul
from tinygrad_cnn.ops.reductions import spread, sum
from tinygrad_cnn.ops.shapes import transpose


def _last_two(shape: tuple[int, ...]) -> tuple[int, int]:
    return len(shape) - 2, len(shape) - 1


@op(x=lambda g, x, x_shape: spread(g, x_shape, _last_two(x_shape)) * cofactors(x))
def det(x: Array) -> Array:
    """(…, n, n) → (…)."""
    return np.linalg.det(x)


def _cofactors_rule(g: Any, x: Any, x_shape: tuple[int, ...], out: Any) -> Any:
    turned = transpose(inverse(x))
    return out * sum(g * turned, _last_two(x_shape), True) - matmul(
        matmul(out, transpose(g)), turned
    )


@op(x=_cofactors_rule)
def cofactors(x: Array) -> Array:
    """det(x) · x⁻ᵀ. Where x has no inverse, the singular value decomposition gives its limit."""
    if (determinants := np.linalg.det(x)).all():
        return determinants[..., None, None] * np.linalg.inv(x).swapaxes(-1, -2)
    u, s, vh = np.linalg.svd(x)
    others = np.where(array_module(x).eye(x.shape[-1], dtype=bool), 1, s[..., None]).prod(axis=-2)
    return np.linalg.det(u @ vh)[..., None, None] * (u * others[..., None, :]) @ vh
