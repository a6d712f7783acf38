"""Helpers that act on all of a model's parameters at once."""

from collections.abc import Iterable

from tinygrad_cnn import tensors as T
from tinygrad_cnn.engine import no_grad
from tinygrad_cnn.errors import GradientError, InputError
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.tensors.precision import all_half, widened


def _gradients(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    listed = [parameters] if isinstance(parameters, Tensor) else parameters
    return [parameter.grad for parameter in listed if parameter.grad is not None]


@no_grad
def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Shrink the gradients, taken as one vector, to at most `max_norm`. Return their old norm."""
    gradients, p = _gradients(parameters), float(norm_type)
    if not gradients:
        return T.tensor(0.0)
    norm = T.norm(T.stack([T.norm(widened(gradient), p) for gradient in gradients]), p)
    if error_if_nonfinite and not norm.isfinite():
        raise GradientError(f"the gradients' norm is {norm.item()}, so they cannot be clipped")
    factor = max_norm / (norm.item() + 1e-6)
    if not factor >= 1:  # written so that a NaN norm spreads, and is seen
        for gradient in gradients:
            gradient.mul_(factor)
    return norm.half() if all_half(*gradients) else norm


@no_grad
def clip_grad_value_(
    parameters: Tensor | Iterable[Tensor], clip_value: float, foreach: bool | None = None
) -> None:
    """Hold each element of each gradient within ±`clip_value`."""
    for gradient in _gradients(parameters):
        gradient.clamp_(-clip_value, clip_value)


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """All the parameters, flattened and joined."""
    return T.cat([parameter.reshape(-1) for parameter in parameters])


@no_grad
def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Copy a vector laid out as `parameters_to_vector`'s back into the parameters."""
    listed = list(parameters)
    sizes = [parameter.numel() for parameter in listed]
    if vec.shape != (sum(sizes),):
        raise InputError(f"the parameters hold {sum(sizes)} numbers; got shape {tuple(vec.shape)}")
    for parameter, part in zip(listed, vec.split(sizes), strict=True):
        parameter.copy_(part.reshape(parameter.shape))
