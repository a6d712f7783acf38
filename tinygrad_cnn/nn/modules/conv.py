"""Convolution layers. Conv2d comes first, and the others are variations on it."""

from collections.abc import Sequence
from typing import Any

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.nn import functional as F
from tinygrad_cnn.nn.arguments import Sizes, per_axis, sliding_window
from tinygrad_cnn.nn.functional.transposed import transposed_size
from tinygrad_cnn.nn.modules.conv_base import _ConvNd
from tinygrad_cnn.nn.modules.module import Module
from tinygrad_cnn.tensors import Tensor


class Conv2d(_ConvNd):
    """Slide F = `out_channels` filters over images of C = `in_channels` channels.

        out[n, f, y, x] = bias[f] + sum(weight[f] · the window of input[n] at position y, x)
        OH = (H + 2 · padding − dilation · (kernel_size − 1) − 1) // stride + 1, and likewise OW

    The layer learns `weight` (F, C / groups, kh, kw) and `bias` (F,). Each setting is a number or a
    (height, width) pair, and `padding="same"` keeps the size. With `groups`, each filter sees only
    its own group of the input channels.
    """

    def forward(self, input: Tensor) -> Tensor:
        """(N, C, H, W) → (N, F, OH, OW). N may be left out."""
        return self._conv_forward(input, self.weight, self.bias)

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        """Convolve with any weight, such as a masked one. Subclasses may call or override it."""
        padding, mode = self.padding, self.padding_mode
        if mode != "zeros":
            input, padding = F.pad(input, self._reversed_padding_repeated_twice, mode), 0
        return F.conv2d(input, weight, bias, self.stride, padding, self.dilation, self.groups)


class Conv1d(_ConvNd):
    """Conv2d for sequences. It learns `weight` (F, C / groups, kernel_size) and `bias` (F,).

    OL = (L + 2 · padding − dilation · (kernel_size − 1) − 1) // stride + 1.
    """

    axes = 1

    def forward(self, input: Tensor) -> Tensor:
        """(N, C, L) → (N, F, OL). N may be left out."""
        return self._conv_forward(input, self.weight, self.bias)

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding, mode = self.padding, self.padding_mode
        if mode != "zeros":
            input, padding = F.pad(input, self._reversed_padding_repeated_twice, mode), 0
        return F.conv1d(input, weight, bias, self.stride, padding, self.dilation, self.groups)


class ConvTranspose2d(_ConvNd):
    """Convolution's backward pass as a layer. It enlarges images by about `stride`.

        OH = (H − 1) · stride − 2 · padding + dilation · (kernel_size − 1) + output_padding + 1

    `weight` is (in_channels, out_channels / groups, kh, kw).
    """

    transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        if padding_mode != "zeros" or isinstance(padding, str):
            raise InputError(
                "ConvTranspose2d takes padding as numbers and only padding_mode 'zeros'; "
                f"got {padding!r} and {padding_mode!r}"
            )
        window = kernel_size, stride, padding, dilation
        super().__init__(in_channels, out_channels, *window, groups, bias, "zeros", device, dtype)
        self.output_padding = per_axis("output_padding", output_padding, 2)

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        """(N, C, H, W) → (N, F, OH, OW). Where several sizes fit, `output_size` picks one."""
        stride, padding, dilation = self.stride, self.padding, self.dilation
        extra = self._output_padding(
            input, output_size, stride, padding, self.kernel_size, 2, dilation
        )
        return F.conv_transpose2d(
            input, self.weight, self.bias, stride, padding, extra, self.groups, dilation
        )

    def _output_padding(
        self,
        input: Tensor,
        output_size: Sequence[int] | None,
        stride: Sequence[int],
        padding: Sizes,
        kernel_size: Sizes,
        num_spatial_dims: int,
        dilation: Sizes | None = None,
    ) -> list[int]:
        """The output padding that gives `output_size`. Subclasses may call or override it."""
        if output_size is None:
            return list(self.output_padding)
        window = sliding_window(num_spatial_dims, kernel_size, stride, padding, dilation or 1)
        least = transposed_size(input.shape[-2:], window)
        extra = [n - low for n, low in zip(output_size[-2:], least, strict=True)]
        if not all(0 <= more < step for more, step in zip(extra, stride, strict=True)):
            raise InputError(
                f"output_size {tuple(output_size)} must be {tuple(least)}, "
                f"or less than the stride {stride} above it"
            )
        return extra


class Unfold(Module):
    """im2col: (N, C, H, W) → (N, C·kh·kw, L), a column for each of the L windows."""

    _shown = ("kernel_size", "dilation", "padding", "stride")

    def __init__(
        self, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
    ) -> None:
        super().__init__()
        self.kernel_size, self.dilation = kernel_size, dilation
        self.padding, self.stride = padding, stride

    def forward(self, input: Tensor) -> Tensor:
        """(N, C, H, W) → (N, C·kh·kw, L)."""
        return F.unfold(input, self.kernel_size, self.dilation, self.padding, self.stride)


class Fold(Module):
    """col2im: (N, C·kh·kw, L) → (N, C, *output_size). Where windows overlap, they add up."""

    _shown = ("output_size", *Unfold._shown)

    def __init__(
        self,
        output_size: Sizes,
        kernel_size: Sizes,
        dilation: Sizes = 1,
        padding: Sizes = 0,
        stride: Sizes = 1,
    ) -> None:
        super().__init__()
        self.output_size, self.kernel_size, self.dilation = output_size, kernel_size, dilation
        self.padding, self.stride = padding, stride

    def forward(self, input: Tensor) -> Tensor:
        """(N, C·kh·kw, L) → (N, C, *output_size)."""
        return F.fold(
            input, self.output_size, self.kernel_size, self.dilation, self.padding, self.stride
        )
