"""Distances between embeddings, and the losses that siamese networks build on them."""

import numpy as np

from tinygrad_cnn import tensors as T
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.nn.functional.losses import reduced, reduction_of
from tinygrad_cnn.nn.functional.normalization import normalize
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.tensors.precision import in_float32


@in_float32
def pairwise_distance(
    x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Tensor:
    """‖x1 − x2 + eps‖ along the last axis: (*, D) and (*, D) → (*)."""
    return T.norm(x1 - x2 + eps, p, -1, keepdim=keepdim)


@in_float32
def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """x1 · x2 / (‖x1‖ ‖x2‖) along `dim`: (N, D) and (N, D) → (N,)."""
    shape = np.broadcast_shapes(x1.shape, x2.shape)
    first, second = (normalize(x.expand(shape), 2, dim, eps) for x in (x1, x2))
    return (first * second).sum(dim)


@in_float32
def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """max(0, ‖anchor − positive‖ − ‖anchor − negative‖ + margin), for embeddings (N, D)."""
    if margin <= 0:
        raise InputError(f"triplet_margin_loss needs a positive margin; got {margin}")
    if not anchor.ndim == positive.ndim == negative.ndim:
        shapes = [tuple(x.shape) for x in (anchor, positive, negative)]
        raise InputError(f"triplet_margin_loss expects as many axes in each input; got {shapes}")
    near = pairwise_distance(anchor, positive, p, eps)
    far = pairwise_distance(anchor, negative, p, eps)
    if swap:
        far = T.minimum(far, pairwise_distance(positive, negative, p, eps))
    loss = (margin + near - far).clamp(min=0)
    return reduced(loss, reduction_of(size_average, reduce, reduction))


@in_float32
def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """1 − cos where the target is 1, and max(0, cos − margin) where it is −1, for rows (N, D)."""
    if not (target.ndim <= 1 and input1.ndim == input2.ndim == target.ndim + 1):
        shapes = [tuple(x.shape) for x in (input1, input2, target)]
        raise InputError(f"cosine_embedding_loss takes (N, D), (N, D) and (N,), but got {shapes}")
    first, second = ((x * x).sum(-1) + 1e-12 for x in (input1, input2))
    cosine = (input1 * input2).sum(-1) / (first * second).sqrt()
    apart = T.where(target == -1, (cosine - margin).clamp(min=0), 0.0)
    loss = T.where(target == 1, 1 - cosine, apart)
    return reduced(loss, reduction_of(size_average, reduce, reduction))
