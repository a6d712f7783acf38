"""Pooling layers. They have no parameters. Pool2d is the textbook's, and PyTorch's follow it."""

from typing import Any, ClassVar

from tinygrad_cnn.nn import functional as F
from tinygrad_cnn.nn.arguments import Sizes, one_of, per_axis
from tinygrad_cnn.nn.functional.pooling import POOL_MODES, Maxima
from tinygrad_cnn.nn.modules.module import Module
from tinygrad_cnn.tensors import Tensor


class _Pool(Module):
    """A sliding window. By default its stride is its size, so that windows tile the input."""

    _shown: ClassVar[tuple[str, ...]] = ("kernel_size", "stride", "padding")

    def __init__(self, kernel_size: Sizes, stride: Sizes | None = None, padding: Sizes = 0) -> None:
        super().__init__()
        self.kernel_size, self.padding = kernel_size, padding
        self.stride = kernel_size if stride is None else stride

    def _window(self) -> tuple[Sizes, Sizes, Sizes]:
        return self.kernel_size, self.stride, self.padding

    def _spell_out(self, axes: int) -> None:
        """Hold the settings as tuples, as PyTorch does for some of these layers."""
        for name in _Pool._shown:
            setattr(self, name, per_axis(name, getattr(self, name), axes))


class Pool2d(_Pool):
    """The "max", "avg" or "min" of each window, in each channel alone.

        OH = (H + 2 · padding − kernel_size) // stride + 1, and likewise OW

    By default the stride is the kernel size, so that the windows tile the image. Padding never wins
    a maximum or a minimum, and counts as zeros in an average.
    """

    def __init__(
        self, kernel_size: Sizes, stride: Sizes | None = None, padding: Sizes = 0, mode: str = "max"
    ) -> None:
        super().__init__(kernel_size, stride, padding)
        self.mode = one_of("mode", mode, POOL_MODES)

    def forward(self, input: Tensor) -> Tensor:
        """(N, C, H, W) → (N, C, OH, OW). N may be left out."""
        return F.pool2d(input, self.kernel_size, self.stride, self.padding, self.mode)

    def extra_repr(self) -> str:
        """The settings that `print(layer)` shows."""
        return f"{super().extra_repr()}, mode={self.mode!r}"


class _MaxPool(_Pool):
    _shown = (*_Pool._shown, "dilation", "ceil_mode")

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(kernel_size, stride, padding)
        self.dilation, self.return_indices, self.ceil_mode = dilation, return_indices, ceil_mode


class MaxPool1d(_MaxPool):
    """The largest value in each window of a sequence, as `MaxPool2d` finds it in one row."""

    def forward(self, input: Tensor) -> Maxima:
        """(N, C, L) → (N, C, OL), and the indices if `return_indices` is set."""
        return F.max_pool1d(
            input, *self._window(), self.dilation, self.ceil_mode, self.return_indices
        )


class MaxPool2d(_MaxPool):
    """The largest value in each window of an image. That pixel alone gets the window's gradient.

    OH = (H + 2 · padding − dilation · (kernel_size − 1) − 1) // stride + 1, and likewise OW.
    `ceil_mode` rounds up, so that a last window may overhang the edge.
    """

    def forward(self, input: Tensor) -> Maxima:
        """(N, C, H, W) → (N, C, OH, OW), and the indices if `return_indices` is set."""
        return F.max_pool2d(
            input, *self._window(), self.dilation, self.ceil_mode, self.return_indices
        )


class MaxUnpool2d(_Pool):
    """Put values back at the `indices` that `MaxPool2d(return_indices=True)` gave."""

    def __init__(self, kernel_size: Sizes, stride: Sizes | None = None, padding: Sizes = 0) -> None:
        super().__init__(kernel_size, stride, padding)
        self._spell_out(2)

    def forward(self, input: Tensor, indices: Tensor, output_size: Any = None) -> Tensor:
        """(N, C, H, W) → (N, C, OH, OW), where OH = (H − 1) · stride − 2 · padding + kh."""
        return F.max_unpool2d(input, indices, *self._window(), output_size)


class AvgPool1d(_Pool):
    """The mean of each window of a sequence, as `AvgPool2d` finds it in one row."""

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__(kernel_size, stride, padding)
        self._spell_out(1)
        self.ceil_mode, self.count_include_pad = ceil_mode, count_include_pad

    def forward(self, input: Tensor) -> Tensor:
        """(N, C, L) → (N, C, OL)."""
        return F.avg_pool1d(input, *self._window(), self.ceil_mode, self.count_include_pad)


class AvgPool2d(_Pool):
    """The mean of each window of an image. Its pixels share the window's gradient equally.

    OH = (H + 2 · padding − kernel_size) // stride + 1, and likewise OW. `ceil_mode` rounds up.
    """

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding)
        self.ceil_mode, self.count_include_pad = ceil_mode, count_include_pad
        self.divisor_override = divisor_override

    def forward(self, input: Tensor) -> Tensor:
        """(N, C, H, W) → (N, C, OH, OW)."""
        return F.avg_pool2d(
            input, *self._window(), self.ceil_mode, self.count_include_pad, self.divisor_override
        )


class _AdaptivePool(Module):
    """Windows sized to give `output_size`, whatever the input's size."""

    _shown = ("output_size",)

    def __init__(self, output_size: Any) -> None:
        super().__init__()
        self.output_size = output_size


class AdaptiveAvgPool1d(_AdaptivePool):
    """Average (N, C, L) down to length `output_size`."""

    def forward(self, input: Tensor) -> Tensor:
        """(N, C, L) → (N, C, output_size)."""
        return F.adaptive_avg_pool1d(input, self.output_size)


class AdaptiveAvgPool2d(_AdaptivePool):
    """Average (N, C, H, W) down to `output_size`. 1 is global average pooling."""

    def forward(self, input: Tensor) -> Tensor:
        """(N, C, H, W) → (N, C, *output_size)."""
        return F.adaptive_avg_pool2d(input, self.output_size)


class _AdaptiveMaxPool(_AdaptivePool):
    def __init__(self, output_size: Any, return_indices: bool = False) -> None:
        super().__init__(output_size)
        self.return_indices = return_indices


class AdaptiveMaxPool1d(_AdaptiveMaxPool):
    """Max-pool (N, C, L) down to length `output_size`."""

    def forward(self, input: Tensor) -> Maxima:
        """(N, C, L) → (N, C, output_size), and the indices if `return_indices` is set."""
        return F.adaptive_max_pool1d(input, self.output_size, self.return_indices)


class AdaptiveMaxPool2d(_AdaptiveMaxPool):
    """Max-pool (N, C, H, W) down to `output_size`."""

    def forward(self, input: Tensor) -> Maxima:
        """(N, C, H, W) → (N, C, *output_size), and the indices if `return_indices` is set."""
        return F.adaptive_max_pool2d(input, self.output_size, self.return_indices)
