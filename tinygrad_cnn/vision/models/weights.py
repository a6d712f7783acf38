"""torchvision's pretrained weights: what describes them, and how they get into a network."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import cached_property, partial
from importlib.resources import files
from pathlib import Path
from typing import Any, Self, TypeAlias, TypeVar

from tinygrad_cnn import nn
from tinygrad_cnn import tensors as T
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.serialization import load
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.vision.models import cache
from tinygrad_cnn.vision.transforms import functional as F
from tinygrad_cnn.vision.transforms.fixed import Transform

Network = TypeVar("Network", bound=nn.Module)

# Patterns in the keys of published files, and what the networks call those layers today.
RENAMED = {
    r"(denselayer\d+\.(?:norm|conv))\.": r"\1",  # torchvision's DenseNet file has "norm.1"
    r"^pre_logits\.fc1": "classifier.0",  # timm's VGG
    r"^pre_logits\.fc2": "classifier.3",
    r"^head\.fc": "classifier.6",
}


@dataclass(eq=False, repr=False, kw_only=True)
class ImageClassification(Transform):
    """Prepares a picture or a tensor (..., 3, H, W) as the weights expect: resize, crop, scale."""

    crop_size: list[int]
    resize_size: list[int]
    mean: list[float]
    std: list[float]
    interpolation: F.InterpolationMode
    antialias: bool | None = True

    def forward(self, img: Any) -> Tensor:
        """Return floats (..., 3, crop_size, crop_size), as (pixels in 0..1 − mean) / std."""
        img = F.resize(img, self.resize_size, self.interpolation, antialias=self.antialias)
        pixels = F.to_image(F.center_crop(img, self.crop_size))
        return F.normalize(F.to_dtype(pixels, T.float32, scale=True), self.mean, self.std)


@dataclass(frozen=True)
class Weights:
    """One file that torchvision has published."""

    file: str  # The name ends in the start of the file's SHA-256.
    top1: float  # per cent right on ImageNet's validation set, as published
    top5: float
    resize: int = 256
    crop: int = 224
    interpolation: str = "bilinear"


class WeightsEnum(Enum):
    """The published weights of one network. `DEFAULT` is the best of them."""

    @property
    def url(self) -> str:
        """Where torchvision publishes the file."""
        return cache.TORCHVISION + self.value.file

    @property
    def transforms(self) -> Callable[..., ImageClassification]:
        """`weights.transforms()` is the preparation that an image needs."""
        return partial(
            ImageClassification,
            crop_size=[self.value.crop],
            resize_size=[self.value.resize],
            mean=[0.485, 0.456, 0.406],
            std=[0.229, 0.224, 0.225],
            interpolation=F.InterpolationMode(self.value.interpolation),
        )

    @cached_property
    def meta(self) -> dict[str, Any]:
        """`"categories"` names the 1,000 outputs, and `"_metrics"` holds the accuracy."""
        # ImageNet's classes (Russakovsky et al., 2015), spelled as in torchvision.
        names = files(__package__).joinpath("imagenet_classes.txt").read_text(encoding="utf-8")
        scores = {"acc@1": self.value.top1, "acc@5": self.value.top5}
        return {"categories": names.splitlines(), "_metrics": {"ImageNet-1K": scores}}

    def get_state_dict(self, progress: bool = True, check_hash: bool = True) -> dict[str, Tensor]:
        """Download the weights unless they are in the cache. The file is always checked."""
        return _read(cache.fetch(self.value.file, progress))

    @classmethod
    def verify(cls, weights: Any) -> Self:
        """The member that `weights` is or names. The weights of another network are refused."""
        name = weights.removeprefix(f"{cls.__name__}.") if isinstance(weights, str) else ""
        if name in cls.__members__:
            return cls[name]
        if not isinstance(weights, cls):
            choices = ", ".join(f"{cls.__name__}.{name}" for name in cls.__members__)
            raise InputError(f"weights must be {choices}, or a file that exists; got {weights!r}")
        return weights

    def __repr__(self) -> str:
        return str(self)


# None for random weights; a member of `WeightsEnum` or its name; or the path of a state dict.
Choice: TypeAlias = WeightsEnum | str | Path | bool | None


def build(
    make: Callable[..., Network],
    published: type[WeightsEnum],
    weights: Choice,
    *,
    pretrained: Any = False,
    progress: bool = True,
    **options: Any,
) -> Network:
    """Return `make(**options)` with `weights` in it. `pretrained=True` means IMAGENET1K_V1."""
    if not (weights := weights or pretrained):
        return make(**options)
    named = str(weights) in published.__members__
    if not named and isinstance(weights, str | Path) and Path(weights).expanduser().is_file():
        state = _read(Path(weights).expanduser())
    else:
        weights = published.verify("IMAGENET1K_V1" if weights is True else weights)
        if (classes := options.get("num_classes", 1000)) != 1000:
            raise InputError(
                f"{weights} has 1000 classes, but num_classes is {classes}. Leave that out, and "
                f"then replace the last layer with nn.Linear(in_features, {classes})"
            )
        state = weights.get_state_dict(progress)
    model = make(**options)
    model.load_state_dict(state)
    return model


def _read(path: Path) -> dict[str, Tensor]:
    saved = load(path, map_location="cpu")
    if not isinstance(saved, dict):
        raise InputError(f"{path} holds a {type(saved).__name__}, not a model's state_dict()")
    state = {}
    for key, value in saved.items():
        if re.match(r"pre_logits\..*weight", key):  # timm keeps these as convolutions
            value = value.flatten(1)
        for old, new in RENAMED.items():
            key = re.sub(old, new, key)
        state[key] = value
    return state
