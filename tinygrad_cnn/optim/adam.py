"""Adam: momentum, with each weight's step scaled by the usual size of its gradient."""

import math
from typing import Any

import numpy as np

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.steps import Settings, Written, apply_update, assign
from tinygrad_cnn.optim.optimizer import Closure, GradientOptimizer, Group, Params, keywords
from tinygrad_cnn.tensors import Tensor


def adam_update(
    weights: Array,
    gradient: Array,
    mean: Array,
    square: Array,
    peak: Array | None,
    settings: Settings,
) -> Written:
    """Step number `step` = 1, 2, ... for one parameter, in place.

    `mean` and `square` are running averages of the gradient and of its square. They start at 0, so
    each is divided by 1 − beta ** step. `peak` is None except in AMSGrad.
    """
    lr, beta1, beta2, step = settings.lr, settings.beta1, settings.beta2, settings.step
    if settings.weight_decay and settings.decoupled_weight_decay:  # AdamW
        weights *= 1 - lr * settings.weight_decay
    elif settings.weight_decay:
        gradient = gradient + settings.weight_decay * weights
    mean += (1 - beta1) * (gradient - mean)
    square *= beta2
    square += (1 - beta2) * gradient * gradient
    size = square
    if peak is not None:  # use the largest square so far
        size = peak = assign(peak, np.maximum(square, peak))
    spread = np.sqrt(size) / math.sqrt(1 - beta2**step) + settings.eps

    weights -= lr / (1 - beta1**step) * mean / spread

    return weights, mean, square, peak


class Adam(GradientOptimizer):
    """weights −= lr · m / (√v + eps), for running averages m of the gradient and v of its square.

    `betas` say how much of each average a step keeps. `amsgrad` uses the largest v so far.
    """

    def step(self, closure: Closure | None = None) -> Any:
        """Run `adam_update` on each parameter with a gradient, as `SGD.step` does."""
        loss = self._run_closure(closure)
        names = "lr", "eps", "weight_decay", "decoupled_weight_decay"
        for group, settings in self._each_group(*names):
            settings.beta1, settings.beta2 = map(float, group["betas"])
            for parameter, weights, gradient in self._each_parameter(group):
                settings.step = self._count_step(parameter)
                mean = self._remembered(parameter, "exp_avg")
                square = self._remembered(parameter, "exp_avg_sq")
                peak = self._remembered(parameter, "max_exp_avg_sq") if group["amsgrad"] else None
                apply_update(weights, gradient, [mean, square, peak], adam_update, settings)
        return loss

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        super().__init__(params, keywords(locals()))

    def _check(self, group: Group) -> None:
        super()._check(group)
        if len(group["betas"]) != 2 or not all(0 <= beta < 1 for beta in group["betas"]):
            raise InputError(f"betas must be two numbers in [0, 1); got {group['betas']}")
        if len({isinstance(beta, Tensor) for beta in group["betas"]}) > 1:
            raise InputError(f"betas must be both floats or both tensors; got {group['betas']}")


class AdamW(Adam):
    """weights −= lr · weight_decay · weights, then Adam's step: the decay is in neither average."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(params, **keywords(locals()), decoupled_weight_decay=True)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for group in self.param_groups:  # also if the state was saved by Adam
            group["decoupled_weight_decay"] = True
