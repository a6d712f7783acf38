"""The linear algebra that least squares and principal components need, under PyTorch's names."""

from typing import Any, NamedTuple

import numpy as np

from tinygrad_cnn import tensors as T
from tinygrad_cnn.autograd import Function
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.tensors.arguments import Dims, checked_tensor, numpy_spellings

inv, det, matmul = T.inverse, T.det, T.matmul


@numpy_spellings
def vector_norm(x: Tensor, ord: float = 2, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """(Σ |x|^ord)^(1/ord) over `dim`, by default over all the elements."""
    return x.norm(ord, dim, keepdim)


@numpy_spellings
def norm(
    A: Tensor, ord: float | str | None = None, dim: Dims = None, keepdim: bool = False
) -> Tensor:
    """A vector norm, or a matrix's Frobenius norm."""
    axes = A.ndim if dim is None else 1 if isinstance(dim, int) else len(dim)
    if axes > 1 and ord not in (None, "fro"):
        raise InputError(f"the matrix norm ord={ord!r} is not supported; see vector_norm")
    return A.norm(ord, dim, keepdim)


def cross(input: Tensor, other: Tensor, *, dim: int = -1) -> Tensor:
    """The cross product of the vectors of length 3 along `dim`."""
    a, b = checked_tensor("cross", input), checked_tensor("cross", other)
    if a.ndim != b.ndim or not a.size(dim) == b.size(dim) == 3:
        raise InputError(
            f"cross takes tensors with equally many axes and length 3 along dim {dim}, but got "
            f"{tuple(a.shape)} and {tuple(b.shape)}"
        )
    (a0, a1, a2), (b0, b1, b2) = a.unbind(dim), b.unbind(dim)
    return T.stack([a1 * b2 - a2 * b1, a2 * b0 - a0 * b2, a0 * b1 - a1 * b0], dim)


class SVD(NamedTuple):
    """A = U @ diag(S) @ Vh, with S falling, and orthonormal columns in U and rows in Vh."""

    U: Tensor
    S: Tensor
    Vh: Tensor


def svd(A: Tensor, full_matrices: bool = True) -> SVD:
    """The singular value decomposition: (…, n, m) → (…, n, n), (…, k), (…, m, m), k = min(n, m).

    Without `full_matrices`, U has k columns and Vh has k rows. Only those get a gradient.
    """
    if checked_tensor("svd", A).ndim < 2 or A.dtype not in (T.float32, T.float64):
        raise InputError(f"svd takes float32 or float64 matrices, but got {A.dtype} {A.shape}")
    if not A.isfinite().all():
        raise InputError("svd got NaN or infinity; autograd.detect_anomaly() finds its source")
    return SVD(*_Svd.apply(A, full_matrices))


class _Svd(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor, full_matrices: bool) -> tuple[Tensor, ...]:
        factors = tuple(map(T.wrap, np.linalg.svd(A.array, full_matrices)))
        ctx.save_for_backward(*factors)
        return factors

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None]:
        (U, S, Vh), (gU, gS, gVh) = ctx.saved_tensors, grads
        k, S = S.size(-1), S.unsqueeze(-2)
        U, gU, V, gV = U[..., :k], gU[..., :k], Vh.mT[..., :k], gVh.mT[..., :k]
        left, right = U.mT @ gU, V.mT @ gV
        # Each pair of vectors turns within its plane, the more easily the closer their values are.
        turn = _divided((left - left.mT) * S + S.mT * (right - right.mT), S**2 - S.mT**2)
        inner = turn + gS.unsqueeze(-2) * T.eye(k, dtype=S.dtype, device=S.device)
        # The longer side's vectors can also leave the space that they span.
        if U.size(-2) > k:
            return (U @ inner + _divided(gU - U @ left, S)) @ V.mT, None
        return U @ (inner @ V.mT + _divided(gV - V @ right, S).mT), None


def _divided(a: Tensor, b: Tensor) -> Tensor:
    """a / b, where 0 / 0 is 0: a vector that the loss does not use may be ill defined."""
    return a / b.masked_fill((a == 0) & (b == 0), 1)


class OlderSVD(NamedTuple):
    """A = U @ diag(S) @ Vᵀ."""

    U: Tensor
    S: Tensor
    V: Tensor


def older_svd(input: Tensor, some: bool = True) -> OlderSVD:
    """`tinygrad_cnn.svd`. It gives V where `linalg.svd` gives Vh, and by default only k columns."""
    U, S, Vh = svd(input, full_matrices=not some)
    return OlderSVD(U, S, Vh.mT)
