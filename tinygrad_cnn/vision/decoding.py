"""Opening an image file with Pillow, so that none of its values is lost."""

import contextlib
import re
from typing import Any, BinaryIO

import numpy as np

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.serialization.files import FilePath
from tinygrad_cnn.vision.pillow import Image

CURE = "remove it, or save it again as JPEG or PNG"
BITS_TAG, ORIENTATION_TAG, PLANES_TAG = 258, 274, 284  # Of TIFF and EXIF.
TO_UPRIGHT = {2: 0, 3: 3, 4: 1, 5: 5, 6: 4, 7: 6, 8: 2}  # From EXIF's code to `Image.Transpose`'s.


def open_image(source: FilePath | BinaryIO, upright: bool) -> Image.Image | Array:
    """Return a picture or, if the values have more than 8 bits, an array (H, W, C) of them."""
    try:
        with Image.open(source) as file:
            if file.format == "EPS":  # Whatever its suffix, Pillow would hand it to Ghostscript.
                raise InputError(f"it is a PostScript program; {CURE}")
            if layout := _deep_colour_layout(file):
                return _deep_colour(source, layout, upright)
            image = _decoded(file, upright)
    except Image.DecompressionBombError as error:
        raise InputError(f"{error} Scale it down.") from None
    return np.atleast_3d(np.asarray(image)) if image.mode.startswith(("I", "F")) else image


def _decoded(file: Image.Image, upright: bool) -> Image.Image:
    """Pillow's `exif_transpose` also rewrites the other tags, and fails on a camera's odd ones."""
    image = file.copy()
    with contextlib.suppress(SyntaxError):  # Tags that cannot be parsed give no orientation.
        if upright and (orientation := image.getexif().get(ORIENTATION_TAG)) in TO_UPRIGHT:
            image = image.transpose(Image.Transpose(TO_UPRIGHT[orientation]))
            image.info = {key: image.info[key] for key in image.info.keys() & {"transparency"}}
    image.format = file.format
    return image


def _deep_colour_layout(file: Any) -> str | None:
    """Return Pillow's name for the order of the bytes, if there are several channels of 16 bits."""
    tags = getattr(file, "tag_v2", {})
    if tags.get(PLANES_TAG) == 2 and len(file.getbands()) > 1 and max(tags[BITS_TAG]) > 8:
        raise InputError("Pillow misreads 16-bit colours in separate planes; save it as PNG")
    if not file.tile:  # Pillow's plan for decoding, part by part. Some formats have none.
        return None
    decoder, _box, _offset, settings = file.tile[0]
    if decoder == "ppm" and file.mode == "RGB" and settings[-1] > 255:
        return "RGB;16B"
    layout = str(settings[0] if settings and isinstance(settings, tuple) else settings)
    return layout if re.fullmatch("(LA|RGB[AX]?);16[BLN]", layout) else None


def _deep_colour(source: FilePath | BinaryIO, layout: str, upright: bool) -> Array:
    """Pillow keeps only each value's high byte. Told the opposite order, it keeps the low one."""

    def read_as(layout: str) -> Array:
        file: Any
        with Image.open(source) as file:
            for index, (decoder, box, offset, settings) in enumerate(file.tile):
                rest = settings[1:] if isinstance(settings, tuple) and decoder != "ppm" else ()
                fields = (decoder.replace("ppm", "raw"), box, offset, (layout, *rest))
                file.tile[index] = tuple.__new__(type(file.tile[index]), fields)
            return np.asarray(_decoded(file, upright)).astype(np.int32)

    if layout.startswith("LA"):  # Its four bytes fit one picture.
        parts = read_as("RGBA")
        return parts[..., ::2] << 8 | parts[..., 1::2]
    return read_as(layout) << 8 | read_as(layout[:-1] + ("L" if layout[-1] == "B" else "B"))
