"""STL-10: a few labelled photos, and many without labels."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.nn.arguments import one_of
from tinygrad_cnn.serialization.files import FilePath, reading, write_all
from tinygrad_cnn.vision.datasets.archives import Archived
from tinygrad_cnn.vision.datasets.base import PlanarDataset, Transform
from tinygrad_cnn.vision.datasets.idx import FETCH_AGAIN

SPLITS = ("train", "test", "unlabeled", "train+unlabeled")
FOLDS = "fold_indices.txt"
PLANES = (3, 96, 96)  # In the files, each plane runs column by column.
MAX_BYTES = 2**32  # The unlabelled photos have 2.8 GB.


class STL10(Archived, PlanarDataset):
    """Photos of 96×96 pixels in ten classes, by Coates, Lee and Ng. An unlabelled one has -1.

    `folds`, from 0 to 9, keeps one of the published subsets of 1,000 training photos.
    """

    name = "STL10"
    base_folder = "stl10_binary"
    mirrors = ["http://ai.stanford.edu/~acoates/stl10/"]
    filename = "stl10_binary.tar.gz"
    tgz_md5 = "91f7769df0f17e558f3565bffb0c7dfb"
    classes = ["airplane", "bird", "car", "cat", "deer", "dog", "horse", "monkey", "ship", "truck"]

    def __init__(
        self,
        root: FilePath,
        split: str = "train",
        folds: int | None = None,
        transform: Transform = None,
        target_transform: Transform = None,
        download: bool = False,
    ) -> None:
        super().__init__(root, transform, target_transform)
        if folds is not None and folds not in range(10):
            raise InputError(f"STL10's folds is None or a number from 0 to 9, not {folds!r}")
        self.split, self.folds = one_of("split", split, SPLITS), folds
        if download:
            self.download()
        files = dict(zip(self._names(), self._read(self._names(), _bytes), strict=True))
        with reading(f"STL10 in {self.root}", FETCH_AGAIN):
            parts = [self._part(name, files) for name in split.split("+")]
        images, labels = zip(*parts, strict=True)
        self.data = (np.concatenate(images) if images[1:] else images[0]).swapaxes(2, 3)
        self.labels = np.concatenate(labels)

    def download(self) -> None:
        """Fetch the archive, and unpack this split's files: to read through it takes long."""
        super().download()
        if os.access(self.root, os.W_OK) and not self._unpacked(self._names()):
            folder = Path(self.root, self.base_folder)
            contents = self._read(self._names(), _bytes)
            folder.mkdir(exist_ok=True)
            for name, values in zip(self._names(), contents, strict=True):
                write_all(folder / name, [values.data])

    def _names(self) -> list[str]:
        parts = self.split.split("+")
        names = [f"{part}_X.bin" for part in parts]
        names += [f"{part}_y.bin" for part in parts if part != "unlabeled"]
        return [*names, FOLDS] if "train" in parts and self.folds is not None else names

    def _part(self, part: str, files: dict[str, Array]) -> tuple[Array, Array]:
        images = files[f"{part}_X.bin"].reshape(-1, *PLANES)
        if part == "unlabeled":
            return images, np.full(len(images), -1, np.int64)
        labels = files[f"{part}_y.bin"].astype(np.int64) - 1
        if len(labels) != len(images) or not np.isin(labels, range(10)).all():
            raise InputError(
                f"{part}_y.bin should hold a label from 1 to 10 for each of the {len(images)} "
                f"photos in {part}_X.bin, and does not; {FETCH_AGAIN}"
            )
        if FOLDS not in files:
            return images, labels
        lines = files[FOLDS].tobytes().decode("utf-8-sig").splitlines()
        folds = [line.split() for line in lines if line.strip()]
        chosen = list(map(int, folds[self.folds or 0]))
        return images[chosen], labels[chosen]


def _bytes(file: Any, size: int) -> Array:
    if size > MAX_BYTES:
        raise InputError(f"a file of {size:,} bytes is over the limit of {MAX_BYTES:,}")
    values = np.empty(size, np.uint8)  # Filled in pieces, as an archive makes a copy of each.
    return values[: sum(map(file.readinto, np.array_split(values, size // 2**24 + 1)))]
