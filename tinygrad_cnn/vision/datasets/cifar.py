"""CIFAR-10 and CIFAR-100: small colour photos of ten or a hundred kinds of thing."""

import functools
from typing import Any, BinaryIO

import numpy as np

from tinygrad_cnn.errors import InputError, refuse_overrides
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.serialization.files import FilePath
from tinygrad_cnn.serialization.pickles import unpickle
from tinygrad_cnn.vision.datasets.archives import Archived
from tinygrad_cnn.vision.datasets.base import InMemoryDataset, Transform
from tinygrad_cnn.vision.datasets.idx import FETCH_AGAIN, MAX_BYTES

PLANES = (3, 32, 32)  # A row of a batch file: the red plane, then the green, then the blue.


class CIFAR10(Archived, InMemoryDataset):
    """60,000 photos of 32×32 pixels, by Krizhevsky, Nair and Hinton.

    The batch files may lie in `root/cifar-10-batches-py` or `root`, or still be in their archive.
    `data` is an array (N, 32, 32, 3) and `targets` a list, as in torchvision.
    """

    name = "CIFAR10"
    base_folder = "cifar-10-batches-py"
    mirrors = ["https://www.cs.toronto.edu/~kriz/"]
    filename = "cifar-10-python.tar.gz"
    tgz_md5 = "c58f30108f718f92721af3b95e74349a"
    train_list = [[f"data_batch_{number}"] for number in range(1, 6)]
    test_list = [["test_batch"]]  # In torchvision, a checksum follows each name.
    classes = [
        "airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck",
    ]  # fmt: skip

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        unused = ("url", "meta", "_load_meta", "_check_integrity")
        refuse_overrides(cls, *unused, cure="set mirrors or classes, or remove it")

    def __init__(
        self,
        root: FilePath,
        train: bool = True,
        transform: Transform = None,
        target_transform: Transform = None,
        download: bool = False,
    ) -> None:
        super().__init__(root, transform, target_transform)
        self.train = train
        if download:
            self.download()
        images, labels = zip(*self._read(self._names(), _parse_batch), strict=True)
        self.data = np.ascontiguousarray(np.concatenate(images).transpose(0, 2, 3, 1))
        self.targets = np.concatenate(labels).tolist()

    def _names(self) -> list[str]:
        return [entry[0] for entry in (self.train_list if self.train else self.test_list)]


class CIFAR100(CIFAR10):
    """60,000 photos in CIFAR-10's layout, in 100 classes, whose names are in the file `meta`."""

    name = "CIFAR100"
    base_folder = "cifar-100-python"
    filename = "cifar-100-python.tar.gz"
    tgz_md5 = "eb9058c3a382ffc7106e4002c42a8d85"
    train_list = [["train"]]
    test_list = [["test"]]

    @functools.cached_property
    def classes(self) -> list[str]:  # type: ignore[override]
        """The name of each label."""
        [names] = self._read(["meta"], lambda *file: _fields(*file)["fine_label_names"])
        return [_text(name) for name in names]


def _text(value: str | bytes) -> str:
    """A file that Python 3 has read and saved again has bytes for text."""
    return value.decode() if isinstance(value, bytes) else value


def _fields(file: BinaryIO, size: int) -> dict[str, Any]:
    if size > MAX_BYTES:
        raise InputError(f"a batch of {size:,} bytes is over the limit of {MAX_BYTES:,}")
    return {_text(key): value for key, value in unpickle(file.read()).items()}


def _parse_batch(file: BinaryIO, size: int) -> tuple[Array, Array]:
    batch = _fields(file, size)
    pixels = batch["data"]
    labels = np.array(batch["labels" if "labels" in batch else "fine_labels"])
    if pixels.dtype != np.uint8 or pixels.shape != (len(labels), np.prod(PLANES)):
        raise InputError(
            f"it holds {len(labels)} labels and {pixels.dtype} data of shape {pixels.shape}, "
            f"where CIFAR has 3072 bytes for each label; {FETCH_AGAIN}"
        )
    return pixels.reshape(-1, *PLANES), labels
