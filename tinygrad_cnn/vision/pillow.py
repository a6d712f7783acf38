"""Pillow, where it is installed. Without it, as in a browser, tensors and arrays still work."""

from typing import Any, NoReturn

import numpy as np

__all__ = ["Image", "ImageEnhance", "as_picture"]


class _Absent:
    """Stands for a module of Pillow's: nothing is a picture, and any other use is an error."""

    Image = type("Image", (), {})

    def __getattr__(self, name: str) -> NoReturn:
        raise ModuleNotFoundError("Pictures and image files need Pillow: pip install pillow")


try:
    from PIL import Image, ImageEnhance
except ModuleNotFoundError:
    Image = ImageEnhance = _Absent()  # type: ignore[assignment]


def as_picture(pixels: np.ndarray) -> Any:
    """Return (H, W) or (H, W, C) pixels as a PIL picture or, without Pillow, as they are."""
    return pixels if type(Image) is _Absent else Image.fromarray(pixels)
