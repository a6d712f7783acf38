"""Fourteen families of CNN, each a small network with the layers of its published architecture.

Each function takes a `width`, the channels of the first stage, and returns a classifier of ten
classes or a network from images to images.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

from benchmarks.library import F, nn, torch
from benchmarks.networks import Residual, conv_norm, head


class Skip(nn.Sequential):
    def forward(self, x: Any) -> Any:
        return x + super().forward(x)


class Gate(nn.Sequential):
    def forward(self, x: Any) -> Any:
        return x * super().forward(x)


class Branches(nn.ModuleList):
    def forward(self, x: Any) -> Any:
        return torch.cat([branch(x) for branch in self], 1)


class Permute(nn.Module):
    def __init__(self, *axes: int) -> None:
        super().__init__()
        self.axes = axes

    def forward(self, x: Any) -> Any:
        return x.permute(self.axes)


def conv_relu(inputs: int, outputs: int, size: int, stride: int = 1) -> Any:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2), nn.ReLU(inplace=True))


def unit(*arguments: int, groups: int = 1, activation: Any = nn.ReLU) -> Any:
    return nn.Sequential(*conv_norm(*arguments, groups=groups), activation(inplace=True))


def dense_head(width: int) -> Any:
    hidden = nn.Flatten(), nn.Dropout(), nn.LazyLinear(width), nn.ReLU(inplace=True)
    return nn.Sequential(*hidden, nn.Linear(width, 10))


def alexnet(w: int) -> Any:
    """Krizhevsky, Sutskever and Hinton, 2012."""
    return nn.Sequential(
        *(conv_relu(3, w, 11, 4), nn.MaxPool2d(3, 2), conv_relu(w, 3 * w, 5), nn.MaxPool2d(3, 2)),
        *(conv_relu(3 * w, 6 * w, 3), conv_relu(6 * w, 4 * w, 3), conv_relu(4 * w, 4 * w, 3)),
        *(nn.MaxPool2d(3, 2), dense_head(16 * w)),
    )


def vgg(w: int) -> Any:
    """Simonyan and Zisserman, 2014."""
    layers = []
    for inputs, outputs in pairwise([3, w, 2 * w, 4 * w]):
        layers += [conv_relu(inputs, outputs, 3), conv_relu(outputs, outputs, 3), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, dense_head(8 * w))


def inception(w: int) -> Any:
    """Szegedy and others, 2014."""

    def block(inputs: int, n: int) -> Any:
        three = nn.Sequential(unit(inputs, 3 * n, 1), unit(3 * n, 4 * n, 3))
        five = nn.Sequential(unit(inputs, n // 2, 1), unit(n // 2, n, 5))
        pool = nn.Sequential(nn.MaxPool2d(3, 1, 1), unit(inputs, n, 1))
        return Branches([unit(inputs, 2 * n, 1), three, five, pool])

    return nn.Sequential(
        *(unit(3, w, 3), nn.MaxPool2d(3, 2, 1), block(w, w // 4), block(2 * w, w // 2)),
        *(nn.MaxPool2d(3, 2, 1), block(4 * w, w // 2), head(4 * w, 10)),
    )


def one_dimensional(w: int) -> Any:
    """The fully convolutional network for time series of Wang, Yan and Oates, 2016, with pools."""
    layers = []
    for inputs, outputs, size in (3, w, 7), (w, 2 * w, 5), (2 * w, w, 3):
        conv = nn.Conv1d(inputs, outputs, size, padding=size // 2)
        layers += [conv, nn.BatchNorm1d(outputs), nn.ReLU(), nn.MaxPool1d(2)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(w, 10))


def resnet(w: int) -> Any:
    """He and others, 2015."""
    layers = [unit(3, w, 3), Residual(w, w), Residual(w, w)]
    for n in 2 * w, 4 * w:
        layers += [Residual(n // 2, n, 2), Residual(n, n)]
    return nn.Sequential(*layers, head(4 * w, 10))


def dcgan(w: int) -> Any:
    """Radford, Metz and Chintala, 2015: the discriminator's layers, then the generator's."""
    layers = [nn.Conv2d(3, w, 4, 2, 1, bias=False), nn.LeakyReLU(0.2, inplace=True)]
    for n in w, 2 * w:
        layers += [nn.Conv2d(n, 2 * n, 4, 2, 1, bias=False), nn.BatchNorm2d(2 * n)]
        layers += [nn.LeakyReLU(0.2, inplace=True)]
    for n in 2 * w, w:
        layers += [nn.ConvTranspose2d(2 * n, n, 4, 2, 1, bias=False), nn.BatchNorm2d(n)]
        layers += [nn.ReLU(inplace=True)]
    return nn.Sequential(*layers, nn.ConvTranspose2d(w, 3, 4, 2, 1, bias=False), nn.Tanh())


def densenet(w: int) -> Any:
    """Huang and others, 2016, with a growth rate of w / 2."""

    def norm_first(inputs: int, outputs: int, size: int) -> list[Any]:
        conv = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False)
        return [nn.BatchNorm2d(inputs), nn.ReLU(inplace=True), conv]

    layers, n = [nn.Conv2d(3, w, 3, padding=1, bias=False)], w
    for stage in range(3):
        if stage:
            layers += [*norm_first(n, n := n // 2, 1), nn.AvgPool2d(2)]
        for _ in range(3):
            new = nn.Sequential(*norm_first(n, 2 * w, 1), *norm_first(2 * w, w // 2, 3))
            layers.append(Branches([nn.Identity(), new]))
            n += w // 2
    return nn.Sequential(*layers, nn.BatchNorm2d(n), nn.ReLU(inplace=True), head(n, 10))


def inverted(inputs: int, outputs: int, growth: int, size: int, stride: int, gated: bool) -> Any:
    """MobileNetV2's block, or if `gated` EfficientNet's."""
    n, activation = inputs * growth, nn.SiLU if gated else nn.ReLU6
    body = [unit(inputs, n, 1, activation=activation)] if growth > 1 else []
    body.append(unit(n, n, size, stride, groups=n, activation=activation))
    if gated:
        narrow = nn.AdaptiveAvgPool2d(1), nn.Conv2d(n, inputs // 4, 1), nn.SiLU(inplace=True)
        body.append(Gate(*narrow, nn.Conv2d(inputs // 4, n, 1), nn.Sigmoid()))
    block = Skip if stride == 1 and inputs == outputs else nn.Sequential
    return block(*body, conv_norm(n, outputs, 1))


def mobilenet(w: int, sizes: tuple[int, ...] = (3,) * 5, gated: bool = False) -> Any:
    """MobileNetV2: Sandler and others, 2018."""
    widths, activation = (
        [w, w, 3 * w // 2, 3 * w // 2, 2 * w, 2 * w],
        nn.SiLU if gated else nn.ReLU6,
    )
    layers = [unit(3, w, 3, activation=activation)]
    for (inputs, outputs), growth, size in zip(
        pairwise(widths), (1, 6, 6, 6, 6), sizes, strict=True
    ):
        layers.append(inverted(inputs, outputs, growth, size, 1 + (outputs > inputs), gated))
    return nn.Sequential(*layers, unit(2 * w, 8 * w, 1, activation=activation), head(8 * w, 10))


def efficientnet(w: int) -> Any:
    """Tan and Le, 2019."""
    return mobilenet(w, (3, 3, 3, 5, 5), gated=True)


def whole_mobilenet() -> Any:
    """MobileNetV2 at its published size."""
    layers, inputs = [unit(3, 32, 3, 2, activation=nn.ReLU6), inverted(32, 16, 1, 3, 1, False)], 16
    stages = (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)
    for outputs, blocks, stride in stages:
        layers.append(inverted(inputs, outputs, 6, 3, stride, False))
        layers += [inverted(outputs, outputs, 6, 3, 1, False) for _ in range(blocks - 1)]
        inputs = outputs
    return nn.Sequential(*layers, unit(320, 1280, 1, activation=nn.ReLU6), head(1280, 1000))


def convnext(w: int) -> Any:
    """Liu and others, 2022."""

    def channels_last(*layers: Any) -> Any:
        return nn.Sequential(Permute(0, 2, 3, 1), *layers, Permute(0, 3, 1, 2))

    layers = [nn.Conv2d(3, w, 4, 4), channels_last(nn.LayerNorm(w))]
    for n in w, 2 * w, 4 * w:
        if n > w:
            layers += [channels_last(nn.LayerNorm(n // 2)), nn.Conv2d(n // 2, n, 2, 2)]
        for _ in range(2):
            dense = nn.LayerNorm(n), nn.Linear(n, 4 * n), nn.GELU(), nn.Linear(4 * n, n)
            layers.append(Skip(nn.Conv2d(n, n, 7, padding=3, groups=n), channels_last(*dense)))
    return nn.Sequential(*layers, head(4 * w, 10))


def bottleneck(w: int) -> Any:
    """The blocks of ResNet-50: He and others, 2015."""
    layers, inputs = [unit(3, w, 3)], w
    for n, stride in (w, 1), (w, 1), (2 * w, 2), (2 * w, 1), (4 * w, 2), (4 * w, 1):
        block = Residual(1, 1)
        block.body = nn.Sequential(
            unit(inputs, n, 1), unit(n, n, 3, stride), conv_norm(n, 4 * n, 1)
        )
        if inputs != 4 * n:
            block.shortcut = conv_norm(inputs, 4 * n, 1, stride)
        layers, inputs = [*layers, block], 4 * n
    return nn.Sequential(*layers, head(inputs, 10))


def unet(w: int) -> Any:
    """Ronneberger, Fischer and Brox, 2015, with padding and batch norm."""

    def level(inputs: int, n: int) -> Any:
        layers = [unit(inputs, n, 3), unit(n, n, 3)]
        if n < 8 * w:
            below = nn.MaxPool2d(2), level(n, 2 * n), nn.ConvTranspose2d(2 * n, n, 2, 2)
            layers += [Branches([nn.Identity(), nn.Sequential(*below)])]
            layers += [unit(2 * n, n, 3), unit(n, n, 3)]
        return nn.Sequential(*layers)

    return nn.Sequential(level(3, w), nn.Conv2d(w, 3, 1))


def diffusion(w: int) -> Any:
    """The blocks of group norm and SiLU in Ho, Jain and Abbeel, 2020."""

    def norm_first(inputs: int, outputs: int) -> list[Any]:
        return [nn.GroupNorm(8, inputs), nn.SiLU(), nn.Conv2d(inputs, outputs, 3, padding=1)]

    def block(n: int) -> Any:
        return Skip(*norm_first(n, n), *norm_first(n, n))

    up = nn.Upsample(scale_factor=2), nn.Conv2d(2 * w, w, 3, padding=1)
    below = Skip(nn.Conv2d(w, 2 * w, 3, 2, 1), block(2 * w), *up)
    return nn.Sequential(nn.Conv2d(3, w, 3, padding=1), block(w), below, *norm_first(w, 3))


def style_transfer(w: int) -> Any:
    """Johnson, Alahi and Fei-Fei, 2016, with instance norm and nearest upsampling."""

    def conv(inputs: int, outputs: int, size: int, stride: int = 1) -> list[Any]:
        pad, norm = nn.ReflectionPad2d(size // 2), nn.InstanceNorm2d(outputs, affine=True)
        return [pad, nn.Conv2d(inputs, outputs, size, stride), norm, nn.ReLU()]

    layers = [*conv(3, w, 9), *conv(w, 2 * w, 3, 2), *conv(2 * w, 4 * w, 3, 2)]
    layers += [Skip(*conv(4 * w, 4 * w, 3), *conv(4 * w, 4 * w, 3)[:-1]) for _ in range(3)]
    for n in 2 * w, w:
        layers += [nn.Upsample(scale_factor=2), *conv(2 * n, n, 3)]
    return nn.Sequential(*layers, *conv(w, 3, 9)[:2])


class Size(NamedTuple):
    width: int
    batch: int
    side: int


class Family(NamedTuple):
    build: Callable[[int], Any]
    small: Size
    large: Size


FAMILIES = {
    "AlexNet": Family(alexnet, Size(16, 32, 96), Size(32, 16, 160)),
    "VGG": Family(vgg, Size(16, 64, 32), Size(32, 16, 64)),
    "Inception": Family(inception, Size(32, 32, 32), Size(64, 16, 48)),
    "1-d CNN": Family(one_dimensional, Size(32, 64, 128), Size(64, 24, 1024)),
    "ResNet": Family(resnet, Size(16, 64, 32), Size(32, 12, 56)),
    "DCGAN": Family(dcgan, Size(32, 64, 32), Size(48, 24, 64)),
    "DenseNet": Family(densenet, Size(24, 32, 32), Size(32, 8, 56)),
    "EfficientNet": Family(efficientnet, Size(16, 32, 32), Size(16, 8, 80)),
    "ConvNeXt": Family(convnext, Size(32, 32, 64), Size(48, 8, 128)),
    "Bottleneck ResNet": Family(bottleneck, Size(16, 32, 32), Size(32, 8, 48)),
    "MobileNetV2": Family(mobilenet, Size(16, 32, 32), Size(16, 8, 80)),
    "U-Net": Family(unet, Size(8, 3, 96), Size(16, 2, 160)),
    "Diffusion": Family(diffusion, Size(32, 16, 28), Size(32, 4, 64)),
    "Style transfer": Family(style_transfer, Size(16, 1, 96), Size(32, 1, 160)),
}


def prepared(name: str, size: Size) -> tuple[Any, Any, Callable[[Any], Any]]:
    """Return a network, a batch of random inputs, and the loss as a function of the output."""
    torch.manual_seed(0)
    build = FAMILIES[name].build
    model = build(size.width)
    images = torch.randn(size.batch, 3, *[size.side] * (1 if build is one_dimensional else 2))
    with torch.no_grad():
        shape = model(images).shape  # This also gives lazy layers their size.
    if len(shape) == 2:
        labels = torch.randint(10, shape[:1])
        return model, images, lambda out: F.cross_entropy(out, labels)
    target = torch.randn(shape)
    return model, images, lambda out: F.mse_loss(out, target)
