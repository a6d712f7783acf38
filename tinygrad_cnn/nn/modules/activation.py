"""Activation layers. `nn.functional` holds the formulas."""

from typing import Any

from tinygrad_cnn.nn import functional as F
from tinygrad_cnn.nn import init
from tinygrad_cnn.nn.modules.module import Module
from tinygrad_cnn.nn.parameter import blank_parameter
from tinygrad_cnn.tensors import Tensor


class _Activation(Module):
    """An activation that, with `inplace=True`, also writes its result into its input."""

    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace

    def extra_repr(self) -> str:
        """The settings, and `inplace` if it is on."""
        flag = "inplace=True" if self.inplace else ""
        return ", ".join(filter(None, [super().extra_repr(), flag]))


class ReLU(_Activation):
    """max(x, 0)."""

    def forward(self, input: Tensor) -> Tensor:
        """(*) → (*), element by element."""
        return F.relu(input, self.inplace)


class ReLU6(_Activation):
    """x held between 0 and 6."""

    def forward(self, input: Tensor) -> Tensor:
        """(*) → (*), element by element."""
        return F.relu6(input, self.inplace)


class LeakyReLU(_Activation):
    """x above zero, and negative_slope · x below."""

    _shown = ("negative_slope",)

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.negative_slope = negative_slope

    def forward(self, input: Tensor) -> Tensor:
        """(*) → (*), element by element."""
        return F.leaky_relu(input, self.negative_slope, self.inplace)


class PReLU(Module):
    """x above zero, and weight · x below. It learns one slope in all, or one for each channel."""

    _shown = ("num_parameters",)

    def __init__(
        self, num_parameters: int = 1, init: float = 0.25, device: Any = None, dtype: Any = None
    ) -> None:
        super().__init__()
        self.num_parameters, self.init = num_parameters, init
        self.weight = blank_parameter((num_parameters,), device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Set every slope to `init`."""
        init.constant_(self.weight, self.init)

    def forward(self, input: Tensor) -> Tensor:
        """(N, C, ...) → the same shape."""
        return F.prelu(input, self.weight)


class Hardtanh(_Activation):
    """x held between min_val and max_val."""

    _shown = ("min_val", "max_val")

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.min_val, self.max_val = min_val, max_val

    def forward(self, input: Tensor) -> Tensor:
        """(*) → (*), element by element."""
        return F.hardtanh(input, self.min_val, self.max_val, self.inplace)


class Hardsigmoid(_Activation):
    """relu6(x + 3) / 6."""

    extra_repr = Module.extra_repr

    def forward(self, input: Tensor) -> Tensor:
        """(*) → (*), element by element."""
        return F.hardsigmoid(input, self.inplace)


class Hardswish(_Activation):
    """x · hardsigmoid(x)."""

    extra_repr = Module.extra_repr

    def forward(self, input: Tensor) -> Tensor:
        """(*) → (*), element by element."""
        return F.hardswish(input, self.inplace)


class ELU(_Activation):
    """x above zero, and alpha · (eˣ − 1) below."""

    _shown = ("alpha",)

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.alpha = alpha

    def forward(self, input: Tensor) -> Tensor:
        """(*) → (*), element by element."""
        return F.elu(input, self.alpha, self.inplace)


class SELU(_Activation):
    """1.0507 · elu(x, alpha=1.6733), which keeps a signal at mean 0 and variance 1."""

    def forward(self, input: Tensor) -> Tensor:
        """(*) → (*), element by element."""
        return F.selu(input, self.inplace)


class SiLU(_Activation):
    """x · σ(x), also called swish."""

    def forward(self, input: Tensor) -> Tensor:
        """(*) → (*), element by element."""
        return F.silu(input, self.inplace)


class Mish(_Activation):
    """x · tanh(softplus(x))."""

    def forward(self, input: Tensor) -> Tensor:
        """(*) → (*), element by element."""
        return F.mish(input, self.inplace)


class GELU(Module):
    """x · Φ(x), where Φ is the standard normal distribution function."""

    def __init__(self, approximate: str = "none") -> None:
        super().__init__()
        self.approximate = approximate

    def forward(self, input: Tensor) -> Tensor:
        """(*) → (*), element by element."""
        return F.gelu(input, self.approximate)

    def extra_repr(self) -> str:
        """The approximation."""
        return f"approximate={self.approximate!r}"


class Softplus(Module):
    """log(1 + exp(beta · x)) / beta: a smooth ReLU."""

    _shown = ("beta", "threshold")

    def __init__(self, beta: float = 1.0, threshold: float = 20.0) -> None:
        super().__init__()
        self.beta, self.threshold = beta, threshold

    def forward(self, input: Tensor) -> Tensor:
        """(*) → (*), element by element."""
        return F.softplus(input, self.beta, self.threshold)


class Sigmoid(Module):
    """σ(x) = 1 / (1 + e⁻ˣ)."""

    def forward(self, input: Tensor) -> Tensor:
        """(*) → (*), element by element."""
        return F.sigmoid(input)


class LogSigmoid(Module):
    """log σ(x)."""

    def forward(self, input: Tensor) -> Tensor:
        """(*) → (*), element by element."""
        return F.logsigmoid(input)


class Tanh(Module):
    """(eˣ − e⁻ˣ) / (eˣ + e⁻ˣ)."""

    def forward(self, input: Tensor) -> Tensor:
        """(*) → (*), element by element."""
        return F.tanh(input)


class _AlongClasses(Module):
    _shown = ("dim",)

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim


class Softmax(_AlongClasses):
    """eˣ / Σ eˣ along `dim`: scores become probabilities."""

    def forward(self, input: Tensor) -> Tensor:
        """(*) → (*). The results along `dim` add up to 1."""
        return F.softmax(input, self.dim)


class LogSoftmax(_AlongClasses):
    """x − log Σ eˣ along `dim`: scores become log-probabilities."""

    def forward(self, input: Tensor) -> Tensor:
        """(*) → (*). Their exponentials along `dim` add up to 1."""
        return F.log_softmax(input, self.dim)
