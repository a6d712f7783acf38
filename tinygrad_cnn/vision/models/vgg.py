"""Plain stacks: AlexNet (Krizhevsky, 2014) and VGG (Simonyan and Zisserman, 2014)."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from tinygrad_cnn import nn
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.vision.models.layers import init_classifier, init_convolutions
from tinygrad_cnn.vision.models.weights import Choice, Weights, WeightsEnum, build

__all__ = [
    "VGG", "AlexNet", "AlexNet_Weights", "VGG11_BN_Weights", "VGG11_Weights", "VGG13_BN_Weights",
    "VGG13_Weights", "VGG16_BN_Weights", "VGG16_Weights", "VGG19_BN_Weights", "VGG19_Weights",
    "alexnet", "vgg11", "vgg11_bn", "vgg13", "vgg13_bn", "vgg16", "vgg16_bn", "vgg19", "vgg19_bn",
]  # fmt: skip


class AlexNet(nn.Module):
    """Five convolutions and three linear layers: (N, 3, H, W) → (N, num_classes), for H, W ≥ 63."""

    def __init__(self, num_classes: int = 1000, dropout: float = 0.5) -> None:
        super().__init__()
        relu = partial(nn.ReLU, inplace=True)
        self.features = nn.Sequential(
            nn.Conv2d(3, 64, 11, stride=4, padding=2), relu(), nn.MaxPool2d(3, 2),
            nn.Conv2d(64, 192, 5, padding=2), relu(), nn.MaxPool2d(3, 2),
            nn.Conv2d(192, 384, 3, padding=1), relu(),
            nn.Conv2d(384, 256, 3, padding=1), relu(),
            nn.Conv2d(256, 256, 3, padding=1), relu(), nn.MaxPool2d(3, 2),
        )  # fmt: skip
        self.avgpool = nn.AdaptiveAvgPool2d((6, 6))
        self.classifier = nn.Sequential(
            nn.Dropout(dropout), nn.Linear(256 * 6 * 6, 4096), relu(),
            nn.Dropout(dropout), nn.Linear(4096, 4096), relu(),
            nn.Linear(4096, num_classes),
        )  # fmt: skip

    def forward(self, x: Tensor) -> Tensor:
        """Return the logits."""
        return self.classifier(self.avgpool(self.features(x)).flatten(1))


class VGG(nn.Module):
    """`features`, then three linear layers: (N, 3, H, W) → (N, num_classes), for H, W ≥ 32."""

    def __init__(
        self,
        features: nn.Sequential,
        num_classes: int = 1000,
        init_weights: bool = True,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        self.features = features
        self.avgpool = nn.AdaptiveAvgPool2d((7, 7))
        self.classifier = nn.Sequential(
            nn.Linear(512 * 7 * 7, 4096), nn.ReLU(inplace=True), nn.Dropout(dropout),
            nn.Linear(4096, 4096), nn.ReLU(inplace=True), nn.Dropout(dropout),
            nn.Linear(4096, num_classes),
        )  # fmt: skip
        if init_weights:
            init_convolutions(self.features)
            init_classifier(self.classifier)

    def forward(self, x: Tensor) -> Tensor:
        """Return the logits."""
        return self.classifier(self.avgpool(self.features(x)).flatten(1))


def _features(depths: Sequence[int], batch_norm: bool) -> nn.Sequential:
    """Five stages. Each is `depth` 3×3 convolutions, and a pool that halves the size."""
    layers, channels = nn.Sequential(), 3
    for depth, width in zip(depths, (64, 128, 256, 512, 512), strict=True):
        for _ in range(depth):
            layers.append(nn.Conv2d(channels, width, 3, padding=1))
            if batch_norm:
                layers.append(nn.BatchNorm2d(width))
            layers.append(nn.ReLU(inplace=True))
            channels = width
        layers.append(nn.MaxPool2d(2, 2))
    return layers


def _vgg(
    depths: Sequence[int], batch_norm: bool, published: Any, weights: Choice, options: Any
) -> VGG:
    options.setdefault("init_weights", not (weights or options.get("pretrained")))
    return build(partial(VGG, _features(depths, batch_norm)), published, weights, **options)


class AlexNet_Weights(WeightsEnum):
    """The weights of `alexnet`."""

    IMAGENET1K_V1 = DEFAULT = Weights("alexnet-owt-7be5be79.pth", 56.522, 79.066)


class VGG11_Weights(WeightsEnum):
    """The weights of `vgg11`."""

    IMAGENET1K_V1 = DEFAULT = Weights("vgg11-8a719046.pth", 69.02, 88.628)


class VGG11_BN_Weights(WeightsEnum):
    """The weights of `vgg11_bn`."""

    IMAGENET1K_V1 = DEFAULT = Weights("vgg11_bn-6002323d.pth", 70.37, 89.81)


class VGG13_Weights(WeightsEnum):
    """The weights of `vgg13`."""

    IMAGENET1K_V1 = DEFAULT = Weights("vgg13-19584684.pth", 69.928, 89.246)


class VGG13_BN_Weights(WeightsEnum):
    """The weights of `vgg13_bn`."""

    IMAGENET1K_V1 = DEFAULT = Weights("vgg13_bn-abd245e5.pth", 71.586, 90.374)


class VGG16_Weights(WeightsEnum):
    """The weights of `vgg16`."""

    IMAGENET1K_V1 = DEFAULT = Weights("vgg16-397923af.pth", 71.592, 90.382)


class VGG16_BN_Weights(WeightsEnum):
    """The weights of `vgg16_bn`."""

    IMAGENET1K_V1 = DEFAULT = Weights("vgg16_bn-6c64b313.pth", 73.36, 91.516)


class VGG19_Weights(WeightsEnum):
    """The weights of `vgg19`."""

    IMAGENET1K_V1 = DEFAULT = Weights("vgg19-dcbb9e9d.pth", 72.376, 90.876)


class VGG19_BN_Weights(WeightsEnum):
    """The weights of `vgg19_bn`."""

    IMAGENET1K_V1 = DEFAULT = Weights("vgg19_bn-c79401a0.pth", 74.218, 91.842)


def alexnet(weights: Choice = None, **options: Any) -> AlexNet:
    """AlexNet: 61.1 million parameters."""
    return build(AlexNet, AlexNet_Weights, weights, **options)


def vgg11(weights: Choice = None, **options: Any) -> VGG:
    """VGG-11: 132.9 million parameters."""
    return _vgg((1, 1, 2, 2, 2), False, VGG11_Weights, weights, options)


def vgg11_bn(weights: Choice = None, **options: Any) -> VGG:
    """VGG-11 with batch norm: 132.9 million parameters."""
    return _vgg((1, 1, 2, 2, 2), True, VGG11_BN_Weights, weights, options)


def vgg13(weights: Choice = None, **options: Any) -> VGG:
    """VGG-13: 133.0 million parameters."""
    return _vgg((2, 2, 2, 2, 2), False, VGG13_Weights, weights, options)


def vgg13_bn(weights: Choice = None, **options: Any) -> VGG:
    """VGG-13 with batch norm: 133.1 million parameters."""
    return _vgg((2, 2, 2, 2, 2), True, VGG13_BN_Weights, weights, options)


def vgg16(weights: Choice = None, **options: Any) -> VGG:
    """VGG-16: 138.4 million parameters."""
    return _vgg((2, 2, 3, 3, 3), False, VGG16_Weights, weights, options)


def vgg16_bn(weights: Choice = None, **options: Any) -> VGG:
    """VGG-16 with batch norm: 138.4 million parameters."""
    return _vgg((2, 2, 3, 3, 3), True, VGG16_BN_Weights, weights, options)


def vgg19(weights: Choice = None, **options: Any) -> VGG:
    """VGG-19: 143.7 million parameters."""
    return _vgg((2, 2, 4, 4, 4), False, VGG19_Weights, weights, options)


def vgg19_bn(weights: Choice = None, **options: Any) -> VGG:
    """VGG-19 with batch norm: 143.7 million parameters."""
    return _vgg((2, 2, 4, 4, 4), True, VGG19_BN_Weights, weights, options)
