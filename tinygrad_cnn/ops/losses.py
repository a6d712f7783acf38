"""The common losses, each one step on the tape with its textbook gradient.

Those that take `n` divide their sum by it: the number of terms gives a mean, and 1 the sum.
"""

import numpy as np

from tinygrad_cnn.engine import op
from tinygrad_cnn.kernels import activations
from tinygrad_cnn.kernels import losses as kernels
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.kernels.elementwise import evaluate
from tinygrad_cnn.kernels.sums import total
from tinygrad_cnn.ops.pointwise import clamp, log, log1p, sigmoid
from tinygrad_cnn.ops.reductions import softmax
from tinygrad_cnn.ops.reuse import plain_arithmetic

_TINY = float(np.float32(1e-12))  # a divisor's floor, the same number in either precision


@plain_arithmetic
@op(
    prediction=lambda g, prediction, target, n: g * 2 / n * (prediction - target),
    target=lambda g, prediction, target, n: g * 2 / n * (target - prediction),
)
def mse(prediction: Array, target: Array, n: int) -> Array:
    """Σ (prediction − target)² / n."""
    squares = evaluate(prediction, _squared_error, target)
    return total(squares, tuple(range(squares.ndim)), False) / n


def _squared_error(prediction: Array, target: Array) -> Array:
    return (prediction - target) ** 2


@op(error=lambda g, error, delta: g * clamp(error, -delta, delta))
def huber(error: Array, delta: float) -> Array:
    """error² / 2 up to ±delta, and a straight line of that slope beyond."""
    return activations.huber(error, delta)


@op(log_probs=lambda g, one_hot, n: -g / n * one_hot, extra="one_hot")
def nll(log_probs: Array, labels: Array, n: int) -> tuple[Array, Array]:
    """−Σ log_probs[i, labels[i]] / n, for log_probs (N, C) and labels (N,)."""
    return kernels.nll(log_probs, labels, n)


@op(logits=lambda g, logits, one_hot, n: g / n * (softmax(logits, (1,)) - one_hot), extra="one_hot")
def cross_entropy(logits: Array, labels: Array, smoothing: float, n: int) -> tuple[Array, Array]:
    """−Σ log softmax(logits)[i, labels[i]] / n, for logits (N, C) and labels (N,).

    Smoothing takes that share of each one-hot row and spreads it evenly over the classes.
    """
    return kernels.cross_entropy(logits, labels, smoothing, n)


@op(
    p=lambda g, p, target: g * (p - target) / clamp(p * (1 - p), _TINY, 1),
    target=lambda g, p: g * (log1p(-p) - log(p)),
)
def binary_cross_entropy(p: Array, target: Array) -> Array:
    """−target · log p − (1 − target) · log(1 − p), for each element.

    The logarithms are held above −100, so that a certain, wrong answer has a finite loss.
    """
    log_yes, log_no = np.maximum(np.log(p), -100), np.maximum(np.log1p(-p), -100)
    return (target - 1) * log_no - target * log_yes


@op(
    logits=lambda g, logits, target: g * (sigmoid(logits) - target),
    target=lambda g, logits: -g * logits,
)
def binary_cross_entropy_with_logits(logits: Array, target: Array) -> Array:
    """The same for p = σ(logits), arranged so that nothing overflows."""
    return logits * ((logits > 0) - target) + activations.softplus(-np.abs(logits))
