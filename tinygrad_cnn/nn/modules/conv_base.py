"""What the convolution layers share: their settings, their parameters and how they print."""

from typing import Any, ClassVar

from tinygrad_cnn.nn import init
from tinygrad_cnn.nn.arguments import Sizes, one_of, per_axis, sliding_window
from tinygrad_cnn.nn.functional.convolution import padding_widths
from tinygrad_cnn.nn.functional.normalization import check_groups
from tinygrad_cnn.nn.modules.module import Module
from tinygrad_cnn.nn.parameter import blank_parameter


class _ConvNd(Module):
    """Holds the settings, a `weight` (F, C / groups, *kernel_size) and a `bias` (F,) or None."""

    axes: ClassVar[int] = 2
    transposed: ClassVar[bool] = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        # Refuse impossible settings here, on the line that holds them.
        numbers = 0 if isinstance(padding, str) else padding
        sliding_window(self.axes, kernel_size, stride, numbers, dilation)
        padding_widths(padding, kernel_size, stride, dilation, self.axes)
        check_groups(groups, in_channels)
        check_groups(groups, out_channels)
        one_of("padding_mode", padding_mode, ["zeros", "reflect", "replicate", "circular"])

        self.in_channels, self.out_channels = in_channels, out_channels
        self.kernel_size = per_axis("kernel_size", kernel_size, self.axes)
        self.stride = per_axis("stride", stride, self.axes)
        named = isinstance(padding, str)
        self.padding: Any = padding if named else per_axis("padding", padding, self.axes)
        self.dilation = per_axis("dilation", dilation, self.axes)
        self.output_padding = (0,) * self.axes
        self.groups, self.padding_mode = groups, padding_mode

        first = in_channels if self.transposed else out_channels
        second = out_channels if self.transposed else in_channels
        self.weight = blank_parameter((first, second // groups, *self.kernel_size), device, dtype)
        offsets = blank_parameter((out_channels,), device, dtype) if bias else None
        self.register_parameter("bias", offsets)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weight and bias uniformly within ±1 / √fan_in, where fan_in counts weight[0]."""
        init.reset_affine_(self.weight, self.bias)

    @property
    def _reversed_padding_repeated_twice(self) -> list[int]:
        """`padding` as `F.pad` takes it. Subclasses know it by this name from PyTorch."""
        return padding_widths(self.padding, self.kernel_size, self.stride, self.dilation, self.axes)

    def extra_repr(self) -> str:
        """The settings that `print(layer)` shows."""
        zeros, ones = (0,) * self.axes, (1,) * self.axes
        settings = [
            ("kernel_size", self.kernel_size, None),
            ("stride", self.stride, None),
            ("padding", self.padding, zeros),
            ("dilation", self.dilation, ones),
            ("output_padding", self.output_padding, zeros),
            ("groups", self.groups, 1),
            ("bias", self.bias is not None, True),
            ("padding_mode", self.padding_mode, "zeros"),
        ]
        shown = [f"{name}={value}" for name, value, default in settings if value != default]
        return ", ".join([str(self.in_channels), str(self.out_channels), *shown])
