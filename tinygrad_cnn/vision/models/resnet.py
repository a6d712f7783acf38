"""Residual networks (He et al., 2015)."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

from tinygrad_cnn import nn
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.vision.models.layers import init_convolutions
from tinygrad_cnn.vision.models.weights import Choice, Weights, WeightsEnum, build

__all__ = [
    "BasicBlock", "Bottleneck", "ResNet", "ResNet18_Weights", "ResNet34_Weights",
    "ResNet50_Weights", "ResNet101_Weights", "ResNet152_Weights", "resnet18", "resnet34",
    "resnet50", "resnet101", "resnet152",
]  # fmt: skip

Norm: TypeAlias = Callable[[int], nn.Module]


def _shortcut(inplanes: int, planes: int, stride: int, norm_layer: Norm) -> nn.Module | None:
    """A 1×1 convolution, where a block's input does not have the shape of its output."""
    if stride == 1 and inplanes == planes:
        return None
    return nn.Sequential(nn.Conv2d(inplanes, planes, 1, stride, bias=False), norm_layer(planes))


class BasicBlock(nn.Module):
    """relu(x + f(x)), where f is two 3×3 convolutions. The sum gives gradients a short way back."""

    expansion = 1

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: nn.Module | None = None,
        *,
        norm_layer: Norm = nn.BatchNorm2d,
    ) -> None:
        super().__init__()
        downsample = downsample or _shortcut(inplanes, planes, stride, norm_layer)
        self.conv1 = nn.Conv2d(inplanes, planes, 3, stride, 1, bias=False)
        self.bn1 = norm_layer(planes)
        self.relu = nn.ReLU(inplace=True)
        self.conv2 = nn.Conv2d(planes, planes, 3, 1, 1, bias=False)
        self.bn2 = norm_layer(planes)
        self.downsample = downsample

    def forward(self, x: Tensor) -> Tensor:
        """(N, inplanes, H, W) → (N, planes, H / stride, W / stride)."""
        change = self.bn2(self.conv2(self.relu(self.bn1(self.conv1(x)))))
        return self.relu(change + (x if self.downsample is None else self.downsample(x)))


class Bottleneck(nn.Module):
    """relu(x + f(x)), where f narrows to `planes` channels for its costly 3×3 convolution."""

    expansion = 4

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: nn.Module | None = None,
        *,
        norm_layer: Norm = nn.BatchNorm2d,
    ) -> None:
        super().__init__()
        wide = planes * self.expansion
        downsample = downsample or _shortcut(inplanes, wide, stride, norm_layer)
        self.conv1 = nn.Conv2d(inplanes, planes, 1, bias=False)
        self.bn1 = norm_layer(planes)
        self.conv2 = nn.Conv2d(planes, planes, 3, stride, 1, bias=False)
        self.bn2 = norm_layer(planes)
        self.conv3 = nn.Conv2d(planes, wide, 1, bias=False)
        self.bn3 = norm_layer(wide)
        self.relu = nn.ReLU(inplace=True)
        self.downsample = downsample

    def forward(self, x: Tensor) -> Tensor:
        """(N, inplanes, H, W) → (N, 4 · planes, H / stride, W / stride)."""
        narrow = self.relu(self.bn1(self.conv1(x)))
        change = self.bn3(self.conv3(self.relu(self.bn2(self.conv2(narrow)))))
        return self.relu(change + (x if self.downsample is None else self.downsample(x)))


Block: TypeAlias = type[BasicBlock] | type[Bottleneck]


class ResNet(nn.Module):
    """(N, 3, H, W) → (N, num_classes). `layers` counts the blocks in each of the four stages.

    With `zero_init_residual`, each block starts as its shortcut alone.
    """

    def __init__(
        self,
        block: Block,
        layers: Sequence[int],
        num_classes: int = 1000,
        zero_init_residual: bool = False,
        *,
        norm_layer: Norm | None = None,
    ) -> None:
        super().__init__()
        self.inplanes, self._norm_layer = 64, norm_layer or nn.BatchNorm2d
        self.conv1 = nn.Conv2d(3, 64, 7, stride=2, padding=3, bias=False)
        self.bn1 = self._norm_layer(64)
        self.relu = nn.ReLU(inplace=True)
        self.maxpool = nn.MaxPool2d(3, stride=2, padding=1)
        self.layer1 = self._make_layer(block, 64, layers[0])
        self.layer2 = self._make_layer(block, 128, layers[1], stride=2)
        self.layer3 = self._make_layer(block, 256, layers[2], stride=2)
        self.layer4 = self._make_layer(block, 512, layers[3], stride=2)
        self.avgpool = nn.AdaptiveAvgPool2d((1, 1))
        self.fc = nn.Linear(512 * block.expansion, num_classes)
        init_convolutions(self)
        for each in self.modules() if zero_init_residual else ():
            if isinstance(each, BasicBlock | Bottleneck):
                nn.init.zeros_((each.bn3 if isinstance(each, Bottleneck) else each.bn2).weight)

    def _make_layer(self, block: Block, planes: int, blocks: int, stride: int = 1) -> nn.Sequential:
        make = partial(block, norm_layer=self._norm_layer)
        inplanes, self.inplanes = self.inplanes, planes * block.expansion
        shortcut = _shortcut(inplanes, self.inplanes, stride, self._norm_layer)
        first = make(inplanes, planes, stride, shortcut)
        return nn.Sequential(first, *(make(self.inplanes, planes) for _ in range(blocks - 1)))

    def forward(self, x: Tensor) -> Tensor:
        """Return the logits."""
        return self._forward_impl(x)

    def _forward_impl(self, x: Tensor) -> Tensor:  # Subclasses of torchvision's override this.
        x = self.maxpool(self.relu(self.bn1(self.conv1(x))))
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(self.avgpool(x).flatten(1))


class ResNet18_Weights(WeightsEnum):
    """The weights of `resnet18`."""

    IMAGENET1K_V1 = DEFAULT = Weights("resnet18-f37072fd.pth", 69.758, 89.078)


class ResNet34_Weights(WeightsEnum):
    """The weights of `resnet34`."""

    IMAGENET1K_V1 = DEFAULT = Weights("resnet34-b627a593.pth", 73.314, 91.42)


class ResNet50_Weights(WeightsEnum):
    """The weights of `resnet50`."""

    IMAGENET1K_V1 = Weights("resnet50-0676ba61.pth", 76.13, 92.862)
    IMAGENET1K_V2 = DEFAULT = Weights("resnet50-11ad3fa6.pth", 80.858, 95.434, resize=232)


class ResNet101_Weights(WeightsEnum):
    """The weights of `resnet101`."""

    IMAGENET1K_V1 = Weights("resnet101-63fe2227.pth", 77.374, 93.546)
    IMAGENET1K_V2 = DEFAULT = Weights("resnet101-cd907fc2.pth", 81.886, 95.78, resize=232)


class ResNet152_Weights(WeightsEnum):
    """The weights of `resnet152`."""

    IMAGENET1K_V1 = Weights("resnet152-394f9c45.pth", 78.312, 94.046)
    IMAGENET1K_V2 = DEFAULT = Weights("resnet152-f82ba261.pth", 82.284, 96.002, resize=232)


def resnet18(weights: Choice = None, **options: Any) -> ResNet:
    """ResNet-18: 11.7 million parameters."""
    return build(partial(ResNet, BasicBlock, (2, 2, 2, 2)), ResNet18_Weights, weights, **options)


def resnet34(weights: Choice = None, **options: Any) -> ResNet:
    """ResNet-34: 21.8 million parameters."""
    return build(partial(ResNet, BasicBlock, (3, 4, 6, 3)), ResNet34_Weights, weights, **options)


def resnet50(weights: Choice = None, **options: Any) -> ResNet:
    """ResNet-50: 25.6 million parameters."""
    return build(partial(ResNet, Bottleneck, (3, 4, 6, 3)), ResNet50_Weights, weights, **options)


def resnet101(weights: Choice = None, **options: Any) -> ResNet:
    """ResNet-101: 44.5 million parameters."""
    return build(partial(ResNet, Bottleneck, (3, 4, 23, 3)), ResNet101_Weights, weights, **options)


def resnet152(weights: Choice = None, **options: Any) -> ResNet:
    """ResNet-152: 60.2 million parameters."""
    return build(partial(ResNet, Bottleneck, (3, 8, 36, 3)), ResNet152_Weights, weights, **options)
