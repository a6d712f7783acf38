"""MNIST's handwritten digits, and the two sets that copy its layout."""

import hashlib
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tinygrad_cnn.errors import refuse_overrides
from tinygrad_cnn.serialization.files import FilePath
from tinygrad_cnn.tensors import wrap
from tinygrad_cnn.vision.datasets.base import DatasetNotFoundError, InMemoryDataset, Transform
from tinygrad_cnn.vision.datasets.download import download_file
from tinygrad_cnn.vision.datasets.mnist_files import Split, find_idx, idx_names, splits_in

WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


class MNIST(InMemoryDataset):
    """70,000 handwritten digits of 28×28 pixels, by LeCun, Cortes and Burges.

    The files may lie in `root/MNIST/raw`, `root/MNIST` or `root`, as IDX, `.npz` or CSV files.
    With `download=True` they are fetched if they are absent. If a CSV file has no label column,
    `targets` is None and each sample is an image alone.
    """

    name = "MNIST"
    mirrors = [
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        "https://storage.googleapis.com/cvdf-datasets/mnist/",
    ]
    resources = [
        ("train-images-idx3-ubyte.gz", "f68b3c2dcbeaaa9fbdd348bbdeb94873"),
        ("train-labels-idx1-ubyte.gz", "d53e105ee54ea40749a09fcbcd1e9432"),
        ("t10k-images-idx3-ubyte.gz", "9fb629c4189551a2d022fa330f9573f3"),
        ("t10k-labels-idx1-ubyte.gz", "ec29112dd5afa0611ce80d1b7f02629c"),
    ]
    classes = [f"{digit} - {word}" for digit, word in enumerate(WORDS)]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        private = ("_load_data", "_check_exists", "_load_legacy_data", "_check_legacy_exist")
        refuse_overrides(cls, *private, cure="set data and targets in __init__ instead")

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
        # A subclass's own `download` decides for itself whether anything is absent.
        split = None if download and type(self).download is not MNIST.download else self._find()
        if split is None and download:
            self.download()
            split = self._find()
        if split is None:
            raise DatasetNotFoundError(self._why_absent())
        self.data = wrap(split.images)
        self.targets = None if split.labels is None else wrap(split.labels.astype(np.int64))
        if self.targets is None:
            message = f"{split.path} has no label column, so each sample is an image alone"
            warnings.warn(message, stacklevel=2)

    # Names from early torchvision, which much-read courses still use.
    train_data = test_data = property(lambda self: self.data, doc="`data`.")
    train_labels = test_labels = property(lambda self: self.targets, doc="`targets`.")

    @property
    def raw_folder(self) -> str:
        """Where downloads go. A subclass shares its parent's, unless it has its own `resources`."""
        owner = next(cls for cls in type(self).__mro__ if "resources" in vars(cls))
        return str(Path(self.root, owner.__name__, "raw"))

    def download(self) -> None:
        """Fetch into `raw_folder` each of the four files that is not there yet."""
        folder = Path(self.raw_folder)
        for name, md5 in self.resources:
            if not find_idx(folder, name.removesuffix(".gz")):
                download_file(self.mirrors, folder / name, md5)

    def _folders(self) -> list[Path]:
        raw, root = Path(self.raw_folder), Path(self.root)
        chosen = type(self).raw_folder is not MNIST.raw_folder
        return [raw] if chosen else [raw, raw.parent, root / "raw", root]

    def _candidates(self) -> Iterator[Split]:
        for folder in self._folders():
            yield from splits_in(folder, self.train)

    def _find(self) -> Split | None:
        ours = (split for split in self._candidates() if _identify(split) in (None, self.name))
        return next(ours, None)

    def _why_absent(self) -> str:
        if other := next(self._candidates(), None):
            return (
                f"{other.path} holds {_identify(other)}, not {self.name}; open it with "
                f"datasets.{_identify(other)}, or give {self.name} a root of its own"
            )
        names = idx_names(self.train)
        for folder in self._folders():
            missing = [name for name in names if not find_idx(folder, name)]
            if len(missing) == 1:
                return f"{missing[0]} is missing from {folder}; put it there, or pass download=True"
        return (
            f"{self.name} was not found: neither {self.raw_folder} nor {self.root} is a folder "
            f"with {' and '.join(names)}, mnist.npz or mnist_{'train' if self.train else 'test'}"
            ".csv. Give the folder that holds the files, or pass download=True"
        )


class FashionMNIST(MNIST):
    """70,000 pictures of clothes in MNIST's layout, by Xiao, Rasul and Vollgraf at Zalando."""

    name = "FashionMNIST"
    mirrors = [
        "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
    ]
    resources = [
        ("train-images-idx3-ubyte.gz", "8d4fb7e6c68d591d4c3dfef9ec88bf0d"),
        ("train-labels-idx1-ubyte.gz", "25c81989df183df01b3e8a0aad5dffbe"),
        ("t10k-images-idx3-ubyte.gz", "bef4ecab320f06d8554ea6380940ec79"),
        ("t10k-labels-idx1-ubyte.gz", "bb300cfdad3c16e7a12a480ee83cd310"),
    ]
    classes = [
        "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag",
        "Ankle boot",
    ]  # fmt: skip


class KMNIST(MNIST):
    """70,000 cursive Japanese characters in MNIST's layout, by Clanuwat and others at the CODH."""

    name = "KMNIST"
    mirrors = ["http://codh.rois.ac.jp/kmnist/dataset/kmnist/"]
    resources = [
        ("train-images-idx3-ubyte.gz", "bdb82020997e1d708af4cf47b453dcf7"),
        ("train-labels-idx1-ubyte.gz", "e144d726b3acfaa3e44228e80efcd344"),
        ("t10k-images-idx3-ubyte.gz", "5c965bf0a639b31b8f53240b1b52f4d7"),
        ("t10k-labels-idx1-ubyte.gz", "7320c461ea6c1c855c0b718fb2a4b134"),
    ]
    classes = ["o", "ki", "su", "tsu", "na", "ha", "ma", "ya", "re", "wo"]


def _identify(split: Split) -> str | None:
    """Name the set that `split` belongs to. KMNIST is known only by its published checksums."""
    if split.path.suffix == ".gz":
        md5 = hashlib.md5(split.path.read_bytes(), usedforsecurity=False).hexdigest()
        if md5 in dict(KMNIST.resources).values():
            return KMNIST.name
    return split.known_as()
