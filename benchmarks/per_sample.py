"""A stand-in for torchvision where it is not installed: Pillow and PyTorch, a sample at a time.

Each class does the work that its namesake must do, with none of its checks of arguments, so the
comparison errs in PyTorch's favour.
"""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps

Transform = Callable[[Any], Any]


class MNIST(torch.utils.data.Dataset):
    def __init__(self, root: str, train: bool, transform: Transform) -> None:
        prefix = Path(root, "MNIST", "raw", "train" if train else "t10k")
        pixels = np.fromfile(f"{prefix}-images-idx3-ubyte", np.uint8, offset=16)
        labels = np.fromfile(f"{prefix}-labels-idx1-ubyte", np.uint8, offset=8)
        self.data = torch.from_numpy(pixels).view(-1, 28, 28)
        self.targets = torch.from_numpy(labels).long()
        self.transform = transform

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        return self.transform(Image.fromarray(self.data[index].numpy())), int(self.targets[index])


class ImageFolder(torch.utils.data.Dataset):
    def __init__(self, root: str, transform: Transform) -> None:
        folders = enumerate(sorted(Path(root).iterdir()))
        self.samples = [(path, label) for label, folder in folders for path in folder.iterdir()]
        self.transform = transform

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        path, label = self.samples[index]
        with Image.open(path) as file:
            return self.transform(file.convert("RGB")), label


def Compose(steps: Sequence[Transform]) -> Transform:
    def apply(image: Any) -> Any:
        for step in steps:
            image = step(image)
        return image

    return apply


def ToTensor() -> Transform:
    def apply(image: Image.Image) -> torch.Tensor:
        pixels = torch.from_numpy(np.array(image)).view(image.height, image.width, -1)
        return pixels.permute(2, 0, 1).contiguous().float().div(255)

    return apply


def ToPILImage() -> Transform:
    return lambda x: Image.fromarray((x.permute(1, 2, 0).numpy() * 255).astype(np.uint8))


def Normalize(mean: Sequence[float], std: Sequence[float]) -> Transform:
    def apply(x: torch.Tensor) -> torch.Tensor:
        shift, scale = (torch.as_tensor(values).view(-1, 1, 1) for values in (mean, std))
        return x.clone().sub_(shift).div_(scale)

    return apply


def Resize(size: tuple[int, int]) -> Transform:
    return lambda image: image.resize(size[::-1], Image.Resampling.BILINEAR)


def CenterCrop(size: int) -> Transform:
    return lambda image: _crop(image, (image.width - size) // 2, (image.height - size) // 2, size)


def Pad(padding: int) -> Transform:
    return lambda image: ImageOps.expand(image, padding)


def Grayscale() -> Transform:
    return lambda image: image.convert("L")


def RandomCrop(size: int, padding: int) -> Transform:
    def apply(image: Image.Image) -> Image.Image:
        image = ImageOps.expand(image, padding)
        left, top = (int(torch.randint(side - size + 1, (1,))) for side in image.size)
        return _crop(image, left, top, size)

    return apply


def RandomResizedCrop(size: int) -> Transform:
    def apply(image: Image.Image) -> Image.Image:
        width = height = math.inf
        while width > image.width or height > image.height:
            area = image.width * image.height * _uniform(0.08, 1)
            shape = math.exp(_uniform(math.log(3 / 4), math.log(4 / 3)))
            width, height = round(math.sqrt(area * shape)), round(math.sqrt(area / shape))
        left, top = (
            int(torch.randint(n + 1, (1,))) for n in (image.width - width, image.height - height)
        )
        return Resize((size, size))(image.crop((left, top, left + width, top + height)))

    return apply


def RandomHorizontalFlip() -> Transform:
    return lambda image: ImageOps.mirror(image) if torch.rand(1) < 0.5 else image


def RandomRotation(degrees: float) -> Transform:
    return lambda image: image.rotate(_uniform(-degrees, degrees))


def RandomAffine(degrees: float, shift: Sequence[float], scale: Sequence[float]) -> Transform:
    def apply(image: Image.Image) -> Image.Image:
        angle, zoom = math.radians(_uniform(-degrees, degrees)), _uniform(*scale)
        dx, dy = (_uniform(-s, s) * side for s, side in zip(shift, image.size, strict=True))
        cos, sin = math.cos(angle) / zoom, math.sin(angle) / zoom
        x, y = image.width / 2, image.height / 2
        matrix = cos, sin, x - dx - cos * x - sin * y, -sin, cos, y - dy + sin * x - cos * y
        return image.transform(image.size, Image.Transform.AFFINE, matrix)

    return apply


def _crop(image: Image.Image, left: int, top: int, size: int) -> Image.Image:
    return image.crop((left, top, left + size, top + size))


def _uniform(low: float, high: float) -> float:
    return torch.empty(1).uniform_(low, high).item()
