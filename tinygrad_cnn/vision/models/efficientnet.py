"""EfficientNet (Tan and Le, 2019): one design, scaled in width, depth and image size together."""

import math
from functools import partial
from typing import Any

from tinygrad_cnn import nn
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.vision.models.layers import Conv2dNormActivation, init_convolutions, widened
from tinygrad_cnn.vision.models.weights import Choice, Weights, WeightsEnum, build

__all__ = [
    "EfficientNet", "EfficientNet_B0_Weights", "EfficientNet_B1_Weights", "EfficientNet_B2_Weights",
    "efficientnet_b0", "efficientnet_b1", "efficientnet_b2",
]  # fmt: skip

# Each of B0's stages: its expansion, kernel size, output channels, number of blocks and stride.
STAGES = [
    (1, 3, 16, 1, 1), (6, 3, 24, 2, 2), (6, 5, 40, 2, 2), (6, 3, 80, 3, 2), (6, 5, 112, 3, 1),
    (6, 5, 192, 4, 2), (6, 3, 320, 1, 1),
]  # fmt: skip

_unit = partial(Conv2dNormActivation, activation=nn.SiLU)
_bicubic = partial(Weights, interpolation="bicubic")


class SqueezeExcitation(nn.Module):
    """Scales each channel by a gate from 0 to 1, which it computes from all channels' means."""

    def __init__(self, channels: int, squeezed: int) -> None:
        super().__init__()
        self.avgpool = nn.AdaptiveAvgPool2d(1)
        self.fc1 = nn.Conv2d(channels, squeezed, 1)
        self.fc2 = nn.Conv2d(squeezed, channels, 1)
        self.activation = nn.SiLU(inplace=True)
        self.scale_activation = nn.Sigmoid()

    def forward(self, x: Tensor) -> Tensor:
        """(N, channels, H, W) → the same shape."""
        return x * self.scale_activation(self.fc2(self.activation(self.fc1(self.avgpool(x)))))


class StochasticDepth(nn.Module):
    """Dropout of whole samples, so that in training a block is skipped with probability `p`."""

    def __init__(self, p: float) -> None:
        super().__init__()
        self.p = p

    def forward(self, x: Tensor) -> Tensor:
        """(N, C, H, W) → the same shape."""
        if not (self.training and self.p):
            return x
        return x * (x.new_empty(len(x), 1, 1, 1).bernoulli_(1 - self.p) / (1 - self.p))

    def extra_repr(self) -> str:
        """The settings, as torchvision prints them."""
        return f"p={self.p}, mode=row"


class MBConv(nn.Module):
    """MobileNetV2's block, with a gate on each channel."""

    def __init__(
        self, inp: int, oup: int, kernel: int, stride: int, expansion: int, skip: float
    ) -> None:
        super().__init__()
        wide = inp * expansion
        self.block = nn.Sequential(
            *([_unit(inp, wide, 1)] if expansion != 1 else []),
            _unit(wide, wide, kernel, stride, groups=wide),
            SqueezeExcitation(wide, inp // 4),
            Conv2dNormActivation(wide, oup, 1),
        )
        self.stochastic_depth = StochasticDepth(skip)
        self.use_res_connect = stride == 1 and inp == oup

    def forward(self, x: Tensor) -> Tensor:
        """(N, inp, H, W) → (N, oup, H / stride, W / stride). If the shape is kept, x is added."""
        change = self.block(x)
        return x + self.stochastic_depth(change) if self.use_res_connect else change


class EfficientNet(nn.Module):
    """(N, 3, H, W) → (N, num_classes). `width` scales B0's channels, and `depth` its blocks.

    The chance that training skips a block grows from 0 towards `stochastic_depth_prob`.
    """

    def __init__(
        self,
        *,
        width: float = 1.0,
        depth: float = 1.0,
        dropout: float = 0.2,
        stochastic_depth_prob: float = 0.2,
        num_classes: int = 1000,
    ) -> None:
        super().__init__()
        channels, built = widened(32, width), 0
        total = sum(math.ceil(blocks * depth) for *_, blocks, _ in STAGES)
        self.features = nn.Sequential(_unit(3, channels, 3, stride=2))
        for expansion, kernel, out, blocks, first_stride in STAGES:
            stage, out = nn.Sequential(), widened(out, width)
            for stride in [first_stride] + [1] * (math.ceil(blocks * depth) - 1):
                skip = stochastic_depth_prob * built / total
                stage.append(MBConv(channels, out, kernel, stride, expansion, skip))
                channels, built = out, built + 1
            self.features.append(stage)
        self.features.append(_unit(channels, 4 * channels, 1))
        self.avgpool = nn.AdaptiveAvgPool2d(1)
        last = nn.Linear(4 * channels, num_classes)
        self.classifier = nn.Sequential(nn.Dropout(dropout, inplace=True), last)
        init_convolutions(self)
        nn.init.uniform_(last.weight, -(num_classes**-0.5), num_classes**-0.5)
        nn.init.zeros_(last.bias)

    def forward(self, x: Tensor) -> Tensor:
        """Return the logits."""
        return self.classifier(self.avgpool(self.features(x)).flatten(1))


class EfficientNet_B0_Weights(WeightsEnum):
    """The weights of `efficientnet_b0`."""

    IMAGENET1K_V1 = DEFAULT = _bicubic("efficientnet_b0_rwightman-7f5810bc.pth", 77.692, 93.532)


class EfficientNet_B1_Weights(WeightsEnum):
    """The weights of `efficientnet_b1`."""

    IMAGENET1K_V1 = _bicubic("efficientnet_b1_rwightman-bac287d4.pth", 78.642, 94.186, crop=240)
    IMAGENET1K_V2 = DEFAULT = Weights(
        "efficientnet_b1-c27df63c.pth", 79.838, 94.934, resize=255, crop=240
    )


class EfficientNet_B2_Weights(WeightsEnum):
    """The weights of `efficientnet_b2`."""

    IMAGENET1K_V1 = DEFAULT = _bicubic(
        "efficientnet_b2_rwightman-c35c1473.pth", 80.608, 95.31, resize=288, crop=288
    )


def efficientnet_b0(weights: Choice = None, **options: Any) -> EfficientNet:
    """EfficientNet-B0: 5.3 million parameters."""
    return build(EfficientNet, EfficientNet_B0_Weights, weights, **options)


def efficientnet_b1(weights: Choice = None, **options: Any) -> EfficientNet:
    """EfficientNet-B1: 7.8 million parameters."""
    return build(partial(EfficientNet, depth=1.1), EfficientNet_B1_Weights, weights, **options)


def efficientnet_b2(weights: Choice = None, **options: Any) -> EfficientNet:
    """EfficientNet-B2: 9.1 million parameters."""
    make = partial(EfficientNet, width=1.1, depth=1.2, dropout=0.3)
    return build(make, EfficientNet_B2_Weights, weights, **options)
