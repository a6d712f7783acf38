"""Parts that several networks share."""

from collections.abc import Callable

from tinygrad_cnn import nn


class Conv2dNormActivation(nn.Sequential):
    """A convolution that keeps the size unless it strides, batch norm, and any activation."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int,
        stride: int = 1,
        *,
        groups: int = 1,
        activation: Callable[..., nn.Module] | None = None,
    ) -> None:
        padding = kernel_size // 2
        super().__init__(
            nn.Conv2d(in_channels, out_channels, kernel_size, stride, padding, 1, groups, False),
            nn.BatchNorm2d(out_channels),
            *([activation(inplace=True)] if activation else []),
        )


def widened(channels: int, factor: float) -> int:
    """`channels · factor`, to the nearest multiple of 8 that is not over a tenth smaller."""
    rounded = max(8, int(channels * factor + 4) // 8 * 8)
    return rounded + 8 if rounded < 0.9 * channels * factor else rounded


def init_convolutions(model: nn.Module, mode: str = "fan_out") -> None:
    """He et al.'s start: weights of variance 2 / fan, and biases of zero."""
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, mode=mode, nonlinearity="relu")
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


def init_classifier(classifier: nn.Module) -> None:
    """Start each linear layer with small weights and no bias."""
    for layer in classifier.modules():
        if isinstance(layer, nn.Linear):
            nn.init.normal_(layer.weight, std=0.01)
            nn.init.zeros_(layer.bias)
