"""What all image data sets share: a picture and a label for each index, and their transforms."""

import operator
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_cnn.serialization.files import FilePath
from tinygrad_cnn.tensors import Tensor, devices
from tinygrad_cnn.utils.data import Dataset, default_collate
from tinygrad_cnn.utils.data.workers import started
from tinygrad_cnn.vision.io import decode_photo, load_image
from tinygrad_cnn.vision.pillow import as_picture
from tinygrad_cnn.vision.transforms import foresight
from tinygrad_cnn.vision.transforms.batches import transform_batch

Transform = Callable[[Any], Any] | None


class DatasetNotFoundError(FileNotFoundError, RuntimeError):
    """A data set's files are not under its root. torchvision raises one base or the other."""


class VisionDataset(Dataset[Any]):
    """Images under `root`. `transform` is applied to each, and `target_transform` to its label."""

    classes: list[str]

    def __init__(
        self, root: FilePath, transform: Transform = None, target_transform: Transform = None
    ) -> None:
        self.root = os.path.expanduser(root)
        self.transform = transform
        self.target_transform = target_transform

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define __len__(self)")

    def __repr__(self) -> str:
        lines = [f"Number of datapoints: {len(self)}", f"Root location: {self.root}"]
        lines += self.extra_repr().splitlines()
        if self.transform is not None:
            lines += f"Transform: {self.transform}".splitlines()
        return "\n    ".join([f"Dataset {type(self).__name__}", *lines])

    def extra_repr(self) -> str:
        """Return further lines for `print` to show."""
        if hasattr(self, "split"):
            return f"Split: {self.split}"
        return f"Split: {'Train' if self.train else 'Test'}" if hasattr(self, "train") else ""

    def _sample(self, image: Any, label: int | None) -> Any:
        image = image if self.transform is None else self.transform(image)
        return image if label is None else (image, self._target(label))

    def _target(self, label: int | None) -> Any:
        return label if self.target_transform is None else self.target_transform(label)


class InMemoryDataset(VisionDataset):
    """Images of one size: `data` is uint8, (N, H, W) or (N, H, W, 3), and `targets` has N labels.

    Both are read afresh for each sample, because scripts replace them to train on a subset.
    """

    data: Any
    targets: Any

    @property
    def class_to_idx(self) -> dict[str, int]:
        """The label of each name in `classes`."""
        return {name: index for index, name in enumerate(self.classes)}

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: Any) -> Any:
        indices = [operator.index(index)]
        [pixels], [label] = self._pixels(indices), self._labels(indices)
        return self._sample(as_picture(np.array(pixels)), label)

    def _pixels(self, indices: list[int]) -> Any:
        return _rows(self.data, indices)

    def _labels(self, indices: list[int]) -> list[Any]:
        if self.targets is None:
            return [None] * len(indices)
        return [int(label) for label in _rows(self.targets, indices)]

    def _whole_batch(self, indices: list[int]) -> Any:
        data = self.data.array if isinstance(self.data, Tensor) else self.data
        if getattr(data, "dtype", None) == np.uint8 and self.targets is not None:
            pixels = np.asarray(self._pixels(indices))
            if pixels.ndim > 2 and pixels.shape[3:] in [(), (3,)]:
                return transform_batch(pixels, self._labels(indices), self.transform, self._target)
        return default_collate([self[index] for index in indices])


class PlanarDataset(InMemoryDataset):
    """A set whose `data` is (N, 3, H, W), and whose `targets` torchvision calls `labels`."""

    labels: Any

    @property
    def targets(self) -> Any:
        """`labels`."""
        return self.labels

    @targets.setter
    def targets(self, labels: Any) -> None:
        self.labels = labels

    def _pixels(self, indices: list[int]) -> Any:
        return np.asarray(_rows(self.data, indices)).transpose(0, 2, 3, 1)


class PhotoDataset(VisionDataset):
    """A file for each image. A loader's workers can decode and transform them."""

    loader: Any = staticmethod(load_image)

    def _entry(self, index: Any) -> Any:
        """Return a sample's path and label."""
        raise NotImplementedError

    def __getitem__(self, index: Any) -> Any:
        path, label = self._entry(index)
        return self._sample(self.loader(path), label)

    def _decoding(self, index: Any) -> Any:
        return (decode_photo, self._entry(index)[0]) if self.loader is load_image else None

    def _whole_batch(self, indices: list[int]) -> Any:
        """Draw each photo's random numbers here, in turn, and let workers do its transforms."""
        steps, entries = foresight.steps_of(self.transform), list(map(self._entry, indices))
        is_ours = self.loader is load_image and all(map(foresight.is_foreseeable, steps))
        if not is_ours or any(label is None for _, label in entries):
            return default_collate([self[index] for index in indices])
        samples = []
        for path, label in entries:
            photo = load_image(path)
            drawn = foresight.draw(steps, photo.height, photo.width)
            samples.append((started(foresight.apply, steps, drawn, photo), self._target(label)))
        for job, _ in reversed(samples):  # Help the workers, which begin at the other end.
            job.result()
        return default_collate([(job.result(), target) for job, target in samples])


def _rows(values: Any, indices: list[int]) -> Any:
    if isinstance(values, Tensor):  # Indexed first, so that only those rows are copied from a GPU.
        return devices.on_host(values.array[indices])
    return [values[index] for index in indices]
