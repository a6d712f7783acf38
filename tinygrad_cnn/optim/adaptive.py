"""Adagrad, RMSprop and Adadelta. Each divides the gradient by some measure of its past size."""

from typing import Any

import numpy as np

from tinygrad_cnn.errors import within
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.steps import Settings, Written, apply_update
from tinygrad_cnn.optim.optimizer import Closure, GradientOptimizer, Group, Params, keywords


def adagrad_update(weights: Array, gradient: Array, total: Array, settings: Settings) -> Written:
    """One step for one parameter, in place. `total` is the sum of the squared gradients so far."""
    if settings.weight_decay:
        gradient = gradient + settings.weight_decay * weights
    total += gradient * gradient
    weights -= settings.lr * gradient / (np.sqrt(total) + settings.eps)
    return weights, total


class Adagrad(GradientOptimizer):
    """weights −= lr · gradient / (√(the sum of all its squares so far) + eps).

    At step t = 1, 2, ... the rate is lr / (1 + (t − 1) · lr_decay).
    """

    def step(self, closure: Closure | None = None) -> Any:
        """Run `adagrad_update` on each parameter with a gradient, as `SGD.step` does."""
        loss = self._run_closure(closure)
        for group, settings in self._each_group("eps", "weight_decay"):
            for parameter, weights, gradient in self._each_parameter(group):
                slowdown = 1 + (self._count_step(parameter) - 1) * group["lr_decay"]
                settings.lr = float(group["lr"] / slowdown)
                total = self._remembered(parameter, "sum", group["initial_accumulator_value"])
                apply_update(weights, gradient, [total], adagrad_update, settings)
        return loss

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(params, keywords(locals()))


def rmsprop_update(
    weights: Array,
    gradient: Array,
    square: Array,
    velocity: Array | None,
    mean: Array | None,
    settings: Settings,
) -> Written:
    """One step for one parameter, in place. `square` is a running average of gradient².

    `velocity` is None without momentum, and `mean` is None unless `centered` is set.
    """
    alpha = settings.alpha
    if settings.weight_decay:
        gradient = gradient + settings.weight_decay * weights
    square *= alpha
    square += (1 - alpha) * gradient * gradient
    variance = square
    if mean is not None:
        mean += (1 - alpha) * (gradient - mean)
        variance = square - mean * mean
    change = gradient / (np.sqrt(variance) + settings.eps)
    if velocity is not None:
        velocity *= settings.momentum
        velocity += change
        change = velocity
    weights -= settings.lr * change
    return weights, square, velocity, mean


class RMSprop(GradientOptimizer):
    """weights −= lr · gradient / (√(a running average of its square) + eps).

    `alpha` says how much of the average a step keeps. `centered` subtracts the squared average
    gradient first, which leaves a variance.
    """

    def step(self, closure: Closure | None = None) -> Any:
        """Run `rmsprop_update` on each parameter with a gradient, as `SGD.step` does."""
        loss = self._run_closure(closure)
        for group, settings in self._each_group("lr", "alpha", "eps", "weight_decay", "momentum"):
            for parameter, weights, gradient in self._each_parameter(group):
                self._count_step(parameter)
                square, velocity = self._remembered(parameter, "square_avg"), None
                if settings.momentum:
                    velocity = self._remembered(parameter, "momentum_buffer")
                mean = self._remembered(parameter, "grad_avg") if group["centered"] else None
                apply_update(weights, gradient, [square, velocity, mean], rmsprop_update, settings)
        return loss

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, keywords(locals()))


def adadelta_update(
    weights: Array, gradient: Array, square: Array, change_square: Array, settings: Settings
) -> Written:
    """One step for one parameter, in place.

    `square` and `change_square` are running averages of gradient² and of change².
    """
    rho, eps = settings.rho, settings.eps
    if settings.weight_decay:
        gradient = gradient + settings.weight_decay * weights
    square *= rho
    square += (1 - rho) * gradient * gradient
    change = gradient * np.sqrt((change_square + eps) / (square + eps))
    change_square *= rho
    change_square += (1 - rho) * change * change
    weights -= settings.lr * change
    return weights, square, change_square


class Adadelta(GradientOptimizer):
    """weights −= lr · Δ, where Δ = gradient · √((average Δ² + eps) / (average gradient² + eps)).

    `rho` says how much of each average a step keeps. Past steps set the scale, so `lr` can be 1.
    """

    def step(self, closure: Closure | None = None) -> Any:
        """Run `adadelta_update` on each parameter with a gradient, as `SGD.step` does."""
        loss = self._run_closure(closure)
        for group, settings in self._each_group("lr", "rho", "eps", "weight_decay"):
            for parameter, weights, gradient in self._each_parameter(group):
                self._count_step(parameter)
                square = self._remembered(parameter, "square_avg")
                change_square = self._remembered(parameter, "acc_delta")
                apply_update(weights, gradient, [square, change_square], adadelta_update, settings)
        return loss

    def __init__(
        self,
        params: Params,
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, keywords(locals()))

    def _check(self, group: Group) -> None:
        super()._check(group)
        within("Adadelta's rho", group["rho"], 0, 1)
