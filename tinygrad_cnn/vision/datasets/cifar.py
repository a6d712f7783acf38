"""CIFAR-10: small colour photos of ten kinds of thing."""

import tarfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from tinygrad_cnn.errors import InputError, refuse_overrides
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.serialization.files import FilePath, reading
from tinygrad_cnn.serialization.pickles import unpickle
from tinygrad_cnn.vision.datasets.base import DatasetNotFoundError, InMemoryDataset, Transform
from tinygrad_cnn.vision.datasets.download import download_file
from tinygrad_cnn.vision.datasets.idx import FETCH_AGAIN, MAX_BYTES

PLANES = (3, 32, 32)  # A row of a batch file: the red plane, then the green, then the blue.


class CIFAR10(InMemoryDataset):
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
        images, labels = zip(*self._batches(), strict=True)
        self.data = np.ascontiguousarray(np.concatenate(images).transpose(0, 2, 3, 1))
        self.targets = np.concatenate(labels).tolist()

    def download(self) -> None:
        """Fetch the archive into `root`, unless it or its batch files are there."""
        archive = Path(self.root, self.filename)
        if not (archive.is_file() or self._unpacked()):
            download_file(self.mirrors, archive, self.tgz_md5)

    def _names(self) -> list[str]:
        return [entry[0] for entry in (self.train_list if self.train else self.test_list)]

    def _unpacked(self) -> list[Path]:
        for folder in (Path(self.root, self.base_folder), Path(self.root)):
            if all((folder / name).is_file() for name in self._names()):
                return [folder / name for name in self._names()]
        return []

    def _batches(self) -> list[tuple[Array, Array]]:
        if paths := self._unpacked():
            return [_read_batch(path) for path in paths]
        names, archive = self._names(), Path(self.root, self.filename)
        if not archive.is_file():
            folder = Path(self.root, self.base_folder)
            missing = [name for name in names if not (folder / name).is_file()]
            raise DatasetNotFoundError(
                f"CIFAR10 was not found: {self.root} has no {self.filename}, and {folder} lacks "
                f"{', '.join(missing)}. Give the folder that holds the files, or pass download=True"
            )
        with reading(archive, FETCH_AGAIN):
            batches = dict(_batches_in_archive(archive, names))
            if missing := [name for name in names if name not in batches]:
                raise InputError(f"it lacks {', '.join(missing)}; {FETCH_AGAIN}")
        return [batches[name] for name in names]


def _read_batch(path: Path) -> tuple[Array, Array]:
    with reading(path, FETCH_AGAIN), open(path, "rb") as file:
        return _parse_batch(file, path.stat().st_size)


def _batches_in_archive(path: Path, names: list[str]) -> Iterator[tuple[str, tuple[Array, Array]]]:
    """Read members in place. Nothing is unpacked, so no name in the archive can reach the disk."""
    with tarfile.open(path) as archive:
        for member in archive:
            name = PurePosixPath(member.name).name
            if member.isfile() and name in names:
                yield name, _parse_batch(archive.extractfile(member), member.size)


def _parse_batch(file: Any, size: int) -> tuple[Array, Array]:
    if size > MAX_BYTES:
        raise InputError(f"a batch of {size:,} bytes is over the limit of {MAX_BYTES:,}")
    # A batch that Python 3 has read and saved again has bytes for keys.
    batch = {
        key.decode() if isinstance(key, bytes) else key: value
        for key, value in unpickle(file.read()).items()
    }
    pixels, labels = batch["data"], np.array(batch["labels"])
    if pixels.dtype != np.uint8 or pixels.shape != (len(labels), np.prod(PLANES)):
        raise InputError(
            f"it holds {len(labels)} labels and {pixels.dtype} data of shape {pixels.shape}, "
            f"where CIFAR-10 has 3072 bytes for each label; {FETCH_AGAIN}"
        )
    return pixels.reshape(-1, *PLANES), labels
