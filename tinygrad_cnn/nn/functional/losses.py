"""Losses that compare numbers with numbers, element by element.

`reduction` is "mean", "sum" or "none". `size_average` and `reduce` are its older spelling.
"""

from itertools import zip_longest

from tinygrad_cnn import tensors as T
from tinygrad_cnn.errors import InputError, positive, within
from tinygrad_cnn.nn.arguments import one_of, require_float, require_tensor
from tinygrad_cnn.ops import activations, losses
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.tensors.dtypes import require_floating
from tinygrad_cnn.tensors.precision import in_float32

CHANGED_BATCH = "check the sizes, and that no view(-1, ...) changed the batch size"


def reduction_of(
    size_average: bool | None, reduce: bool | None, reduction: str, *extra: str
) -> str:
    """The reduction that the old or the new arguments ask for."""
    if size_average is None and reduce is None:
        return one_of("reduction", reduction, ("mean", "sum", "none", *extra))
    if isinstance(size_average, Tensor):
        raise InputError("build the loss first: criterion = Loss(); criterion(input, target)")
    if isinstance(size_average, str):
        raise InputError(f"that place is size_average's; write reduction={size_average!r}")
    if reduce is not None and not reduce:
        return "none"
    return "mean" if size_average is None or size_average else "sum"


def reduced(loss: Tensor, reduction: str) -> Tensor:
    """The mean or the sum of `loss`, or `loss` itself."""
    return loss if reduction == "none" else loss.sum() if reduction == "sum" else loss.mean()


def _check_pair(name: str, input: Tensor, target: Tensor) -> None:
    """Refuse unequal shapes: (N, 1) against (N,) would compare every pair, and still train.

    Leading axes of size 1 repeat nothing, so they may differ.
    """
    require_tensor(name, input)
    require_tensor(name, target)
    require_floating(name, (target if target.is_floating_point() else input).dtype)
    shapes = input.array.shape, target.array.shape
    pairs = list(zip_longest(*map(reversed, shapes), fillvalue=1))
    if any(a != b for a, b in pairs):
        cure = "use target.expand_as(input) to repeat it"
        if input.numel() == target.numel():
            cure = "use target.view_as(input)"
        elif any(a != b != 1 for a, b in pairs):
            cure = CHANGED_BATCH
        raise InputError(
            f"{name} expects input and target of one shape but got {shapes[0]} and {shapes[1]}; "
            f"{cure}"
        )


def _weighted(loss: Tensor, weight: Tensor | None) -> Tensor:
    return loss if weight is None else loss * weight.expand(loss.shape)


def _weighted_mean(loss: Tensor, weight: Tensor | None, reduction: str) -> Tensor:
    """Like `reduced`, but a weighted mean divides by the weights' total."""
    if weight is None or reduction != "mean":
        return reduced(_weighted(loss, weight), reduction)
    return _weighted(loss, weight).sum() / weight.expand(loss.shape).sum()


@in_float32
def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """(input − target)², for two tensors of one shape."""
    reduction = reduction_of(size_average, reduce, reduction)
    _check_pair("mse_loss", input, target)
    if reduction == "none" or weight is not None or input.dtype != target.dtype:
        return _weighted_mean((input - target) ** 2, weight, reduction)
    return losses.mse(input, target, input.numel() if reduction == "mean" else 1)


@in_float32
def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """|input − target|, for two tensors of one shape."""
    _check_pair("l1_loss", input, target)
    reduction = reduction_of(size_average, reduce, reduction)
    return _weighted_mean((input - target).abs(), weight, reduction)


@in_float32
def huber_loss(
    input: Tensor,
    target: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    weight: Tensor | None = None,
) -> Tensor:
    """error² / 2 up to `delta`, and delta · (|error| − delta / 2) beyond, for input − target."""
    _check_pair("huber_loss", input, target)
    positive("huber_loss's delta", delta)
    loss = _weighted(losses.huber(input - target, float(delta)), weight)
    return reduced(loss, reduction_of(None, None, reduction))


@in_float32
def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """error² / (2 · beta) up to `beta`, and |error| − beta / 2 beyond, for input − target."""
    _check_pair("smooth_l1_loss", input, target)
    within("smooth_l1_loss's beta", beta, 0)
    loss = losses.huber(input - target, float(beta)) if beta else (input - target).abs()
    loss = loss if beta in (0, 1) else loss / beta
    return reduced(loss, reduction_of(size_average, reduce, reduction))


def _check_float_pair(name: str, input: Tensor, target: Tensor) -> None:
    _check_pair(name, input, target)
    require_floating(f"{name}'s target", target.dtype)


@in_float32
def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """−target · log(input) − (1 − target) · log(1 − input), for probabilities."""
    name = "binary_cross_entropy"
    _check_float_pair(name, input, target)
    require_float(name, input, target=target)
    for role, values, cure in (
        ("input", input.array, "apply a sigmoid first, or use BCEWithLogitsLoss"),
        ("target", target.array, "scale it, and leave Normalize out of images that are targets"),
    ):
        if values.size and not (values.min() >= 0 and values.max() <= 1):
            cure = (
                "look for the NaN's source with viz.trace()" if (values != values).any() else cure
            )
            raise InputError(
                f"{name}: all elements of {role} should be between 0 and 1, but they go from "
                f"{values.min():.4g} to {values.max():.4g}; {cure}"
            )
    loss = _weighted(losses.binary_cross_entropy(input, target), weight)
    return reduced(loss, reduction_of(size_average, reduce, reduction))


@in_float32
def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """Binary cross-entropy of σ(input). `pos_weight` multiplies the term for the positive class."""
    _check_float_pair("binary_cross_entropy_with_logits", input, target)
    loss = losses.binary_cross_entropy_with_logits(input.to(target.dtype), target)
    if pos_weight is not None:
        loss = loss + _weighted(target * activations.softplus(-input), pos_weight - 1)
    return reduced(_weighted(loss, weight), reduction_of(size_average, reduce, reduction))


@in_float32
def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """target · (log target − input), where input holds log-probabilities.

    The divergence itself, averaged over samples, is `reduction="batchmean"`.
    """
    _check_float_pair("kl_div", input, target)
    reduction = reduction_of(size_average, reduce, reduction, "batchmean")
    if log_target:
        loss = target.exp() * (target - input)
    else:
        loss = target * (T.where(target == 0, 1.0, target).log() - input)  # 0 · log 0 is 0
    if reduction == "batchmean":
        return loss.sum() / (len(input) if input.ndim else 1)
    return reduced(loss, reduction)
