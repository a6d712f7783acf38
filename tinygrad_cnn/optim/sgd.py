"""Stochastic gradient descent: move each weight a little way against its gradient."""

from typing import Any

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.steps import Settings, Written, apply_update
from tinygrad_cnn.optim.optimizer import Closure, GradientOptimizer, Group, Params, keywords


def sgd_update(
    weights: Array, gradient: Array, velocity: Array | None, settings: Settings
) -> Written:
    """One step for one parameter, in place. Without momentum, `velocity` is None."""
    lr, momentum, dampening = settings.lr, settings.momentum, settings.dampening
    if settings.weight_decay:  # pull the weights towards 0
        gradient = gradient + settings.weight_decay * weights
    if velocity is not None:  # keep moving the way that earlier gradients pointed
        velocity *= momentum
        velocity += (1 - dampening) * gradient if dampening else gradient
        gradient = gradient + momentum * velocity if settings.nesterov else velocity

    weights -= lr * gradient

    return weights, velocity


class SGD(GradientOptimizer):
    """weights −= lr · velocity, where velocity = momentum · velocity + (1 − dampening) · gradient.

    `weight_decay` adds that share of the weights to the gradient. `nesterov` looks one step of
    momentum ahead.
    """

    def step(self, closure: Closure | None = None) -> Any:
        """weights −= lr · gradient: run `sgd_update`, above, on each parameter with a gradient.

        `closure`, if given, computes the gradients first, and the loss that it gives is returned.
        """
        loss = self._run_closure(closure)
        names = "lr", "momentum", "dampening", "weight_decay", "nesterov"
        for group, settings in self._each_group(*names):
            for parameter, weights, gradient in self._each_parameter(group):
                velocity = None
                if settings.momentum:
                    # The first gradient counts in full.
                    first = self.state[parameter].get("momentum_buffer") is None
                    settings.dampening = 0.0 if first else float(group["dampening"])
                    velocity = self._remembered(parameter, "momentum_buffer")
                apply_update(weights, gradient, [velocity], sgd_update, settings)
        return loss

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(params, keywords(locals()))

    def _check(self, group: Group) -> None:
        super()._check(group)
        if group["nesterov"] and (not group["momentum"] or group["dampening"]):
            raise InputError(
                "Nesterov momentum requires a momentum and zero dampening; "
                f"got {group['momentum']} and {group['dampening']}"
            )
