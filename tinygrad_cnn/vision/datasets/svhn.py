"""SVHN: digits of house numbers, photographed from the street."""

from pathlib import Path

import numpy as np

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.nn.arguments import one_of
from tinygrad_cnn.serialization.files import FilePath, reading
from tinygrad_cnn.vision.datasets.base import DatasetNotFoundError, PlanarDataset, Transform
from tinygrad_cnn.vision.datasets.download import download_file
from tinygrad_cnn.vision.datasets.idx import FETCH_AGAIN


class SVHN(PlanarDataset):
    """Colour digits of 32×32 pixels, by Netzer and others at Stanford and Google.

    It reads `root/<split>_32x32.mat` with SciPy. A digit's label is its value: the files have 10
    for a zero.
    """

    mirrors = ["http://ufldl.stanford.edu/housenumbers/"]
    checksums = {
        "train": "e26dedcc434d2e4c54c9b2d4a06d8373",
        "test": "eb5a983be6a315427106f1b164d9cef3",
        "extra": "a93ce644f1a588dc4d68dda5feec44a7",
    }
    classes = [str(digit) for digit in range(10)]

    def __init__(
        self,
        root: FilePath,
        split: str = "train",
        transform: Transform = None,
        target_transform: Transform = None,
        download: bool = False,
    ) -> None:
        super().__init__(root, transform, target_transform)
        self.split = one_of("split", split, self.checksums)
        self.filename = f"{split}_32x32.mat"
        try:
            from scipy.io import loadmat
        except ModuleNotFoundError:
            raise ModuleNotFoundError("SVHN's files need SciPy: pip install scipy") from None
        if download:
            self.download()
        path = Path(self.root, self.filename)
        if not path.is_file():
            raise DatasetNotFoundError(
                f"SVHN was not found: {self.root} has no {self.filename}. Give the folder that "
                "holds the file, or pass download=True"
            )
        with reading(path, FETCH_AGAIN):
            arrays = loadmat(path, variable_names=["X", "y"])
            pixels, labels = arrays["X"], arrays["y"].ravel()
            if pixels.dtype != np.uint8 or pixels.shape != (32, 32, 3, len(labels)):
                raise InputError(
                    f"it holds {len(labels)} labels and {pixels.dtype} data of shape "
                    f"{pixels.shape}, where SVHN has bytes (32, 32, 3, N); {FETCH_AGAIN}"
                )
        self.data, self.labels = pixels.transpose(3, 2, 0, 1), labels.astype(np.int64) % 10

    def download(self) -> None:
        """Fetch this split's file into `root`, unless it is there."""
        if not (path := Path(self.root, self.filename)).is_file():
            download_file(self.mirrors, path, self.checksums[self.split])
