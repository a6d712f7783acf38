"""Ways to fill a layer's weights. Each works in place and stays off the tape.

Xavier's and Kaiming's schemes scale the weights so that a signal keeps its variance from layer to
layer. They use the fans: how many inputs one output reads, and how many outputs one input feeds.
"""

import math

import numpy as np

from tinygrad_cnn import tensors as T
from tinygrad_cnn.engine import no_grad
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.nn.arguments import one_of
from tinygrad_cnn.tensors import Generator, Tensor

_LINEAR = ("linear", "sigmoid", "conv1d", "conv2d", "conv_transpose1d", "conv_transpose2d")
_GAINS = dict.fromkeys(_LINEAR, 1) | {"tanh": 5 / 3, "relu": math.sqrt(2), "selu": 3 / 4}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor that makes up for what `nonlinearity` takes from a signal's size."""
    if one_of("nonlinearity", nonlinearity, [*_GAINS, "leaky_relu"]) == "leaky_relu":
        slope = 0.01 if param is None else param
        return math.sqrt(2 / (1 + slope**2))
    return _GAINS[nonlinearity]


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    if len(tensor.shape) < 2:
        raise InputError(
            f"fans need a weight of at least 2 dimensions; got shape {tuple(tensor.shape)}. "
            "Fill biases and norm scales with zeros_, ones_ or constant_"
        )
    outputs, inputs, *kernel = tensor.shape
    return inputs * math.prod(kernel), outputs * math.prod(kernel)


def uniform_(
    tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Uniform between `a` and `b`."""
    with no_grad():
        return tensor.uniform_(a, b, generator=generator)


def normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Normal, with this mean and standard deviation."""
    with no_grad():
        return tensor.normal_(mean, std, generator=generator)


def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:
    """Normal, but only within [a, b]: a draw that falls outside is drawn again."""
    peak = min(max(mean, a), b)
    if not (a < b and abs(peak - mean) < 10 * std):
        raise InputError(f"trunc_normal_ cannot reach [{a}, {b}] from mean {mean} with std {std}")
    inside = (math.erf((b - mean) / std / 2**0.5) - math.erf((a - mean) / std / 2**0.5)) / 2
    values = T.empty_like(tensor)
    waiting = T.ones_like(tensor, dtype=T.bool)
    while waiting.any():
        draws = T.empty_like(tensor)
        if inside > 0.3:
            normal_(draws, mean, std, generator)
            rejected = (draws < a) | (draws > b)
        else:  # few normal draws would land inside, so thin out uniform ones to the same curve
            uniform_(draws, max(a, peak - 6 * std), min(b, peak + 6 * std), generator)
            log_height = ((peak - mean) ** 2 - (draws - mean) ** 2) / (2 * std**2)
            rejected = uniform_(T.empty_like(tensor), generator=generator).log() > log_height
        values, waiting = T.where(waiting, draws, values), waiting & rejected
    with no_grad():
        return tensor.copy_(values)


def constant_(tensor: Tensor, val: float) -> Tensor:
    """`val` everywhere."""
    with no_grad():
        return tensor.fill_(val)


def zeros_(tensor: Tensor) -> Tensor:
    """0 everywhere."""
    return constant_(tensor, 0)


def ones_(tensor: Tensor) -> Tensor:
    """1 everywhere."""
    return constant_(tensor, 1)


def eye_(tensor: Tensor) -> Tensor:
    """The identity matrix: 1 on the diagonal and 0 elsewhere."""
    if len(tensor.shape) != 2:
        raise InputError(f"eye_ fills a matrix; got shape {tuple(tensor.shape)}")
    with no_grad():
        return tensor.copy_(T.eye(*tensor.shape))


def _xavier_std(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / max(sum(_calculate_fan_in_and_fan_out(tensor)), 1))


def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Uniform, with standard deviation gain · √(2 / (fan_in + fan_out))."""
    bound = math.sqrt(3) * _xavier_std(tensor, gain)
    return uniform_(tensor, -bound, bound, generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Normal, with standard deviation gain · √(2 / (fan_in + fan_out))."""
    return normal_(tensor, 0.0, _xavier_std(tensor, gain), generator)


def _kaiming_std(tensor: Tensor, a: float, mode: str, nonlinearity: str) -> float:
    fan_in, fan_out = _calculate_fan_in_and_fan_out(tensor)
    fan = fan_in if one_of("mode", mode.lower(), ["fan_in", "fan_out"]) == "fan_in" else fan_out
    return calculate_gain(nonlinearity, a) / math.sqrt(max(fan, 1))


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Uniform, with standard deviation gain / √fan. `a` is the leaky ReLU's slope."""
    bound = math.sqrt(3) * _kaiming_std(tensor, a, mode, nonlinearity)
    return uniform_(tensor, -bound, bound, generator)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Normal, with standard deviation gain / √fan. `a` is the leaky ReLU's slope."""
    return normal_(tensor, 0.0, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """A random matrix with orthonormal rows or columns, whichever are fewer, times `gain`."""
    fan_in, _ = _calculate_fan_in_and_fan_out(tensor)
    draws = T.empty(tensor.shape[0], fan_in, dtype=tensor.dtype, device="cpu")
    matrix = normal_(draws, generator=generator).numpy()
    wide = matrix.shape[0] < matrix.shape[1]
    q, r = np.linalg.qr(matrix.T if wide else matrix)
    q *= np.sign(np.diag(r)) * gain  # with these signs, every orthogonal matrix is equally likely
    with no_grad():
        return tensor.copy_(T.tensor(q.T if wide else q).reshape(tensor.shape))


def reset_affine_(weight: Tensor, bias: Tensor | None) -> None:
    """The default for dense and convolution layers: uniform within ±1 / √fan_in."""
    fan_in, _ = _calculate_fan_in_and_fan_out(weight)
    bound = 1 / math.sqrt(fan_in) if fan_in else 0
    kaiming_uniform_(weight, a=math.sqrt(5))  # this slope gives the same bound
    if bias is not None:
        uniform_(bias, -bound, bound)


# The spellings without an underscore, which older courses use.
uniform, normal, constant, orthogonal = uniform_, normal_, constant_, orthogonal_
xavier_uniform, xavier_normal = xavier_uniform_, xavier_normal_
kaiming_uniform, kaiming_normal = kaiming_uniform_, kaiming_normal_
