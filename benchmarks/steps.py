"""Work on whole networks. Each function prepares it and returns the step to be timed."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks import families
from benchmarks.library import F, torch
from benchmarks.networks import NETWORKS, PHOTO, resnet18

Step = Callable[[], Any]
NAMED = "lenet", "simple", "two_block", "official"


def prepared(name: str, batch: int | None = None, side: int | None = None) -> tuple[Any, Any, Any]:
    """Return a network with a batch of random images and labels for it."""
    torch.manual_seed(0)
    build, usual_batch, (channels, height, width) = NETWORKS[name]
    model = build()
    images = torch.randn(batch or usual_batch, channels, side or height, side or width)
    with torch.no_grad():
        model(images[:1])  # gives lazy layers their size
    return *laid_out(model, images), torch.randint(10, (len(images),))


def laid_out(model: Any, images: Any) -> tuple[Any, Any]:
    if os.environ.get("BENCHMARK_CHANNELS_LAST") and images.ndim == 4:
        model = model.to(memory_format=torch.channels_last)
        images = images.contiguous(memory_format=torch.channels_last)
    return model, images


def trainer(model: Any, adam: bool = False, lr: float = 1e-5) -> Callable[[Any, Any], float]:
    """Return a function that takes one whole training step on (images, labels).

    The default rate is too small to learn one repeated batch, whose gradients would then vanish.
    """
    optimizer = (torch.optim.Adam if adam else torch.optim.SGD)(model.parameters(), lr=lr)

    def step(images: Any, labels: Any) -> float:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def train(name: str, batch: int | None = None, side: int | None = None, adam: bool = False) -> Step:
    model, images, labels = prepared(name, batch, side)
    return partial(trainer(model, adam), images, labels)


def train_family(name: str, size: families.Size) -> Step:
    model, images, criterion = families.prepared(name, size)
    model, images = laid_out(model, images)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)

    def step() -> float:
        optimizer.zero_grad()
        loss = criterion(model(images))
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def infer(name: str, batch: int) -> Step:
    model, images, _ = prepared(name, batch)
    model.eval()
    return torch.no_grad()(lambda: model(images))


def infer_photo(build: Callable[[], Any]) -> Step:
    model, image = build().eval(), torch.randn(1, *PHOTO)
    return torch.no_grad()(lambda: model(image))


def chain() -> Step:
    start = torch.randn(8, requires_grad=True)

    def step() -> None:
        x = start
        for _ in range(333):
            x = (x * 0.9 + start).tanh()
        x.sum().backward()

    return step


def train_beside_numpy() -> Step:
    """NumPy's product wakes its BLAS threads, which then compete with the library's."""
    step, matrix = train("lenet"), np.ones((256, 256), np.float32)
    return lambda: (matrix @ matrix, step())


def train_on_one_thread(name: str) -> Step:
    torch.set_num_threads(1)
    return train(name)


CASES: dict[str, dict[str, Callable[[], Step]]] = {
    "train": {name: partial(train, name) for name in NAMED},
    "families": {
        f"{name}, {size}": partial(train_family, name, getattr(family, size))
        for name, family in families.FAMILIES.items()
        for size in ("small", "large")
    },
    "varied": {
        "batch norm and residual blocks": partial(train, "residual"),
        "stride 2": partial(train, "strided"),
        "depthwise and 1×1": partial(train, "separable"),
        "overlapping pools": partial(train, "overlapping"),
        "lenet, batch 37": partial(train, "lenet", 37),
        "two_block, batch 7": partial(train, "two_block", 7),
        "Adam and dropout": partial(train, "with_dropout", adam=True),
    },
    "inference": {name: partial(infer, name, 1000) for name in NAMED},
    "photo": {
        "ResNet-18": partial(infer_photo, resnet18),
        "MobileNetV2": partial(infer_photo, families.whole_mobilenet),
        "U-Net, 16 to 128 channels": partial(infer_photo, partial(families.unet, 16)),
    },
    "other": {
        **{f"{name} inference, batch 1": partial(infer, name, 1) for name in NAMED},
        "ResNet-18 inference, batch 8": partial(infer, "resnet18", 8),
        "ResNet-18 training step, batch 4": partial(train, "resnet18", 4),
        "MLP training step": partial(train, "mlp"),
        "1,000 tiny ops and backward": chain,
    },
    "scaling": {
        "two_block, batch 32": partial(train, "two_block", 32),
        "ten times the batch": partial(train, "two_block", 320),
        "ten times the pixels": partial(train, "two_block", 32, 88),
    },
    "threads": {
        "lenet, a NumPy product between steps": train_beside_numpy,
        "lenet on one thread": partial(train_on_one_thread, "lenet"),
        "official on one thread": partial(train_on_one_thread, "official"),
    },
}
