"""The linear algebra that least squares needs, under PyTorch's names."""

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.tensors import Tensor, inverse
from tinygrad_cnn.tensors.arguments import Dims, numpy_spellings

inv = inverse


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
