"""Finding MNIST and its look-alikes on disk, in the forms in which people have them."""

import math
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.serialization.files import reading
from tinygrad_cnn.vision.datasets.idx import FETCH_AGAIN, MAX_BYTES, read_idx
from tinygrad_cnn.vision.datasets.tables import CLASSES, SIDE, holds_images, read_csv

# The three sets share their file names, so they are told apart by their contents.
FIRST_LABELS = {
    (5, 0, 4, 1, 9, 2, 1, 3, 1, 4): "MNIST",
    (7, 2, 1, 0, 4, 1, 4, 9, 5, 9): "MNIST",
    (9, 0, 0, 3, 0, 2, 7, 2, 5, 5): "FashionMNIST",
    (9, 2, 1, 1, 6, 1, 4, 6, 5, 7): "FashionMNIST",
}
DIGIT_BOX = 20  # MNIST's authors scaled every digit to fit a box of this side.
LOOKED_AT = 100  # Images enough to tell a set by.
NAME_PREFIXES = {"fashion": "FashionMNIST", "k": "KMNIST"}
SET_NAME = r"((fashion|k)[-_ ]?)?mnist"
IMAGE_SHAPES = [(SIDE, SIDE), (SIDE, SIDE, 1), (1, SIDE, SIDE), (SIDE * SIDE,)]


@dataclass
class Split:
    """The training or the test part of a data set."""

    path: Path
    images: Array  # (N, H, W), uint8
    labels: Array | None  # (N,)

    def __post_init__(self) -> None:
        if self.labels is None:
            return
        if self.labels.shape != (len(self.images),):
            raise InputError(
                f"{self.path} has {len(self.images):,} images but {self.labels.size:,} labels; "
                "the images and the labels must come from the same set"
            )
        wrong = np.flatnonzero(~np.isin(self.labels, range(CLASSES)))
        if wrong.size:
            raise InputError(
                f"{self.path}: image {wrong[0]} has label {self.labels[wrong[0]]}, but labels "
                f"run from 0 to {CLASSES - 1}; check that the file is of this data set"
            )

    def known_as(self) -> str | None:
        """Name the set that these images are, if they can be recognised."""
        first_labels = () if self.labels is None else tuple(self.labels[:10].tolist())
        by_labels, by_images = FIRST_LABELS.get(first_labels), _looks_like(self.images[:LOOKED_AT])
        if by_labels and by_images and by_labels != by_images:
            raise InputError(
                f"{self.path} holds images of {by_images}, but the labels that go with it are "
                f"{by_labels}'s; keep each set's files in a folder of their own"
            )
        prefix = re.match(SET_NAME, self.path.name.lower())
        return by_labels or by_images or (NAME_PREFIXES.get(prefix[2]) if prefix else None)


def _looks_like(images: Array) -> str | None:
    """Recognise MNIST and Fashion-MNIST by their pictures, in any order and any number."""
    if images.shape[1:] != (SIDE, SIDE):
        return None
    longer_side = np.median([_longer_side(image) for image in images])
    if DIGIT_BOX - 1 <= longer_side <= DIGIT_BOX:
        return "MNIST"
    # Clothes span the frame but leave its corners black. So do KMNIST's strokes, but those
    # cover less, and they are white where cloth is grey.
    lit, corners = images[images > 0], images[:, :: SIDE - 1, :: SIDE - 1]
    broad_and_grey = lit.size > 0.3 * images.size and np.mean(lit > 250) < 0.1
    framed = longer_side >= SIDE - 1 and np.median(corners) == 0
    return "FashionMNIST" if broad_and_grey and framed else None


def _longer_side(image: Array) -> int:
    return max(int(np.ptp(axis)) + 1 if axis.size else 0 for axis in np.nonzero(image))


def splits_in(folder: Path, train: bool) -> Iterator[Split]:
    """Yield each copy of the training or the test part that lies directly in `folder`."""
    images, labels = (find_idx(folder, name) for name in idx_names(train))
    if images and labels:
        yield Split(images, read_idx(images, ndim=3), read_idx(labels, ndim=1))
    for path in _files_named(folder, SET_NAME + r"\.npz"):
        yield read_npz(path, train)
    part = "train" if train else "test"
    for path in _files_named(folder, rf"{SET_NAME}[-_ ]{part}\.csv"):
        yield Split(path, *read_csv(path))
    for path in filter(holds_images, _files_named(folder, rf"{part}\.csv")):
        yield Split(path, *read_csv(path))


def idx_names(train: bool) -> tuple[str, str]:
    """Return the names of the images' file and the labels' file."""
    part = "train" if train else "t10k"
    return f"{part}-images-idx3-ubyte", f"{part}-labels-idx1-ubyte"


def find_idx(folder: Path, name: str) -> Path | None:
    """Find an IDX file, packed or not; archive tools put a dot before "idx"."""
    return next(_files_named(folder, name.replace("-idx", "[-.]idx") + r"(\.gz)?"), None)


def _files_named(folder: Path, pattern: str) -> Iterator[Path]:
    """Yield the matching files, also from a folder that is named like its file, as Kaggle's are."""
    for path in sorted(folder.iterdir()) if folder.is_dir() else []:
        if re.fullmatch(pattern, path.name, re.IGNORECASE):
            yield from _files_named(path, pattern) if path.is_dir() else [path]


def read_npz(path: Path, train: bool) -> Split:
    """Read one part of a Keras file, which holds `x_train`, `y_train`, `x_test` and `y_test`."""
    keys = ("x_train", "y_train") if train else ("x_test", "y_test")
    with reading(path, FETCH_AGAIN), zipfile.ZipFile(path) as archive:
        found = [name.removesuffix(".npy") for name in archive.namelist()]
        if not set(keys) <= set(found):
            raise InputError(f"it holds {found}; save the arrays as {keys}")
        images, labels = (_read_npy(archive, f"{key}.npy") for key in keys)
        if images.dtype != np.uint8 or images.shape[1:] not in IMAGE_SHAPES or not len(images):
            raise InputError(
                f"{keys[0]} is {images.dtype} with shape {images.shape}; "
                f"save uint8 pixels from 0 to 255 with shape (N, {SIDE}, {SIDE})"
            )
    return Split(path, images.reshape(-1, SIDE, SIDE), labels.reshape(-1))


def _read_npy(archive: zipfile.ZipFile, name: str) -> Array:
    """Check the header first: NumPy allocates whatever it claims."""
    size = archive.getinfo(name).file_size
    if size > MAX_BYTES:
        raise InputError(f"unpacked, {name} is over the limit of {MAX_BYTES:,} bytes")
    with archive.open(name) as file:
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        if math.prod(shape) * dtype.itemsize > size:
            raise ValueError(f"{name} claims the shape {shape} in {size:,} bytes")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)
