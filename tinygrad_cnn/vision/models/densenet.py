"""Densely connected networks (Huang et al., 2017): each layer reads all the maps before it."""

from collections.abc import Sequence
from typing import Any

from tinygrad_cnn import nn
from tinygrad_cnn import tensors as T
from tinygrad_cnn.nn import functional as F
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.vision.models.layers import init_convolutions
from tinygrad_cnn.vision.models.weights import Choice, Weights, WeightsEnum, build

__all__ = ["DenseNet", "DenseNet121_Weights", "densenet121"]


class _DenseLayer(nn.Module):
    def __init__(self, channels: int, narrow: int, growth: int, drop_rate: float) -> None:
        super().__init__()
        self.norm1 = nn.BatchNorm2d(channels)
        self.relu1 = nn.ReLU(inplace=True)
        self.conv1 = nn.Conv2d(channels, narrow, 1, bias=False)
        self.norm2 = nn.BatchNorm2d(narrow)
        self.relu2 = nn.ReLU(inplace=True)
        self.conv2 = nn.Conv2d(narrow, growth, 3, padding=1, bias=False)
        self.drop_rate = drop_rate

    def forward(self, x: Tensor) -> Tensor:
        """Return `growth` new maps."""
        narrow = self.conv1(self.relu1(self.norm1(x)))
        return F.dropout(self.conv2(self.relu2(self.norm2(narrow))), self.drop_rate, self.training)


class _DenseBlock(nn.ModuleDict):
    def forward(self, x: Tensor) -> Tensor:
        """Return `x`, with the new maps of every layer joined to it."""
        for layer in self.values():
            x = T.cat([x, layer(x)], dim=1)
        return x


class _Transition(nn.Sequential):
    """Halves the channels, the height and the width."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(channels)
        self.relu = nn.ReLU(inplace=True)
        self.conv = nn.Conv2d(channels, channels // 2, 1, bias=False)
        self.pool = nn.AvgPool2d(2, 2)


class DenseNet(nn.Module):
    """(N, 3, H, W) → (N, num_classes), for H, W ≥ 29.

    `block_config` counts the layers in each block. A layer narrows to `bn_size · growth_rate`
    channels, and then adds `growth_rate` maps.
    """

    def __init__(
        self,
        growth_rate: int = 32,
        block_config: Sequence[int] = (6, 12, 24, 16),
        num_init_features: int = 64,
        bn_size: int = 4,
        drop_rate: float = 0.0,
        num_classes: int = 1000,
    ) -> None:
        super().__init__()
        channels = num_init_features
        layers: dict[str, nn.Module] = {
            "conv0": nn.Conv2d(3, channels, 7, stride=2, padding=3, bias=False),
            "norm0": nn.BatchNorm2d(channels),
            "relu0": nn.ReLU(inplace=True),
            "pool0": nn.MaxPool2d(3, stride=2, padding=1),
        }
        for stage, depth in enumerate(block_config, 1):
            block = layers[f"denseblock{stage}"] = _DenseBlock()
            for number in range(1, depth + 1):
                layer = _DenseLayer(channels, bn_size * growth_rate, growth_rate, drop_rate)
                block[f"denselayer{number}"] = layer
                channels += growth_rate
            if stage < len(block_config):
                layers[f"transition{stage}"] = _Transition(channels)
                channels //= 2
        self.features = nn.Sequential({**layers, "norm5": nn.BatchNorm2d(channels)})
        self.classifier = nn.Linear(channels, num_classes)
        init_convolutions(self, "fan_in")
        nn.init.zeros_(self.classifier.bias)

    def forward(self, x: Tensor) -> Tensor:
        """Return the logits."""
        return self.classifier(self.features(x).relu().mean(dim=(2, 3)))


class DenseNet121_Weights(WeightsEnum):
    """The weights of `densenet121`."""

    IMAGENET1K_V1 = DEFAULT = Weights("densenet121-a639ec97.pth", 74.434, 91.972)


def densenet121(weights: Choice = None, **options: Any) -> DenseNet:
    """DenseNet-121: 8.0 million parameters."""
    return build(DenseNet, DenseNet121_Weights, weights, **options)
