"""Newton's method: step to the bottom of the parabola that fits the loss here."""

import numpy as np

from tinygrad_cnn.autograd.functional import grad
from tinygrad_cnn.engine import enable_grad
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.optim.optimizer import Closure, Params
from tinygrad_cnn.optim.search import SearchOptimizer, as_vector, loss_at, single_number
from tinygrad_cnn.tensors import Tensor

# The dampings to try in turn, as shares of the largest curvature: none, then 1e-9 to 1e6.
DAMPINGS = [0.0, *np.logspace(-9, 6, 31)]
# A step is good enough once the loss falls by this share of what the parabola promised.
TRUST = 0.25


class Newton(SearchOptimizer):
    """w ← w − (|H| + λ)⁻¹ g, for the gradient g and the exact Hessian H.

    With the damping λ = 0 one step solves least squares. Where the loss is no parabola, λ rises
    until the loss falls as promised, which shortens the step and turns it towards −g. |H| is H
    with its eigenvalues made positive; H itself would lead to saddles and summits too.

    For n parameters a step takes n backward passes, n² numbers of memory and n³ operations, so a
    model with more than `max_parameters` is refused.
    """

    _ranges = {"max_parameters": (1,)}

    def __init__(self, params: Params, max_parameters: int = 2000) -> None:
        super().__init__(params, {"max_parameters": max_parameters})
        self._movable()

    def _movable(self) -> list[Tensor]:
        parameters = [parameter for parameter in self._parameters() if parameter.requires_grad]
        count, limit = sum(p.numel() for p in parameters), self.param_groups[0]["max_parameters"]
        if count == 0:
            raise InputError("Newton needs parameters with requires_grad=True, but got none")
        if count > limit:
            raise InputError(
                f"Newton takes at most {limit:,} parameters but got {count:,}: each step would "
                f"need {count:,} backward passes and a Hessian of {8 * count**2 / 1e6:,.0f} MB. "
                "Use Adam or SGD, freeze some layers, or raise max_parameters"
            )
        return parameters

    def _search(
        self, start: Array, parameters: list[Tensor], closure: Closure
    ) -> tuple[Array, float]:
        loss, gradient, hessian = derivatives(closure, parameters)
        if not all(np.isfinite(values).all() for values in (loss, gradient, hessian)):
            raise InputError(
                "Newton needs a finite loss, gradient and Hessian, but met NaN or inf (the loss "
                f"is {loss}); autograd.detect_anomaly() names the op that made it"
            )
        # Along the Hessian's eigenvectors the problem falls apart into n separate parabolas.
        curvatures, directions = np.linalg.eigh(hessian)
        curvatures, slopes = np.abs(curvatures), gradient @ directions
        scale = curvatures.max() or np.abs(slopes).max() or 1.0
        # A curvature below the rounding error is noise, and must not be divided by.
        noise = scale * max(np.finfo(parameter.array.dtype).eps for parameter in parameters)

        best, least = start, loss
        for damping in DAMPINGS:
            step = -slopes / (np.maximum(curvatures, noise) + damping * scale)
            promised = -(slopes @ step + curvatures @ step**2 / 2)
            point = start + directions @ step
            reached = loss_at(point, parameters, closure)
            if reached < least:
                best, least = point, reached
            if loss - reached >= TRUST * promised:
                break
        return best, least


@enable_grad
def derivatives(closure: Closure, parameters: list[Tensor]) -> tuple[float, Array, Array]:
    """The loss, its gradient (n,) and its Hessian (n, n). Row i is the gradient of gradient[i]."""
    loss = single_number(closure())
    if not (isinstance(loss, Tensor) and loss.requires_grad):
        raise InputError(
            "Newton's closure must return the loss as a Tensor that was computed from the "
            "parameters, without .item(), detach() or no_grad()"
        )
    gradients = grad(loss, parameters, create_graph=True, materialize_grads=True)
    slopes = [slope for gradient in gradients for slope in gradient.flatten()]
    hessian = np.zeros((len(slopes), len(slopes)))
    for row, slope in zip(hessian, slopes, strict=True):
        if slope.requires_grad:  # else the loss is linear in this parameter
            row[:] = as_vector(grad(slope, parameters, retain_graph=True, materialize_grads=True))
    return loss.item(), as_vector(gradients), hessian
