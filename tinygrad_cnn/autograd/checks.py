"""Checks the tape's derivatives against finite differences."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tinygrad_cnn import tensors as T
from tinygrad_cnn.autograd.functional import grad, jacobian_rows
from tinygrad_cnn.engine import enable_grad
from tinygrad_cnn.errors import GradientError, InputError
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.tensors.gradients import as_sequence


class GradcheckError(GradientError):
    """A derivative disagrees with its finite difference."""


def _varying(values: Sequence[Any]) -> list[Tensor]:
    return [value for value in values if isinstance(value, Tensor) and value.requires_grad]


def _flat_output(func: Callable[..., Any], inputs: Sequence[Any]) -> Tensor:
    return T.cat([y.flatten() for y in as_sequence(func(*inputs)) if y.is_floating_point()])


def _differences(evaluate: Callable[[], Tensor], x: Tensor, eps: float) -> Array:
    """(f(x + eps) − f(x − eps)) / 2 eps, moving one element of `x` at a time: (outputs, inputs)."""
    columns = []
    for position in np.ndindex(x.shape):
        original, ends = x.array[position].item(), []
        try:
            for step in (eps, -eps):
                x.writable_array()[position] = original + step
                ends.append(evaluate().numpy(force=True))
        finally:
            x.writable_array()[position] = original
        columns.append((ends[0] - ends[1]) / (2 * eps))
    return np.array(columns).T


@enable_grad
def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    """Compare every first derivative of `func` with a central difference. Use float64 inputs."""
    inputs = as_sequence(inputs)
    points = _varying(inputs)
    if not points:
        raise InputError("gradcheck needs an input with requires_grad=True")
    exact = jacobian_rows(_flat_output(func, inputs), points, create_graph=False)
    for number, (x, rows) in enumerate(zip(points, exact, strict=True)):
        analytic = rows.numpy(force=True).reshape(len(rows), x.numel())
        numeric = _differences(lambda: _flat_output(func, inputs), x, eps).reshape(analytic.shape)
        wrong = np.argwhere(~np.isclose(analytic, numeric, rtol, atol))
        if len(wrong) and raise_exception:
            row, column = wrong[0]
            hint = "" if x.dtype is T.float64 else f" ({x.dtype} is too coarse; use .double())"
            raise GradcheckError(
                f"Jacobian mismatch for output element {row} with respect to element {column} of "
                f"input {number}: the tape gives {analytic[row, column]:.6g}, finite differences "
                f"give {numeric[row, column]:.6g}{hint}"
            )
        if len(wrong):
            return False
    return True


@enable_grad
def gradgradcheck(
    func: Callable[..., Any], inputs: Any, grad_outputs: Any = None, **tolerances: Any
) -> bool:
    """Check second derivatives, by running `gradcheck` on the backward pass itself."""
    inputs = as_sequence(inputs)
    if grad_outputs is None:
        outputs, source = _varying(as_sequence(func(*inputs))), T.Generator()
        grad_outputs = [T.randn(y.shape, generator=source).to(y).requires_grad_() for y in outputs]

    def backward_pass(*args: Any) -> tuple[Tensor, ...]:
        points, seeds = args[: len(inputs)], args[len(inputs) :]
        outputs = _varying(as_sequence(func(*points)))
        return grad(outputs, _varying(points), seeds, create_graph=True, materialize_grads=True)

    return gradcheck(backward_pass, [*inputs, *as_sequence(grad_outputs)], **tolerances)
