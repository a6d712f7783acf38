"""Running a data set's transform on a whole batch, with the very results of the per-sample path.

A fixed transform of this package costs about as much for 64 small images as for one. A random one
must draw its numbers in PyTorch's order, and the user's own code expects one image. So a pipeline
is cut in three: the fixed steps at its start and at its end take the batch, and those between take
the samples one by one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from tinygrad_cnn import tensors as T
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.tensors import Tensor, wrap
from tinygrad_cnn.utils.data import default_collate
from tinygrad_cnn.vision.pillow import Image, as_picture
from tinygrad_cnn.vision.transforms import fixed
from tinygrad_cnn.vision.transforms.conversion import pil_to_tensor, scale_bytes, to_pil_image
from tinygrad_cnn.vision.transforms.resampling import resize, resized_shape

Step = Callable[[Any], Any]

TO_TENSOR = (fixed.ToTensor, fixed.PILToTensor, fixed.ToImage)
MOVE_PIXELS = (fixed.CenterCrop, fixed.Pad)
# Compared with type(step), never isinstance: a subclass is the user's own code.
KNOWN = (*TO_TENSOR, *MOVE_PIXELS, fixed.Resize, fixed.Grayscale, fixed.Normalize, fixed.ToDtype)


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
            return list(self.images.contiguous())
        pixels = np.ascontiguousarray(self.images.array.transpose(0, 2, 3, 1))
        return list(map(as_picture, pixels[..., 0] if pixels.shape[3] == 1 else pixels))

    def through(self, step: Any) -> "Batch":
        """Apply one of the `KNOWN` steps to all images at once."""
        if not self.are_pictures:
            return Batch(step(self.images), are_pictures=False)
        if isinstance(step, TO_TENSOR):
            scaled = isinstance(step, fixed.ToTensor)
            return Batch(scale_bytes(self.images) if scaled else self.images, are_pictures=False)
        if isinstance(step, MOVE_PIXELS):
            return Batch(step(self.images), are_pictures=True)
        if isinstance(step, fixed.Resize):
            return Batch(_resize_pictures(self.images, step), are_pictures=True)
        return Batch(_as_one_picture(self.images, step), are_pictures=True)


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


class BatchPlan:
    """A transform cut into the steps `before`, the per-sample `middle` and the steps `after`."""

    def __init__(self, transform: Step | None) -> None:
        steps = _flatten(transform)
        others = [position for position, step in enumerate(steps) if type(step) not in KNOWN]
        first, end = (others[0], others[-1] + 1) if others else (len(steps), len(steps))
        self.before, self.after = steps[:first], steps[end:]
        self.middle = fixed.Compose(steps[first:end]) if others else None

    def start(self, pixels: Array) -> Batch:
        """Take uint8 images (N, H, W) or (N, H, W, 3) through the steps `before`."""
        return reduce(Batch.through, self.before, Batch.of_pixels(pixels))

    def finish(self, batch: Batch) -> Any:
        """Take `batch` through the steps `after`, and return it as (N, C, H, W)."""
        batch = reduce(Batch.through, self.after, batch)
        if batch.are_pictures:  # There was no ToTensor, which `default_collate` will point out.
            return default_collate(batch.separate())
        return batch.images.contiguous()

    def finish_samples(self, images: Sequence[Any]) -> Any:
        """Finish what `middle` made of each sample: as a batch, if the images are all alike."""
        if batch := _join(images):
            return self.finish(batch)
        last_steps = fixed.Compose(self.after)
        return default_collate([last_steps(image) for image in images])


def _flatten(transform: Step | None) -> list[Step]:
    if type(transform) is fixed.Compose:
        return [step for part in transform.transforms for step in _flatten(part)]
    return [] if transform is None else [transform]


def _join(images: Sequence[Any]) -> Batch | None:
    """Make a batch of images that are all alike, or return None."""
    tensors = all(isinstance(image, Tensor) and image.ndim == 3 for image in images)
    if tensors and len({(image.shape, image.dtype) for image in images}) == 1:
        return Batch(T.stack(list(images)), are_pictures=False)
    pictures = all(isinstance(one, Image.Image) and one.mode in ("L", "RGB") for one in images)
    if pictures and len({(image.size, image.mode) for image in images}) == 1:
        return Batch.of_pixels(np.stack([np.asarray(image) for image in images]))
    return None
