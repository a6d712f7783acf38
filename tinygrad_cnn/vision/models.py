"""Residual networks (He et al., 2015), with the key names of torchvision's and timm's weights."""

from collections.abc import Sequence
from enum import Enum
from typing import Any

from tinygrad_cnn import nn
from tinygrad_cnn.errors import refuse_overrides
from tinygrad_cnn.tensors import Tensor


class BasicBlock(nn.Module):
    """relu(x + f(x)), where f is two 3×3 convolutions. The sum gives gradients a short way back."""

    def __init__(self, in_channels: int, out_channels: int, stride: int = 1) -> None:
        super().__init__()
        shortcut = None
        if stride != 1 or in_channels != out_channels:  # the shortcut must change shape too
            shortcut = nn.Sequential(
                nn.Conv2d(in_channels, out_channels, 1, stride, bias=False),
                nn.BatchNorm2d(out_channels),
            )
        self.conv1 = nn.Conv2d(in_channels, out_channels, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(out_channels)
        self.relu = nn.ReLU(inplace=True)
        self.conv2 = nn.Conv2d(out_channels, out_channels, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(out_channels)
        self.downsample = shortcut

    def forward(self, x: Tensor) -> Tensor:
        """(N, in_channels, H, W) → (N, out_channels, H / stride, W / stride)."""
        change = self.bn2(self.conv2(self.relu(self.bn1(self.conv1(x)))))
        return self.relu(change + (x if self.downsample is None else self.downsample(x)))


class ResNet(nn.Module):
    """(N, 3, H, W) → (N, num_classes). `depths` counts the blocks in each of the four stages."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        refuse_overrides(cls, "_make_layer", cure="assign layer1 to layer4 in __init__ instead")

    def __init__(self, depths: Sequence[int], num_classes: int = 1000) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, stride=2, padding=3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.relu = nn.ReLU(inplace=True)
        self.maxpool = nn.MaxPool2d(3, stride=2, padding=1)
        self.layer1 = _stage(64, 64, depths[0], stride=1)
        self.layer2 = _stage(64, 128, depths[1], stride=2)
        self.layer3 = _stage(128, 256, depths[2], stride=2)
        self.layer4 = _stage(256, 512, depths[3], stride=2)
        self.avgpool = nn.AdaptiveAvgPool2d((1, 1))
        self.fc = nn.Linear(512, num_classes)
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")

    def forward(self, x: Tensor) -> Tensor:
        """Return the logits."""
        return self._forward_impl(x)

    def _forward_impl(self, x: Tensor) -> Tensor:  # Subclasses of torchvision's override this.
        x = self.maxpool(self.relu(self.bn1(self.conv1(x))))
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(self.avgpool(x).flatten(1))


def _stage(in_channels: int, out_channels: int, depth: int, stride: int) -> nn.Sequential:
    first = BasicBlock(in_channels, out_channels, stride)
    return nn.Sequential(first, *(BasicBlock(out_channels, out_channels) for _ in range(depth - 1)))


class PretrainedWeights(Enum):
    """torchvision's names for what it downloads. Passing one gives the advice below."""

    IMAGENET1K_V1 = DEFAULT = "IMAGENET1K_V1"


ResNet18_Weights = ResNet34_Weights = PretrainedWeights


def _untrained(name: str, depths: Sequence[int], weights: Any, num_classes: int) -> ResNet:
    if weights:
        raise NotImplementedError(
            f"{name} downloads no weights. Build it without them, then call "
            "model.load_state_dict(torch.load(path)) on torchvision's .pth file or timm's "
            ".safetensors file"
        )
    return ResNet(depths, num_classes)


def resnet18(*, weights: Any = None, pretrained: bool = False, num_classes: int = 1000) -> ResNet:
    """ResNet-18, with 11.7 million random weights."""
    return _untrained("resnet18", (2, 2, 2, 2), weights or pretrained, num_classes)


def resnet34(*, weights: Any = None, pretrained: bool = False, num_classes: int = 1000) -> ResNet:
    """ResNet-34, with 21.8 million random weights."""
    return _untrained("resnet34", (3, 4, 6, 3), weights or pretrained, num_classes)
