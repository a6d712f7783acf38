"""Running a data set's transform on a whole batch, with the very results of the per-sample path.

A fixed transform of this package costs about as much for 64 small images as for one. A random one
must draw its numbers in PyTorch's order, and the user's own code expects one image. So a pipeline
is cut in three: the fixed steps at its start and at its end take the batch, and those between take
the samples one by one. Where their numbers can be drawn early, crops and flips take the batch too.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tinygrad_cnn import tensors as T
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.tensors import Tensor, wrap
from tinygrad_cnn.utils.data import default_collate
from tinygrad_cnn.vision import tv_tensors
from tinygrad_cnn.vision.pillow import Image, as_picture
from tinygrad_cnn.vision.transforms import fixed, foresight
from tinygrad_cnn.vision.transforms.composing import Compose
from tinygrad_cnn.vision.transforms.conversion import pil_to_tensor, scale_bytes, to_pil_image
from tinygrad_cnn.vision.transforms.foresight import CROPS, FIXED, FLIPS, MOVE_PIXELS, TO_TENSOR
from tinygrad_cnn.vision.transforms.geometry import pad
from tinygrad_cnn.vision.transforms.resampling import resize, resized_shape

Step = Callable[[Any], Any]


@dataclass
class Batch:
    """Images (N, C, H, W). With `are_pictures`, they are bytes that stand for N PIL pictures."""

    images: Tensor
    are_pictures: bool

    @staticmethod
    def of_pixels(pixels: Array) -> "Batch":
        """`pixels` is uint8, (N, H, W) or (N, H, W, 3)."""
        planes = pixels[:, None] if pixels.ndim == 3 else pixels.transpose(0, 3, 1, 2)
        return Batch(wrap(np.ascontiguousarray(planes)), are_pictures=True)

    def separate(self) -> list[Any]:
        """Return the N images, each as a transform would get it by itself."""
        if not self.are_pictures:
            return [tv_tensors.wrap(one, like=self.images) for one in self.images.contiguous()]
        pixels = np.ascontiguousarray(self.images.array.transpose(0, 2, 3, 1))
        return list(map(as_picture, pixels[..., 0] if pixels.shape[3] == 1 else pixels))

    def through(self, step: Any) -> "Batch":
        """Apply one of the `FIXED` steps to all images at once."""
        if not self.are_pictures or isinstance(step, fixed.ToImage):
            return Batch(step(self.images), are_pictures=False)
        if isinstance(step, TO_TENSOR):
            scaled = isinstance(step, fixed.ToTensor)
            return Batch(scale_bytes(self.images) if scaled else self.images, are_pictures=False)
        if isinstance(step, MOVE_PIXELS):
            return Batch(step(self.images), are_pictures=True)
        if isinstance(step, fixed.Resize):
            return Batch(_resize_pictures(self.images, step), are_pictures=True)
        return Batch(_as_one_picture(self.images, step), are_pictures=True)

    def through_random(self, step: Any, drawn: Sequence[Any]) -> "Batch":
        """Apply one of the `CROPS` or `FLIPS`, with each image's own settings."""
        if isinstance(step, FLIPS):
            chosen = [index for index, params in enumerate(drawn) if params is not None]
            pixels = self.images.array.copy()
            pixels[chosen] = step.transform(wrap(pixels[chosen]), {}).array
        else:
            padded = pad(self.images, drawn[0]["padding"], step.fill, step.padding_mode)
            size = drawn[0]["height"], drawn[0]["width"]
            boxes = sliding_window_view(padded.array, size, axis=(2, 3))
            tops, lefts = ([params[key] for params in drawn] for key in ("top", "left"))
            pixels = boxes[range(len(drawn)), :, tops, lefts]
        return Batch(tv_tensors.wrap(wrap(pixels), like=self.images), self.are_pictures)


def _takes_a_batch(step: Any, kinds: tuple[type, ...]) -> bool:
    """A `fill` for each class could tell a picture from the tensor that stands for it."""
    return foresight.is_ours(step, kinds) and not isinstance(getattr(step, "fill", None), dict)


def _as_one_picture(images: Tensor, step: Step) -> Tensor:
    """Hand PIL the batch as one tall picture, for a `step` that keeps rows apart."""
    count, channels, height, width = images.shape
    tall = to_pil_image(images.transpose(0, 1).reshape(channels, count * height, width))
    result = pil_to_tensor(step(tall))
    return result.reshape(len(result), count, height, -1).transpose(0, 1)


def _resize_pictures(images: Tensor, step: fixed.Resize) -> Tensor:
    """PIL resizes the rows and then the columns, so two tall pictures give its exact bytes."""

    def to_width(images: Tensor, width: int) -> Tensor:
        return _as_one_picture(
            images, lambda tall: resize(tall, (tall.height, width), step.interpolation)
        )

    height, width = resized_shape(images.shape[2], images.shape[3], step.size, step.max_size)
    return to_width(to_width(images, width).transpose(2, 3), height).transpose(2, 3)


def transform_batch(
    pixels: Array, labels: Sequence[Any], transform: Step | None, target_transform: Step
) -> list[Any]:
    """Return [images, targets] for uint8 images (N, H, W) or (N, H, W, 3) and their labels."""
    steps = foresight.steps_of(transform)
    others = [position for position, step in enumerate(steps) if not _takes_a_batch(step, FIXED)]
    first, end = (others[0], others[-1] + 1) if others else (len(steps), len(steps))
    batch = reduce(Batch.through, steps[:first], Batch.of_pixels(pixels))
    middle, after = steps[first:end], steps[end:]
    if not middle:
        return [_finish(batch, after), default_collate(list(map(target_transform, labels)))]

    # Image, then label, sample after sample: both may draw random numbers.
    if all(map(foresight.is_foreseeable, middle)):
        size = batch.images.shape[2:]
        pairs = [(foresight.draw(middle, *size), target_transform(label)) for label in labels]
        drawn, targets = zip(*pairs, strict=True)
        images = _with_draws(batch, middle, drawn)
    else:
        one_by_one = Compose(middle)
        samples = zip(batch.separate(), labels, strict=True)
        pairs = [(one_by_one(image), target_transform(label)) for image, label in samples]
        images, targets = zip(*pairs, strict=True)
    return [_finish(images, after), default_collate(targets)]


def _with_draws(batch: Batch, steps: list[Any], drawn: Sequence[Any]) -> Batch | Sequence[Any]:
    """Keep the batch whole up to the first step that needs single images."""
    for position, step in enumerate(steps):
        if _takes_a_batch(step, FIXED):
            batch = batch.through(step)
        elif _takes_a_batch(step, CROPS + FLIPS):
            batch = batch.through_random(step, [own[position] for own in drawn])
        else:
            samples = zip(drawn, batch.separate(), strict=True)
            return [foresight.apply(steps[position:], own[position:], x) for own, x in samples]
    return batch


def _finish(images: Batch | Sequence[Any], steps: list[Any]) -> Any:
    """Take the images through the last fixed steps: as a batch, if they are all alike."""
    batch = images if isinstance(images, Batch) else _join(images)
    if not isinstance(batch, Batch):
        return default_collate(list(map(Compose(steps), batch)))
    batch = reduce(Batch.through, steps, batch)
    if batch.are_pictures:  # There was no ToTensor, which `default_collate` will point out.
        return default_collate(batch.separate())
    return fixed.ToPureTensor()(batch.images.contiguous())


def _join(images: Sequence[Any]) -> Batch | Sequence[Any]:
    """Make a batch of images that are all alike. Return others as they are."""
    tensors = all(isinstance(image, Tensor) and image.ndim == 3 for image in images)
    if tensors and len({(type(image), image.shape, image.dtype) for image in images}) == 1:
        return Batch(tv_tensors.wrap(T.stack(list(images)), like=images[0]), are_pictures=False)
    pictures = all(isinstance(one, Image.Image) and one.mode in ("L", "RGB") for one in images)
    if pictures and len({(image.size, image.mode) for image in images}) == 1:
        return Batch.of_pixels(np.stack([np.asarray(image) for image in images]))
    return images
