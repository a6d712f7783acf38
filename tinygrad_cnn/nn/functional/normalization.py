"""Normalization: (x − mean) / √(var + eps) · weight + bias.

The kinds differ only in which elements share a mean and a variance, which a `Grouping` says.
"""

import math
from collections.abc import Sequence

from tinygrad_cnn import tensors as T
from tinygrad_cnn.engine import Op, mode
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.normalization import Grouping, moments
from tinygrad_cnn.nn.arguments import require_float
from tinygrad_cnn.nn.functional.padding import pad
from tinygrad_cnn.ops import normalization as ops
from tinygrad_cnn.tensors import Tensor, wrap
from tinygrad_cnn.tensors.precision import in_float32


def _check_channels(name: str, input: Tensor, *tensors: Tensor | None) -> None:
    """`tensors` are the weight and the bias, and then any running statistics."""
    roles = "weight", "bias", "running_mean", "running_var"
    per_channel = dict(zip(roles, tensors, strict=False))
    require_float(name, input, **per_channel)
    shape = input.array.shape
    if len(shape) < 2:
        raise InputError(f"{name} expects shape (batch, channels, ...) but got {shape}")
    for role, values in per_channel.items():
        if values is not None and values.array.shape != shape[1:2]:
            cure = f"build the layer for {shape[1]} channels"
            if values.array.shape == shape[-1:]:
                cure = f"if the channels are last, use x.movedim(-1, 1); otherwise {cure}"
            raise InputError(
                f"{name} got {shape[1]} channels (input shape {shape}) but a {role} of shape "
                f"{values.array.shape}; {cure}"
            )


@in_float32
def _standardize(
    x: Tensor,
    op: Op,
    grouping: Grouping,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    running: tuple[Tensor | None, Tensor | None] = (None, None),
    momentum: float = 0.0,
) -> Tensor:
    """Normalize each group by its own mean and variance, and move the `running` ones to them."""
    mean, var = mode.quietly.run(moments, x.array, grouping)
    output = op(x, weight, bias, wrap(mean), wrap(var), float(eps), grouping)
    count, share = grouping.members(), float(momentum)
    unbiased = count / max(count - 1, 1)
    for average, batch, factor in zip(running, (mean, var), (1, unbiased), strict=True):
        if average is not None and count:
            values = average.writable_array()
            if len(batch) != len(values):  # instance norm has statistics for each sample
                batch = batch.reshape(-1, len(values)).mean(0)
            old = values.astype(batch.dtype, copy=False)
            values[...] = (1 - share) * old + share * factor * batch
    return output


def _by_sample(shape: Sequence[int], groups: int) -> Grouping:
    """Each sample of (N, C, ...) has so many groups of channels."""
    (batch, channels, *size), ones = shape, [1] * (len(shape) - 2)
    split = groups, channels // max(groups, 1)
    return Grouping((batch, *split, *size), (batch, groups, 1, *ones), (1, *split, *ones))


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """(x − mean) / √(var + eps) · weight + bias, for each channel of (N, C, ...).

    Training takes the mean and variance over the batch and all positions, and updates the running
    ones. Evaluation uses the running ones. All four tensors of the layer are (C,).
    """
    _check_channels("batch_norm", input, weight, bias, running_mean, running_var)
    if eps < 0 or (training and eps == 0):
        raise InputError(f"batch_norm needs a positive eps, such as 1e-5; got {eps}")
    if not training:
        if running_mean is None or running_var is None:
            raise InputError("batch_norm needs running_mean and running_var, or training=True")
        return ops.frozen_batch_norm(input, weight, bias, running_mean, running_var, eps)
    shape = input.array.shape
    if shape[0] * math.prod(shape[2:]) == 1:
        raise InputError(
            f"Expected more than 1 value per channel when training, got input shape {shape}; "
            "call model.eval() for single samples, or pass drop_last=True to the DataLoader"
        )
    channels, running = Grouping.by_channel(shape), (running_mean, running_var)
    return _standardize(input, ops.batch_norm, channels, weight, bias, eps, running, momentum)


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """(x − mean) / √(var + eps) · weight + bias, over the last axes, of `normalized_shape`."""
    require_float("layer_norm", input, weight=weight, bias=bias)
    shape = tuple(normalized_shape)
    view, leading = input.array.shape, input.ndim - len(shape)
    found = [view[-len(shape) :], *(t.array.shape for t in (weight, bias) if t is not None)]
    if not shape or any(sizes != shape for sizes in found):
        raise InputError(
            f"layer_norm expects the input to end in, and weight and bias to have, shape {shape}; "
            f"got {', '.join(str(tuple(t.shape)) for t in (input, weight, bias) if t is not None)}"
        )
    samples = Grouping(view, view[:leading] + (1,) * len(shape), (1,) * leading + view[leading:])
    return _standardize(input, ops.layer_norm, samples, weight, bias, eps)


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """(x − mean) / √(var + eps) · weight + bias, over each group of channels in each sample.

    The input is (N, C, ...), and the weight and the bias are (C,).
    """
    _check_channels("group_norm", input, weight, bias)
    check_groups(num_groups, input.array.shape[1])
    groups = _by_sample(input.array.shape, num_groups)
    return _standardize(input, ops.group_norm, groups, weight, bias, eps)


def check_groups(groups: int, channels: int) -> None:
    """Refuse a number of groups that does not divide the channels."""
    if groups < 1 or channels % groups:
        raise InputError(
            f"groups must be a positive divisor of the {channels} channels; got {groups}"
        )


def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """(x − mean) / √(var + eps) · weight + bias, for each channel of each sample (N, C, ...)."""
    if not use_input_stats:
        return batch_norm(input, running_mean, running_var, weight, bias, False, momentum, eps)
    _check_channels("instance_norm", input, weight, bias, running_mean, running_var)
    if math.prod(input.shape[2:]) == 1:
        raise InputError(f"instance_norm needs more than one position; got {tuple(input.shape)}")
    maps, running = _by_sample(input.array.shape, input.shape[1]), (running_mean, running_var)
    return _standardize(input, ops.instance_norm, maps, weight, bias, eps, running, momentum)


@in_float32
def local_response_norm(
    input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Tensor:
    """AlexNet's: x / (k + alpha · mean of x² over `size` neighbouring channels) ** beta."""
    require_float("local_response_norm", input)
    if input.ndim < 3 or size < 1:
        raise InputError(
            "local_response_norm expects (batch, channels, ...) and a positive size; "
            f"got {tuple(input.shape)} and {size}"
        )
    squares = pad(input * input, (0, 0) * (input.ndim - 2) + (size // 2, (size - 1) // 2))
    total = sum(squares.narrow(1, start, input.shape[1]) for start in range(size))
    return input / (k + alpha / size * total) ** beta


@in_float32
def normalize(input: Tensor, p: float = 2.0, dim: int = 1, eps: float = 1e-12) -> Tensor:
    """x / max(‖x‖, eps): scale the vectors along `dim` to length 1."""
    return input / T.norm(input, p, dim, keepdim=True).clamp(min=eps)
