"""Activation functions. With `inplace=True` the result is also written into the input."""

import math
from collections.abc import Callable
from typing import Any

from tinygrad_cnn import tensors as T
from tinygrad_cnn.errors import InputError, within
from tinygrad_cnn.nn.arguments import one_of, require_float, require_tensor
from tinygrad_cnn.ops import activations
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.tensors.aliasing.editing import edit
from tinygrad_cnn.tensors.precision import in_float32, is_half


def _elementwise(name: str, input: Tensor, inplace: bool, formula: Callable[..., Any]) -> Tensor:
    """`formula(input)` for a floating-point input, in place if asked."""
    require_float(name, input)
    formula = in_float32(formula) if is_half(input) else formula
    return edit(input, formula) if inplace else formula(input)


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """max(x, 0)."""
    require_tensor("relu", input)
    return input.relu_() if inplace else input.relu()


def relu_(input: Tensor) -> Tensor:
    """max(x, 0), in place."""
    return relu(input, inplace=True)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """x above zero, and negative_slope · x below."""
    slope = float(negative_slope)
    return _elementwise("leaky_relu", input, inplace, lambda x: activations.leaky_relu(x, slope))


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """x above zero, and weight · x below, for x (N, C, ...) and weight (1,) or (C,)."""
    require_float("prelu", input, weight=weight)
    channels = input.shape[1] if input.ndim > 1 else 1
    if weight.shape not in [(), (1,), (channels,)]:
        raise InputError(
            f"prelu expects a weight of shape (1,) or ({channels},) for {channels} channels "
            f"but got {weight.numel()} slopes of shape {tuple(weight.shape)}"
        )
    slope = weight.reshape((-1, *[1] * (input.ndim - 2)) if input.ndim else ())
    return input * T.where(input > 0, 1, slope)


def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """x held between min_val and max_val."""
    low, high = float(min_val), float(max_val)
    within("hardtanh's min_val", low, -math.inf, high)
    return _elementwise("hardtanh", input, inplace, lambda x: activations.hardtanh(x, low, high))


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """x held between 0 and 6."""
    return hardtanh(input, 0, 6, inplace)


def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """relu6(x + 3) / 6."""
    return _elementwise("hardsigmoid", input, inplace, activations.hardsigmoid)


def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """x · hardsigmoid(x)."""
    return _elementwise("hardswish", input, inplace, activations.hardswish)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """x above zero, and alpha · (eˣ − 1) below."""
    return _elementwise("elu", input, inplace, lambda x: activations.elu(x, float(alpha)))


def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """1.0507 · elu(x, alpha=1.6733), which keeps a signal at mean 0 and variance 1."""
    scale, alpha = 1.0507009873554805, 1.6732632423543772
    return _elementwise("selu", input, inplace, lambda x: scale * elu(x, alpha))


@in_float32
def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """x · Φ(x), where Φ is the standard normal distribution function."""
    require_float("gelu", input)
    if one_of("approximate", approximate, ["none", "tanh"]) == "tanh":
        inner = math.sqrt(2 / math.pi) * input * (1 + 0.044715 * input * input)
        return 0.5 * input * (1 + inner.tanh())
    return activations.gelu(input)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """x · σ(x), also called swish."""
    return _elementwise("silu", input, inplace, activations.silu)


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """x · tanh(softplus(x))."""
    return _elementwise("mish", input, inplace, lambda x: x * activations.softplus(x).tanh())


@in_float32
def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """log(1 + exp(beta · x)) / beta, and plain x where beta · x is above `threshold`."""
    require_float("softplus", input)
    scaled = input if beta == 1 else input * beta
    smooth = activations.softplus(scaled)
    smooth = smooth if beta == 1 else smooth / beta
    if input.dtype == T.float32 and threshold >= 20:  # past 20 the two agree to the last bit
        return smooth
    return T.where(scaled > threshold, input, smooth)


def logsigmoid(input: Tensor) -> Tensor:
    """log σ(x)."""
    require_float("logsigmoid", input)
    return -activations.softplus(-input)


def sigmoid(input: Tensor) -> Tensor:
    """σ(x) = 1 / (1 + e⁻ˣ)."""
    return T.sigmoid(input)


def tanh(input: Tensor) -> Tensor:
    """(eˣ − e⁻ˣ) / (eˣ + e⁻ˣ)."""
    return T.tanh(input)


def _class_axis(name: str, input: Tensor, dim: int | None) -> int:
    """`dim`, or with none PyTorch's old guess."""
    require_tensor(name, input)
    return int(input.ndim not in (0, 1, 3)) if dim is None else dim


def softmax(input: Tensor, dim: int | None = None, *, dtype: Any = None) -> Tensor:
    """eˣ / Σ eˣ along `dim`."""
    return T.softmax(input, _class_axis("softmax", input, dim), dtype)


def log_softmax(input: Tensor, dim: int | None = None, *, dtype: Any = None) -> Tensor:
    """x − log Σ eˣ along `dim`."""
    return T.log_softmax(input, _class_axis("log_softmax", input, dim), dtype)
