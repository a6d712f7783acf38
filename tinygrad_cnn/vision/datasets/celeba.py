"""CelebA: faces, each with forty attributes."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.nn.arguments import one_of
from tinygrad_cnn.serialization.files import FilePath, reading
from tinygrad_cnn.tensors import Tensor, wrap
from tinygrad_cnn.vision.datasets.base import DatasetNotFoundError, PhotoDataset, Transform
from tinygrad_cnn.vision.datasets.idx import FETCH_AGAIN

SPLITS = ("train", "valid", "test", "all")  # The first three are numbered in this order.
TARGETS = {"attr": "attr", "identity": "identity", "bbox": "bbox", "landmarks": "landmarks_align"}
AS_SPACES = str.maketrans(',;"', "   ")  # Kaggle's copy has CSV files.
PHOTOS = "img_align_celeba"
BY_HAND = (
    "CelebA is on Google Drive, which programs cannot rely on. Fetch it by way of "
    "https://mmlab.ie.cuhk.edu.hk/projects/CelebA.html, and unpack it there"
)


class CelebA(PhotoDataset):
    """202,599 aligned faces of 178×218 pixels, by Liu, Luo, Wang and Tang.

    The photos and the tables lie in `root/celeba` or `root`; `download` fetches nothing. A table is
    read when it is first used. A list for `target_type` gives a tuple of targets.
    """

    base_folder = "celeba"

    def __init__(
        self,
        root: FilePath,
        split: str = "train",
        target_type: str | Sequence[str] = "attr",
        transform: Transform = None,
        target_transform: Transform = None,
        download: bool = False,
    ) -> None:
        super().__init__(root, transform, target_transform)
        self.split = one_of("split", split.lower(), SPLITS)
        kinds = [target_type] if isinstance(target_type, str) else target_type
        self.target_type = [one_of("target_type", kind, TARGETS) for kind in kinds]
        self._photos = self._find(f"{PHOTOS}/{PHOTOS}", PHOTOS)  # Kaggle's copy has both levels.
        _, self._all_names, parts = self._table("list_eval_partition", 1)
        self._rows = np.flatnonzero((parts == SPLITS.index(self.split)) | (self.split == "all"))
        self.filename = [self._all_names[row] for row in self._rows]
        for kind in self.target_type:  # So that a table that is absent is reported now.
            getattr(self, TARGETS[kind])

    @functools.cached_property
    def attr(self) -> Tensor:
        """(N, 40): 1 where a face has the attribute, else 0."""
        return (self._columns("list_attr_celeba", 40) > 0).long()

    @functools.cached_property
    def attr_names(self) -> list[str]:
        """The name of each column of `attr`."""
        return self._table("list_attr_celeba", 40)[0]

    @functools.cached_property
    def identity(self) -> Tensor:
        """(N, 1): a number for each person."""
        return self._columns("identity_CelebA", 1)

    @functools.cached_property
    def bbox(self) -> Tensor:
        """(N, 4): x, y, width and height of the face, in the photo before it was aligned."""
        return self._columns("list_bbox_celeba", 4)

    @functools.cached_property
    def landmarks_align(self) -> Tensor:
        """(N, 10): x and y of the eyes, the nose and the corners of the mouth."""
        return self._columns("list_landmarks_align_celeba", 10)

    def __len__(self) -> int:
        return len(self.filename)

    def _entry(self, index: Any) -> Any:
        targets = [
            self.identity[index, 0] if kind == "identity" else getattr(self, TARGETS[kind])[index]
            for kind in self.target_type
        ]
        path = os.path.join(self._photos, self.filename[index])
        return path, targets[0] if len(targets) == 1 else tuple(targets)

    def _find(self, *names: str) -> Path:
        folders = Path(self.root, self.base_folder), Path(self.root)
        for path in (folder / name for folder in folders for name in names):
            if path.exists():
                return path
        raise DatasetNotFoundError(f"{folders[0]} has no {names[-1]}. {BY_HAND}")

    def _columns(self, stem: str, width: int) -> Tensor:
        _, names, values = self._table(stem, width)
        if names != self._all_names:
            raise InputError(
                f"CelebA's {stem} and list_eval_partition in {self.root} must list the same photos "
                f"in the same order, and do not; {FETCH_AGAIN}"
            )
        return wrap(values[self._rows])

    def _table(self, stem: str, width: int) -> tuple[list[str], list[str], Array]:
        """Return the columns' names, each row's file name, and the numbers (rows, `width`)."""
        path = self._find(f"{stem}.csv", f"{stem}.txt")
        with reading(path, FETCH_AGAIN):
            lines = path.read_text("utf-8-sig").translate(AS_SPACES).splitlines()
            rows = [line.split(maxsplit=1) for line in lines if ".jpg" in line]
            numbers = [row[-1] for row in rows]
            values = np.loadtxt(numbers, np.int64, comments=None, ndmin=2) if rows else None
            if values is None or values.shape[1] != width:
                raise InputError(f"each row needs a .jpg name and {width} number(s); {FETCH_AGAIN}")
        header = next(fields for fields in map(str.split, lines) if len(fields) >= width)
        return header[-width:], [row[0] for row in rows], values
