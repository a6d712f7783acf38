"""Pillow, where it is installed. Without it, as in a browser, tensors and arrays still work."""

from typing import Any, NoReturn

import numpy as np

__all__ = ["Image", "ImageEnhance", "ImageOps", "as_picture", "planes_of"]


class _Absent:
    """Stands for a module of Pillow's: nothing is a picture, and any other use is an error."""

    Image = type("Image", (), {})

    def __getattr__(self, name: str) -> NoReturn:
        raise ModuleNotFoundError("Pictures and image files need Pillow: pip install pillow")


try:
    from PIL import Image, ImageEnhance, ImageOps
except ModuleNotFoundError:
    Image = ImageEnhance = ImageOps = _Absent()  # type: ignore[assignment]


def as_picture(pixels: np.ndarray) -> Any:
    """Return (H, W) or (H, W, C) pixels as a PIL picture or, without Pillow, as they are."""
    return pixels if type(Image) is _Absent else Image.fromarray(pixels)


def planes_of(pic: Any) -> np.ndarray:
    """Return a picture, or an array (H, W) or (H, W, C), as (C, H, W). It may not be a copy."""
    pixels = np.asarray(pic)
    if pixels.dtype.kind == "u" and pixels.itemsize == 2:  # Tensors have no uint16.
        pixels = pixels.astype(np.int32)
    return pixels[None] if pixels.ndim == 2 else pixels.transpose(2, 0, 1)
