"""Normalization layers that treat each sample alone, the same in training and evaluation."""

from collections.abc import Sequence
from typing import Any

from tinygrad_cnn.nn import functional as F
from tinygrad_cnn.nn import init
from tinygrad_cnn.nn.arguments import Sizes
from tinygrad_cnn.nn.functional.normalization import check_groups
from tinygrad_cnn.nn.modules.module import Module
from tinygrad_cnn.nn.parameter import blank_parameter
from tinygrad_cnn.tensors import Tensor


class _Norm(Module):
    """If `affine`, it learns a scale and a shift to apply after normalizing."""

    def __init__(
        self, shape: tuple[int, ...], eps: float, affine: bool, bias: bool, device: Any, dtype: Any
    ) -> None:
        super().__init__()
        self.eps = eps
        for name, wanted in (("weight", affine), ("bias", affine and bias)):
            self.register_parameter(name, blank_parameter(shape, device, dtype) if wanted else None)

    def reset_parameters(self) -> None:
        """Set the weight to 1 and the bias to 0."""
        if self.weight is not None:
            init.ones_(self.weight)
        if self.bias is not None:
            init.zeros_(self.bias)


class LayerNorm(_Norm):
    """(x − mean) / √(var + eps) · weight + bias, over the last axes, of `normalized_shape`."""

    _shown = ("eps", "elementwise_affine")

    def __init__(
        self,
        normalized_shape: Sizes,
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        sizes = normalized_shape if isinstance(normalized_shape, Sequence) else [normalized_shape]
        super().__init__(tuple(sizes), eps, elementwise_affine, bias, device, dtype)
        self.normalized_shape, self.elementwise_affine = tuple(sizes), elementwise_affine
        self.reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        """(*, *normalized_shape) → the same shape."""
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        """The settings, as PyTorch prints them."""
        return f"{self.normalized_shape}, {super().extra_repr()}, bias={self.bias is not None}"


class GroupNorm(_Norm):
    """(x − mean) / √(var + eps) · weight + bias, over each group of each sample's channels."""

    _shown = ("eps", "affine")

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        check_groups(num_groups, num_channels)
        super().__init__((num_channels,), eps, affine, bias, device, dtype)
        self.num_groups, self.num_channels, self.affine = num_groups, num_channels, affine
        self.reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        """(N, num_channels, ...) → the same shape."""
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        """The settings, as PyTorch prints them."""
        sizes = f"{self.num_groups}, {self.num_channels}"
        return f"{sizes}, {super().extra_repr()}, bias={self.bias is not None}"


class LocalResponseNorm(Module):
    """AlexNet's: x / (k + alpha · mean of x² over `size` neighbouring channels) ** beta."""

    _shown = ("alpha", "beta", "k")

    def __init__(self, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> None:
        super().__init__()
        self.size, self.alpha, self.beta, self.k = size, alpha, beta, k

    def forward(self, input: Tensor) -> Tensor:
        """(N, C, ...) → the same shape."""
        return F.local_response_norm(input, self.size, self.alpha, self.beta, self.k)

    def extra_repr(self) -> str:
        """The settings, as PyTorch prints them."""
        return f"{self.size}, {super().extra_repr()}"
