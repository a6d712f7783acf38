"""A sample such as (image, mask) or {"image": …, "label": …}, and the parts of it to transform."""

import copy
from collections.abc import Iterator
from typing import Any

from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.vision import tv_tensors
from tinygrad_cnn.vision.pillow import Image

CONTAINERS = (tuple, list, dict)


def parts_of(sample: Any) -> list[Any]:
    """List what `sample` holds in its tuples, lists and dicts, at any depth."""
    if not isinstance(sample, CONTAINERS):
        return [sample]
    fields = sample.values() if isinstance(sample, dict) else sample
    return [part for field in fields for part in parts_of(field)]


def rebuilt(sample: Any, parts: Iterator[Any]) -> Any:
    """The reverse of `parts_of`: a sample like `sample` that holds the new `parts`."""
    if not isinstance(sample, CONTAINERS):
        return next(parts)
    if isinstance(sample, dict):
        result = copy.copy(sample)
        result.update({key: rebuilt(field, parts) for key, field in sample.items()})
        return result
    fields = [rebuilt(field, parts) for field in sample]
    return getattr(sample, "_make", type(sample))(fields)  # A named tuple has `_make`.


def is_plain_tensor(part: Any) -> bool:
    """Whether `part` is a tensor that does not say what it holds."""
    return isinstance(part, Tensor) and not isinstance(part, tv_tensors.TVTensor)


def chosen(parts: list[Any], kinds: tuple[Any, ...]) -> list[bool]:
    """Say which parts have one of `kinds`, which are classes or tests.

    A plain tensor may be a label. As in torchvision, only the first counts as an image, and only
    if the sample has no other.
    """
    has_image = any(isinstance(part, Image.Image | tv_tensors.Image) for part in parts)
    result = []
    for part in parts:
        fits = any(isinstance(part, k) if isinstance(k, type) else k(part) for k in kinds)
        if fits and is_plain_tensor(part):
            fits, has_image = not has_image, True
        result.append(fits)
    return result
