"""An epoch of a DataLoader: over a user's own Dataset, and over a folder of photos."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.library import torch, vision
from benchmarks.steps import Step

SAMPLES, PHOTOS = 8192, 256


class Own(torch.utils.data.Dataset):
    """Random digits, and a `__getitem__` that is one of the usual ways to write it."""

    def __init__(self, style: str) -> None:
        self.pixels = np.random.default_rng(0).integers(0, 256, (SAMPLES, 28, 28), np.uint8)
        self.arrays = self.pixels[:, None].astype(np.float32) / 255
        self.labels = np.arange(SAMPLES) % 10
        self.images, self.targets = torch.tensor(self.arrays), torch.tensor(self.labels)
        self.bytes = torch.tensor(self.pixels)
        transforms = vision("transforms")
        steps = [transforms.RandomCrop(28, 2), transforms.RandomHorizontalFlip()]
        steps += [transforms.ToTensor(), transforms.Normalize([0.13], [0.31])]
        self.transform, self.get = transforms.Compose(steps), STYLES[style]

    def __len__(self) -> int:
        return SAMPLES

    def __getitem__(self, index: int) -> Any:
        return self.get(self, index)


def transformed(own: Own, index: int) -> Any:
    from PIL import Image

    return own.transform(Image.fromarray(own.pixels[index])), own.labels[index]


STYLES: dict[str, Callable[[Own, int], Any]] = {
    "rows of arrays": lambda own, i: (own.arrays[i], own.labels[i]),
    "rows of tensors": lambda own, i: (own.images[i], own.targets[i]),
    "from_numpy": lambda own, i: (torch.from_numpy(own.arrays[i]), int(own.labels[i])),
    "tensor": lambda own, i: (torch.tensor(own.arrays[i]), torch.tensor(own.labels[i])),
    "three ops": lambda own, i: (own.bytes[i].float().unsqueeze(0) / 255, own.targets[i]),
    "transforms": transformed,
}


def own_epoch(style: str) -> Step:
    loader = torch.utils.data.DataLoader(Own(style), 64, shuffle=True)
    return lambda: sum(1 for _ in loader)


def photo_epoch(workers: int) -> Step:
    """JPEG files of 500×375 pixels, with the usual augmentation for ImageNet."""
    from PIL import Image

    root, rng = tempfile.TemporaryDirectory(), np.random.default_rng(0)
    Path(root.name, "class").mkdir()
    for number in range(PHOTOS):
        patches = Image.fromarray(rng.integers(0, 256, (94, 125, 3), np.uint8))
        patches.resize((500, 375)).save(Path(root.name, "class", f"{number}.jpg"), quality=90)
    transforms = vision("transforms")
    steps = [transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip()]
    steps += [transforms.ToTensor(), transforms.Normalize([0.5, 0.4, 0.3], [0.2, 0.3, 0.2])]
    photos = vision("datasets").ImageFolder(root.name, transforms.Compose(steps))
    loader = torch.utils.data.DataLoader(photos, 32, shuffle=True, num_workers=workers)
    return lambda _kept_alive=root: sum(1 for _ in loader)


CASES = {f"own Dataset, {style}": partial(own_epoch, style) for style in STYLES}
CASES |= {f"photo folder, {count} workers": partial(photo_epoch, count) for count in (0, 2)}
