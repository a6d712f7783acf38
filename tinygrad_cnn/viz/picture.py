"""What the pictures that Matplotlib draws have in common."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from tinygrad_cnn.viz.rendering import PICTURES, FilePath, encoded, target, write


class Picture(ABC):
    """It displays in a notebook, and `save` writes it to a file."""

    @abstractmethod
    def figure(self) -> Any:
        """The picture as a Matplotlib figure."""

    def save(self, path: FilePath) -> Path:
        """Write a .png, .jpg, .svg or .pdf file, and return its path."""
        path, format = target(path, PICTURES)
        return write(path, encoded(self.figure(), format))

    def _repr_png_(self) -> bytes:
        return encoded(self.figure(), "png")
