"""Spreads together with their means, and distances between rows."""

from typing import Any

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.ops import pointwise
from tinygrad_cnn.tensors.arguments import checked_tensor, numpy_spellings
from tinygrad_cnn.tensors.core import Tensor
from tinygrad_cnn.tensors.functions.joining import cat
from tinygrad_cnn.tensors.precision import in_float32, widened

PIECE = 2**18  # differences that `cdist` holds at a time, unless a gradient needs them all
# For each of `cdist`'s modes, the number of rows above which it uses a matrix product.
_PRODUCT_ABOVE = {
    "use_mm_for_euclid_dist_if_necessary": 25,
    "use_mm_for_euclid_dist": 0,
    "donot_use_mm_for_euclid_dist": float("inf"),
}


@numpy_spellings
def var_mean(input: Tensor, dim: Any = None, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
    """(`var`, `mean`), for the arguments of `var`."""
    var = checked_tensor("var_mean", input).var(dim, *args, **kwargs)
    return var, input.mean(None if isinstance(dim, bool) else dim).view(var.shape)


def std_mean(input: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
    """(`std`, `mean`), for the arguments of `std`."""
    var, mean = var_mean(widened(checked_tensor("std_mean", input)), *args, **kwargs)
    return pointwise.root(var, 2).to(input), mean.to(input)


@in_float32
def cdist(
    x1: Tensor,
    x2: Tensor,
    p: float = 2.0,
    compute_mode: str = "use_mm_for_euclid_dist_if_necessary",
) -> Tensor:
    """The p-norm distance between each pair of rows: (…, n, d) and (…, m, d) → (…, n, m)."""
    a, b = (checked_tensor("cdist", x)._fractional("cdist") for x in (x1, x2))
    if min(a.ndim, b.ndim) < 2 or a.size(-1) != b.size(-1):
        raise InputError(f"cdist takes (…, n, d) and (…, m, d), but got {a.shape} and {b.shape}")
    if p < 0 or compute_mode not in _PRODUCT_ABOVE:
        raise InputError(f"cdist needs p ≥ 0 and a compute_mode among {list(_PRODUCT_ABOVE)}")
    if p == 2 and max(a.size(-2), b.size(-2)) > _PRODUCT_ABOVE[compute_mode]:
        # |a − b|² = |a|² − 2 a·b + |b|², as one product
        a2, b2 = (x.square().sum(-1, keepdim=True) for x in (a, b))
        left = cat([-2 * a, a2, a2.new_ones(a2.shape)], -1)
        squares = left @ cat([b, b2.new_ones(b2.shape), b2], -1).mT
        return pointwise.root(squares.relu(), 2)
    pieces = a.split(max(1, PIECE // max(1, b.numel())), -2)
    return cat([(rows[..., None, :] - b[..., None, :, :]).norm(p, -1) for rows in pieces], -2)
