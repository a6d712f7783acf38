"""Photos sorted into one folder for each class."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.serialization.files import FilePath
from tinygrad_cnn.vision.datasets.base import DatasetNotFoundError, PhotoDataset, Transform
from tinygrad_cnn.vision.io import load_image

IMG_EXTENSIONS = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".gif", ".bmp", ".webp", ".avif"),
    *(".tif", ".tiff", ".ppm", ".pgm"),
)
UNREADABLE_EXTENSIONS = (".heic", ".heif")  # Phones write these; Pillow alone cannot open them.
LITTER = ("__MACOSX", "__pycache__", "@eaDir")


class ImageFolder(PhotoDataset):
    """The images in `root/<class>/`, at any depth. Classes are numbered in sorted order.

    Hidden files and folders, and files that are not named like images, are passed over.
    """

    def __init__(
        self,
        root: FilePath,
        transform: Transform = None,
        target_transform: Transform = None,
        loader: Callable[[str], Any] = load_image,
        is_valid_file: Callable[[str], bool] | None = None,
        allow_empty: bool = False,
    ) -> None:
        super().__init__(root, transform, target_transform)
        self.loader = loader
        self.classes, self.class_to_idx = self.find_classes(self.root)
        self.extensions = None if is_valid_file else IMG_EXTENSIONS
        self.samples = self.imgs = self.make_dataset(
            self.root,
            class_to_idx=self.class_to_idx,
            extensions=self.extensions,
            is_valid_file=is_valid_file,
            allow_empty=allow_empty,
        )
        self.targets = [sample[1] for sample in self.samples]

    @staticmethod
    def make_dataset(
        directory: FilePath,
        class_to_idx: dict[str, int],
        extensions: str | tuple[str, ...] | None = None,
        is_valid_file: Callable[[str], bool] | None = None,
        allow_empty: bool = False,
    ) -> list[tuple[str, int]]:
        """Return (path, label) for each file that passes `is_valid_file`, or has an extension."""
        samples, extensions = [], extensions or IMG_EXTENSIONS
        for name, label in sorted(class_to_idx.items()):
            folder = os.path.join(directory, name)
            files = [os.path.join(*parts) for parts in sorted(_files_under(folder))]
            paths = [*filter(is_valid_file, files)] if is_valid_file else _images(files, extensions)
            if not paths and not allow_empty:
                raise DatasetNotFoundError(
                    f"ImageFolder found no images in {folder}; add some {extensions}, "
                    "or remove the folder"
                )
            samples += [(path, label) for path in paths]
        return samples

    def find_classes(self, directory: FilePath) -> tuple[list[str], dict[str, int]]:
        """Return the names of the classes, and the label of each."""
        entries = Path(directory).iterdir() if Path(directory).is_dir() else []
        classes = sorted(path.name for path in entries if path.is_dir() and _is_wanted(path.name))
        if not classes:
            raise DatasetNotFoundError(
                f"ImageFolder found no class folders in {directory}; arrange the images as "
                f"{os.path.join(directory, 'cat', '1.jpg')}, with one folder for each class"
            )
        return classes, {name: label for label, name in enumerate(classes)}

    def __len__(self) -> int:
        return len(self.samples)

    def _entry(self, index: Any) -> Any:
        return self.samples[index]


def _is_wanted(name: str) -> bool:
    return not name.startswith(".") and name not in LITTER


def _images(paths: list[str], extensions: str | tuple[str, ...]) -> list[str]:
    images = [path for path in paths if path.lower().endswith(extensions)]
    stems = {os.path.splitext(path)[0] for path in images}
    for path in paths:
        if path.lower().endswith(UNREADABLE_EXTENSIONS) and os.path.splitext(path)[0] not in stems:
            raise InputError(f"Cannot read {path}: it is a HEIC photo; convert it to JPEG")
    return images


def _files_under(folder: str, above: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    """Yield (folder, name) for each file. Links are followed, unless they lead in a circle."""
    real = os.path.realpath(folder)
    if real in above or not os.path.isdir(folder):
        return
    for name in filter(_is_wanted, os.listdir(folder)):
        path = os.path.join(folder, name)
        if os.path.isdir(path):
            yield from _files_under(path, (*above, real))
        else:
            yield folder, name
