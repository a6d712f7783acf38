"""Checks the tape's derivatives against finite differences."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tinygrad_cnn import tensors as T
from tinygrad_cnn.autograd.functional import grad, jacobian_rows
from tinygrad_cnn.autograd.verifying.slopes import central_difference, norm, random_upstream
from tinygrad_cnn.autograd.verifying.subject import (
    Subject,
    argument_names,
    on_tape,
    same_random_numbers,
)
from tinygrad_cnn.autograd.verifying.verdicts import judge
from tinygrad_cnn.engine import enable_grad
from tinygrad_cnn.engine.formulas.text import legible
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


def _jacobians(subject: Subject, name: str, rows: Tensor, eps: float) -> tuple[Array, Array]:
    """From the tape's `rows`, and from moving one element at a time. Each is (outputs, inputs)."""
    x = subject.point[name]
    moves = (eps * np.eye(1, x.size, place).reshape(x.shape) for place in range(x.size))
    columns = [central_difference(subject, subject.point, name, move) / eps for move in moves]
    analytic = rows.numpy(force=True).reshape(len(rows), x.size)
    return analytic, np.array(columns).T.reshape(analytic.shape)


def _projections(subject: Subject, name: str, eps: float) -> tuple[Array, Array]:
    """vᵀ J u for one random v and u, from the tape and from a single difference. Each is (1, 1)."""
    u = random_upstream(subject.point[name].shape, seed=1)
    u /= norm(u) or 1
    numeric = central_difference(subject, subject.point, name, eps * u) / eps
    v = random_upstream(numeric.shape)
    gradient = subject.backward(subject.point, v, name)
    analytic = 0 if gradient is None else (gradient * u).sum()
    return np.full((1, 1), analytic), np.full((1, 1), numeric @ v)


@enable_grad
def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    fast_mode: bool = False,
) -> bool:
    """Compare every first derivative of `func` with a central difference. Use float64 inputs.

    `fast_mode` compares one random mixture of each input's derivatives, in a few calls.
    The error names the likely mistake, as `viz.check` does.
    """
    inputs = as_sequence(inputs)
    names = dict(zip(map(id, inputs), argument_names(func, len(inputs)), strict=True))
    points = {names[id(x)]: x for x in _varying(inputs)}  # a tensor that is given twice is one
    if not points:
        raise InputError("gradcheck needs an input with requires_grad=True")
    subject = on_tape(lambda: _flat_output(func, inputs), points)
    if fast_mode:
        pairs = (_projections(subject, name, eps) for name in points)
    else:
        with same_random_numbers():
            exact = jacobian_rows(_flat_output(func, inputs), list(points.values()), False)
        pairs = (_jacobians(subject, *both, eps) for both in zip(points, exact, strict=True))

    for number, (name, (analytic, numeric)) in enumerate(zip(points, pairs, strict=True)):
        wrong = np.argwhere(~np.isclose(analytic, numeric, rtol, atol))
        if len(wrong) and raise_exception:
            row, column = wrong[0]
            where = f"for output element {row} with respect to element {column}"
            raise GradcheckError(
                f"Jacobian mismatch {'in a random direction' if fast_mode else where} of input "
                f"{number}: the tape gives {analytic[row, column]:.6g}, finite differences give "
                f"{numeric[row, column]:.6g}.\n{_reasons(lambda: func(*inputs), points, name)}"
            )
        if len(wrong):
            return False
    return True


def _reasons(run: Callable[[], Any], points: dict[str, Tensor], failed: str) -> str:
    verdicts = judge(on_tape(run, points), list(points))
    lines = [str(v) for v in verdicts if v.status == "wrong" or v.name == failed]
    if not any(verdict.status == "wrong" for verdict in verdicts):
        dtype = points[failed].dtype
        cause = "a kink or an `eps` that does not suit the inputs can cause this mismatch"
        cause = cause if dtype is T.float64 else f"{dtype} is too coarse; use .double()"
        lines.append(f"A closer look finds no mistake: {cause}.")
    return legible("\n".join(lines))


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
