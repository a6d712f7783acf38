"""One optimizer step for one parameter. The parameter and its state change in place.

The fused forms compile these very formulas for one vector at a time. So each takes its arrays
first, uses only operators and the functions in `fused/simd/lanes.py`, and returns what it wrote.
"""

import math
from typing import TypeAlias

import numpy as np

from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.dispatch import kernel

Written: TypeAlias = tuple[Array | None, ...]  # the parameter, then its state


def assign(target: Array, values: Array) -> Array:
    """Overwrite `target`, and return it."""
    target[...] = values
    return target


@kernel
def sgd_step(
    parameter: Array,
    gradient: Array,
    velocity: Array | None,
    first: bool,
    lr: float,
    momentum: float,
    dampening: float,
    weight_decay: float,
    nesterov: bool,
) -> Written:
    """velocity = momentum * velocity + (1 - dampening) * gradient; parameter -= lr * velocity.

    Without momentum `velocity` is None. The `first` step sets it to the gradient, undampened.
    """
    if weight_decay:
        gradient = gradient + weight_decay * parameter
    if velocity is not None:
        if first:
            velocity = assign(velocity, gradient)
        else:
            velocity *= momentum
            velocity += (1 - dampening) * gradient if dampening else gradient
        gradient = gradient + momentum * velocity if nesterov else velocity
    parameter -= lr * gradient
    return parameter, velocity


@kernel
def adam_step(
    parameter: Array,
    gradient: Array,
    mean: Array,
    square: Array,
    peak: Array | None,
    step: int,
    lr: float,
    beta1: float,
    beta2: float,
    eps: float,
    weight_decay: float,
    decoupled: bool,
) -> Written:
    """parameter -= lr * mean / (sqrt(square) + eps), for `step` = 1, 2, ...

    `mean` and `square` are running averages of the gradient and its square. They start at 0, so
    each is divided by 1 - beta ** step. AMSGrad uses `peak`, the largest `square` so far.
    AdamW's `decoupled` decay shrinks the parameter itself, where Adam's joins the gradient.
    """
    if weight_decay and decoupled:
        parameter *= 1 - lr * weight_decay
    elif weight_decay:
        gradient = gradient + weight_decay * parameter
    mean += (1 - beta1) * (gradient - mean)
    square *= beta2
    square += (1 - beta2) * gradient * gradient
    size = square
    if peak is not None:
        size = peak = assign(peak, np.maximum(square, peak))
    spread = np.sqrt(size) / math.sqrt(1 - beta2**step) + eps
    parameter -= lr / (1 - beta1**step) * mean / spread
    return parameter, mean, square, peak


@kernel
def adagrad_step(
    parameter: Array, gradient: Array, total: Array, lr: float, eps: float, weight_decay: float
) -> Written:
    """total += gradient²; parameter -= lr * gradient / (sqrt(total) + eps)."""
    if weight_decay:
        gradient = gradient + weight_decay * parameter
    total += gradient * gradient
    parameter -= lr * gradient / (np.sqrt(total) + eps)
    return parameter, total


@kernel
def rmsprop_step(
    parameter: Array,
    gradient: Array,
    square: Array,
    velocity: Array | None,
    mean: Array | None,
    lr: float,
    alpha: float,
    eps: float,
    weight_decay: float,
    momentum: float,
) -> Written:
    """parameter -= lr * gradient / (sqrt(square) + eps), for a running average `square`.

    `velocity` is None without momentum, and `mean` is None unless the square is to be centred.
    """
    if weight_decay:
        gradient = gradient + weight_decay * parameter
    square *= alpha
    square += (1 - alpha) * gradient * gradient
    variance = square
    if mean is not None:
        mean += (1 - alpha) * (gradient - mean)
        variance = square - mean * mean
    change = gradient / (np.sqrt(variance) + eps)
    if velocity is not None:
        velocity *= momentum
        velocity += change
        change = velocity
    parameter -= lr * change
    return parameter, square, velocity, mean


@kernel
def adadelta_step(
    parameter: Array,
    gradient: Array,
    square: Array,
    change_square: Array,
    lr: float,
    rho: float,
    eps: float,
    weight_decay: float,
) -> Written:
    """parameter -= lr * gradient * sqrt((change_square + eps) / (square + eps)).

    `square` and `change_square` are running averages of the squared gradients and changes.
    """
    if weight_decay:
        gradient = gradient + weight_decay * parameter
    square *= rho
    square += (1 - rho) * gradient * gradient
    change = gradient * np.sqrt((change_square + eps) / (square + eps))
    change_square *= rho
    change_square += (1 - rho) * change * change
    parameter -= lr * change
    return parameter, square, change_square
