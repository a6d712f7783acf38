"""MobileNetV2 (Sandler et al., 2018), whose 3×3 convolutions filter each channel alone."""

from functools import partial
from typing import Any

from tinygrad_cnn import nn
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.vision.models.layers import (
    Conv2dNormActivation,
    init_classifier,
    init_convolutions,
    widened,
)
from tinygrad_cnn.vision.models.weights import Choice, Weights, WeightsEnum, build

__all__ = ["MobileNetV2", "MobileNet_V2_Weights", "mobilenet_v2"]

# Each stage's expansion, output channels, number of blocks and stride.
STAGES = [
    (1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2),
    (6, 320, 1, 1),
]  # fmt: skip

_unit = partial(Conv2dNormActivation, activation=nn.ReLU6)


class InvertedResidual(nn.Module):
    """Widen by `expand_ratio`, filter each channel, and narrow again."""

    def __init__(self, inp: int, oup: int, stride: int, expand_ratio: int) -> None:
        super().__init__()
        wide = inp * expand_ratio
        self.conv = nn.Sequential(
            *([_unit(inp, wide, 1)] if expand_ratio != 1 else []),
            _unit(wide, wide, 3, stride, groups=wide),
            nn.Conv2d(wide, oup, 1, bias=False),
            nn.BatchNorm2d(oup),
        )
        self.use_res_connect = stride == 1 and inp == oup

    def forward(self, x: Tensor) -> Tensor:
        """(N, inp, H, W) → (N, oup, H / stride, W / stride). If the shape is kept, x is added."""
        return x + self.conv(x) if self.use_res_connect else self.conv(x)


class MobileNetV2(nn.Module):
    """(N, 3, H, W) → (N, num_classes). `width_mult` scales the numbers of channels."""

    def __init__(
        self, num_classes: int = 1000, width_mult: float = 1.0, *, dropout: float = 0.2
    ) -> None:
        super().__init__()
        channels, self.last_channel = widened(32, width_mult), widened(1280, max(width_mult, 1))
        self.features = nn.Sequential(_unit(3, channels, 3, stride=2))
        for expansion, width, depth, first_stride in STAGES:
            width = widened(width, width_mult)
            for stride in [first_stride] + [1] * (depth - 1):
                self.features.append(InvertedResidual(channels, width, stride, expansion))
                channels = width
        self.features.append(_unit(channels, self.last_channel, 1))
        self.classifier = nn.Sequential(
            nn.Dropout(dropout), nn.Linear(self.last_channel, num_classes)
        )
        init_convolutions(self)
        init_classifier(self.classifier)

    def forward(self, x: Tensor) -> Tensor:
        """Return the logits."""
        return self.classifier(self.features(x).mean(dim=(2, 3)))


class MobileNet_V2_Weights(WeightsEnum):
    """The weights of `mobilenet_v2`."""

    IMAGENET1K_V1 = Weights("mobilenet_v2-b0353104.pth", 71.878, 90.286)
    IMAGENET1K_V2 = DEFAULT = Weights("mobilenet_v2-7ebf99e0.pth", 72.154, 90.822, resize=232)


def mobilenet_v2(weights: Choice = None, **options: Any) -> MobileNetV2:
    """MobileNetV2: 3.5 million parameters."""
    return build(MobileNetV2, MobileNet_V2_Weights, weights, **options)
