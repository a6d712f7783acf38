"""Matrix products, and the little linear algebra that regression needs."""

import math
from typing import Any

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.ops import determinants, products
from tinygrad_cnn.tensors import dtypes
from tinygrad_cnn.tensors.aliasing.editing import deliver
from tinygrad_cnn.tensors.methods.arithmetic import Arithmetic
from tinygrad_cnn.tensors.precision import in_float32
from tinygrad_cnn.tensors.state import TensorT


class Products(Arithmetic[TensorT]):
    """`matmul` is the general product. The others insist on a number of axes."""

    def matmul(self, other: Any, *, out: TensorT | None = None) -> TensorT:
        """(…, n, k) @ (…, k, m) → (…, n, m). A vector counts as a row, or as a column."""
        a: Any = self
        b = self._tensor("matmul", other)
        left, right = a.array.shape, b.array.shape
        if not left or not right or left[-1] != right[-2 if len(right) > 1 else 0]:
            raise InputError(
                f"matmul: shapes {left} and {right} cannot be multiplied; the first's "
                "last size must equal the second's number of rows"
            )
        if a.array.dtype != b.array.dtype:
            raise InputError(
                f"matmul needs one dtype but got {a.dtype} and {b.dtype}; convert with .float()"
            )
        if len(right) == 1:
            b = b.unsqueeze(1)
        if len(left) == 1 or (len(left) > 2 and b.ndim == 2):  # one tall product, not many
            a = a.reshape(math.prod(left[:-1]), left[-1])
        result = products.matmul(a, b)
        if (a.ndim, b.ndim) != (len(left), len(right)):
            rows = left[:-1] if b.ndim == 2 else result.shape[: -2 if len(left) == 1 else -1]
            result = result.view((*rows, *right[1:][-1:]))
        return deliver(result, out)

    def _partner(self, name: str, other: Any, ranks: tuple[int, int]) -> TensorT:
        """`other`, if the two tensors have these numbers of axes."""
        other = self._tensor(name, other)
        if (self.ndim, other.ndim) != ranks or self.shape[:-2] != other.shape[:-2]:
            raise InputError(
                f"{name} takes tensors with {ranks[0]} and {ranks[1]} axes and does not broadcast, "
                f"but got shapes {self.array.shape} and {other.array.shape}; matmul is more general"
            )
        return other

    def mm(self, mat2: TensorT, *, out: TensorT | None = None) -> TensorT:
        """(n, k) @ (k, m) → (n, m)."""
        return self.matmul(self._partner("mm", mat2, (2, 2)), out=out)

    def bmm(self, mat2: TensorT) -> TensorT:
        """(b, n, k) @ (b, k, m) → (b, n, m)."""
        return self.matmul(self._partner("bmm", mat2, (3, 3)))

    def mv(self, vec: TensorT) -> TensorT:
        """(n, k) @ (k,) → (n,)."""
        return self.matmul(self._partner("mv", vec, (2, 1)))

    def dot(self, other: TensorT) -> TensorT:
        """Σ x[i] × other[i], for two vectors."""
        return self.matmul(self._partner("dot", other, (1, 1)))

    def outer(self, vec2: TensorT) -> TensorT:
        """result[i, j] = x[i] × vec2[j]: (n,), (m,) → (n, m)."""
        return self.unsqueeze(-1) * self._partner("outer", vec2, (1, 1))

    @in_float32
    def addmm(self, mat1: TensorT, mat2: TensorT) -> TensorT:
        """x + mat1 @ mat2."""
        return self.add(mat1.mm(mat2))

    def inverse(self) -> TensorT:
        """The inverse of each square matrix in (…, n, n)."""
        result = products.inverse(self)
        if not result.isfinite().all() and self.isfinite().all():  # CuPy does not raise by itself
            raise InputError("inverse: the matrix is singular")
        return result

    def det(self) -> TensorT:
        """The determinant of each square matrix: (…, n, n) → (…)."""
        dtypes.require_floating("det", self.dtype)
        return determinants.det(self)
