"""Losses for choosing one of C classes. Scores are (N, C), (N, C, ...) or a single (C,)."""

import math

from tinygrad_cnn import tensors as T
from tinygrad_cnn.errors import InputError, within
from tinygrad_cnn.nn.arguments import require_float, require_tensor
from tinygrad_cnn.nn.functional.dense import require_labels
from tinygrad_cnn.nn.functional.losses import CHANGED_BATCH, reduced, reduction_of
from tinygrad_cnn.ops import losses
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.tensors.precision import in_float32


@in_float32
def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """−input[i, target[i]], for log-probabilities (N, C, ...) and labels (N, ...)."""
    reduction = reduction_of(size_average, reduce, reduction)
    _check_scores("nll_loss", input, target, weight)
    return _label_loss("nll_loss", input, target, weight, ignore_index, reduction, 0)


@in_float32
def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """−log softmax(input)[i, target[i]], for raw scores (N, C, ...), also called logits.

    `target` holds integer labels (N, ...), or probabilities in the input's shape. `weight` has one
    factor for each class, and samples labelled `ignore_index` are left out.
    """
    reduction, smoothing = reduction_of(size_average, reduce, reduction), float(label_smoothing)
    _check_scores("cross_entropy", input, target, weight)
    within("label_smoothing", smoothing, 0, 1)
    if weight is None and _is_plain(input, target, ignore_index, reduction):
        count = len(target) if reduction == "mean" else 1
        return losses.cross_entropy(input, target, smoothing, count)

    axis = min(1, input.ndim - 1)
    log_probs = input.log_softmax(axis)
    if target.shape != input.shape or not target.is_floating_point():
        return _label_loss(
            "cross_entropy", log_probs, target, weight, ignore_index, reduction, smoothing
        )
    if ignore_index >= 0:
        raise InputError("ignore_index needs integer labels as the target, not probabilities")
    if smoothing:
        target = target * (1 - smoothing) + smoothing / input.shape[axis]
    return reduced(-(_by_class(log_probs, weight) * target).sum(axis), reduction)


def _check_scores(name: str, input: Tensor, target: Tensor, weight: Tensor | None) -> None:
    require_float(name, input, weight=weight)
    require_tensor(name, target)
    shape = input.array.shape
    classes = shape[1:2] or shape
    if classes in ((), (0,)):
        raise InputError(f"{name} expects scores of shape (batch, classes) but got {shape}")
    if weight is not None and weight.shape != classes:
        raise InputError(
            f"{name} expects one weight a class, shape {classes}, but got {tuple(weight.shape)}"
        )


def _is_plain(input: Tensor, target: Tensor, ignore_index: int, reduction: str) -> bool:
    """Whether this is the everyday case, which one op computes: (N, C) against N valid labels."""
    shape, labels = input.array.shape, target.array
    return (
        reduction != "none"
        and len(shape) == 2
        and labels.shape == shape[:1] != (0,)
        and labels.dtype.kind in "iu"
        and not 0 <= ignore_index < shape[1]
        and int(labels.astype("uint64").max()) < shape[1]  # a negative label wraps to a huge one
    )


def _by_class(scores: Tensor, weight: Tensor | None) -> Tensor:
    return scores if weight is None else scores * weight.reshape(-1, *[1] * (scores.ndim - 2))


def _label_loss(
    name: str,
    log_probs: Tensor,
    labels: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    reduction: str,
    smoothing: float,
) -> Tensor:
    """The negative log-likelihood of the labels. Unusual settings are composed of smaller ops."""
    if not smoothing and _is_plain(log_probs, labels, ignore_index, reduction):
        if weight is None:
            return losses.nll(log_probs, labels, len(labels) if reduction == "mean" else 1)
        loss = losses.nll(log_probs * weight, labels, 1)
        return loss / weight[labels.long()].sum() if reduction == "mean" else loss
    axis = min(1, log_probs.ndim - 1)
    expected = (*log_probs.shape[:axis], *log_probs.shape[axis + 1 :])
    if axis == 0 and labels.shape == (1,):
        labels = labels.reshape(())
    if labels.shape != expected:
        fits = labels.numel() == math.prod(expected)
        cure = f"use target.reshape({expected})" if fits else CHANGED_BATCH
        if labels.shape == log_probs.shape:
            cure = f"for one-hot rows use target.argmax({axis})"
        raise InputError(
            f"{name} expects labels of shape {expected} for scores of shape "
            f"{tuple(log_probs.shape)} but got {tuple(labels.shape)}; {cure}"
        )
    if labels.array.dtype.kind in "iu":
        labels = labels.long()  # a narrower type cannot hold ignore_index
    kept = labels != ignore_index
    labels = labels * kept
    require_labels(name, labels, log_probs.shape[axis], "Give the model one output for each class")

    scores = _by_class(log_probs, weight)
    picked = scores.gather(axis, labels.unsqueeze(axis)).squeeze(axis)
    if smoothing:
        picked = (1 - smoothing) * picked + smoothing * scores.mean(axis)
    loss = T.where(kept, -picked, 0.0)
    if reduction != "mean":
        return reduced(loss, reduction)
    total = (kept if weight is None else weight[labels] * kept).sum()
    return loss.sum() / total
