"""Transforms of a whole batch, which mix each image and its label with the one before it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.nn.functional import one_hot
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.vision.transforms import draws, samples
from tinygrad_cnn.vision.transforms.base import Params, Transform, first_of_one_size
from tinygrad_cnn.vision.transforms.conversion import as_float, describe
from tinygrad_cnn.vision.tv_tensors import Mask, changes_values

__all__ = ["CutMix", "MixUp"]


@dataclass(eq=False, repr=False, kw_only=True)
class _Mixing(Transform):
    alpha: float = 1.0
    num_classes: int | None = None
    labels_getter: Callable[[Any], Any] | str = "default"

    def __post_init__(self) -> None:
        if not 0 < self.alpha < math.inf:
            raise InputError(f"{type(self).__name__} needs an alpha above 0 but got {self.alpha}")

    def forward(self, img: Any, *others: Any) -> Any:
        """Mix images (N, C, H, W). Labels (N,) or (N, classes) become shares (N, classes)."""
        batch, name = (img, *others) if others else img, type(self).__name__
        labels = self.labels_getter(batch) if callable(self.labels_getter) else _labels_in(batch)
        parts = samples.parts_of(batch)
        rest = [None if part is labels else part for part in parts]
        chosen = samples.chosen(rest, self._transformed_types)
        images = [part for part, is_image in zip(parts, chosen, strict=True) if is_image]
        count = len(labels) if isinstance(labels, Tensor) and labels.ndim in (1, 2) else -1
        if not images or not all(_is_batch(part, count) for part in images):
            raise InputError(
                f"{name} takes a batch of images (N, C, H, W) and labels (N,) or (N, classes), "
                f"and no masks, but got {list(map(describe, parts[:4]))}; use it after the loader"
            )
        shares = self._shares(labels)
        params = self.make_params(images)
        mixed = _mix(shares, params.get("lam_adjusted", params.get("lam")))
        results = (
            mixed if part is labels else self.transform(part, params) if is_image else part
            for part, is_image in zip(parts, chosen, strict=True)
        )
        return samples.rebuilt(batch, results)

    def _shares(self, labels: Tensor) -> Tensor:
        if labels.ndim == 1 and self.num_classes:
            return one_hot(labels, self.num_classes).float()
        if labels.ndim == 1 or self.num_classes not in (None, labels.shape[1]):
            raise InputError(
                f"{type(self).__name__} got labels of shape {tuple(labels.shape)} and "
                f"num_classes={self.num_classes}; set num_classes to the number of classes"
            )
        return as_float(labels)


def _is_batch(part: Any, count: int) -> bool:
    is_image = isinstance(part, Tensor) and not isinstance(part, Mask)
    return is_image and part.ndim == 4 and len(part) == count


def _labels_in(batch: Any) -> Any:
    """The second of a pair. In a dict, "labels" or else a key with "label" in it."""
    found = batch[1] if isinstance(batch, tuple | list) and len(batch) > 1 else batch
    if not isinstance(found, dict):
        return found
    keys = [key for key in found if "label" in str(key).lower()]
    return found[min(keys, key=lambda key: key.lower() != "labels")] if keys else None


@changes_values
def _mix(batch: Tensor, lam: Any) -> Tensor:
    return batch.roll(1, 0) * (1 - lam) + batch * lam


class MixUp(_Mixing):
    """lam · image + (1 − lam) · the image before it, with lam from Beta(alpha, alpha)."""

    def make_params(self, flat_inputs: list[Any]) -> Params:
        """Draw `lam`."""
        return {"lam": draws.beta(self.alpha)}

    def transform(self, inpt: Any, params: Params) -> Any:
        """Blend the images."""
        if not inpt.is_floating_point():
            raise InputError(
                f"MixUp blends float images but got {inpt.dtype}; put "
                "ToDtype(torch.float32, scale=True) before it"
            )
        return _mix(inpt, params["lam"])


class CutMix(_Mixing):
    """Pastes a random box from the image before it. The labels mix by area."""

    def make_params(self, flat_inputs: list[Any]) -> Params:
        """Draw the `box` (left, top, right, bottom). `lam_adjusted` is the share outside it."""
        height, width = first_of_one_size(self, flat_inputs).shape[-2:]
        reach = math.sqrt(1 - draws.beta(self.alpha)) / 2
        (left, right), (top, bottom) = _around(width, reach), _around(height, reach)
        inside = (right - left) * (bottom - top) / (width * height)
        return {"box": (left, top, right, bottom), "lam_adjusted": 1 - inside}

    def transform(self, inpt: Any, params: Params) -> Any:
        """Paste the box."""
        left, top, right, bottom = params["box"]
        result = inpt.clone()
        result[..., top:bottom, left:right] = inpt[..., top:bottom, left:right].roll(1, 0)
        return result


def _around(length: int, reach: float) -> tuple[int, int]:
    """Draw a place on an axis, and go that share of its length to either side."""
    middle, half = draws.up_to(length - 1), int(reach * length)
    return max(middle - half, 0), min(middle + half, length)
