"""Plain matrix products through `dot`, which CuPy starts much sooner than `matmul`."""

from typing import Any

from tinygrad_cnn.kernels.arrays import Array


def matmul(a: Array, b: Array) -> Any:
    """a (M, K) @ b (K, N) → (M, N). Vectors and stacks are left to the definition."""
    return a.dot(b) if a.ndim == b.ndim == 2 else NotImplemented


def linear(x: Array, weight: Array, bias: Array | None) -> Array:
    """x (N, I) @ weight (O, I).T + bias (O,) → (N, O)."""
    out = x.dot(weight.T)
    if bias is not None:
        out += bias
    return out


def linear_input_grad(g: Array, weight: Array) -> Array:
    """In C order, which is how the other GPU kernels hold a batch."""
    return g.dot(weight)
