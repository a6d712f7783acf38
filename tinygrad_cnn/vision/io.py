"""Reading image files: as tensors of the values that they hold, or as pictures to look at."""

import enum
import io

import numpy as np

from tinygrad_cnn.errors import InputError, one_of
from tinygrad_cnn.kernels.arrays import Array
from tinygrad_cnn.serialization.files import FilePath, reading
from tinygrad_cnn.tensors import Tensor
from tinygrad_cnn.utils.data.workers import prefetched
from tinygrad_cnn.vision.decoding import CURE, open_image
from tinygrad_cnn.vision.pillow import Image
from tinygrad_cnn.vision.transforms.conversion import LUMA, pil_to_tensor

PIL_MODES = {"GRAY": "L", "GRAY_ALPHA": "LA", "RGB": "RGB", "RGB_ALPHA": "RGBA"}
SCALE_IT = "read its own values with read_image, which can be ImageFolder's loader, and scale them"
DEEP_WHITE = 2**16 - 1
FEW_LEVELS = 32  # Of a byte's 256. A picture with fewer looks flat.
FAINT_ALPHA = 32
LIGHT_INK = 230  # What is brighter hardly shows on white.


class ImageReadMode(enum.Enum):
    """The channels that `decode_image` returns."""

    UNCHANGED = 0
    GRAY = 1
    GRAY_ALPHA = 2
    RGB = 3
    RGB_ALPHA = 4


def decode_image(
    input: FilePath | Tensor,
    mode: ImageReadMode | str = ImageReadMode.UNCHANGED,
    apply_exif_orientation: bool = False,
) -> Tensor:
    """Return the values in an image file, or in a tensor of that file's bytes, as (C, H, W).

    They are uint8, or int32 for 16 and 32 bits, or float32. With the mode `UNCHANGED`, a palette
    image such as a mask gives its indices, (1, H, W).
    """
    name = mode.upper() if isinstance(mode, str) else mode.name
    one_of("mode", name, ImageReadMode.__members__)
    source = io.BytesIO(input.numpy().tobytes()) if isinstance(input, Tensor) else input
    with reading("the image" if isinstance(input, Tensor) else input, CURE):
        image = open_image(source, apply_exif_orientation)
        if isinstance(image, np.ndarray):
            return pil_to_tensor(image if name == "UNCHANGED" else _in_mode(image, name))
        own = "L" if image.mode == "1" else image.mode
        if own not in ("L", "LA", "P", "PA", "RGBA") or image.format == "GIF":
            own = "RGB"  # A GIF's palette is only its way to store colours.
        return pil_to_tensor(image.convert(PIL_MODES.get(name, own)))


def read_image(
    path: FilePath,
    mode: ImageReadMode | str = ImageReadMode.UNCHANGED,
    apply_exif_orientation: bool = False,
) -> Tensor:
    """`decode_image` of a file, under its older name."""
    return decode_image(path, mode, apply_exif_orientation)


def _in_mode(pixels: Array, name: str) -> Array:
    """Convert deep pixels (H, W, C) between grey and colour. Pillow would clip them to bytes."""
    colour, alpha = np.split(pixels, [3 if pixels.shape[2] > 2 else 1], axis=2)
    if name.startswith("RGB"):
        colour = colour.repeat(3 // colour.shape[2], axis=2)
    elif colour.shape[2] == 3:
        colour = (colour @ np.divide(LUMA, sum(LUMA))).round().astype(pixels.dtype)
    if not alpha.size:
        alpha = np.full_like(pixels[..., 0], 1 if pixels.dtype.kind == "f" else DEEP_WHITE)
    return np.dstack([colour, alpha]) if name.endswith("ALPHA") else colour


def load_image(path: FilePath) -> Image.Image:
    """Open a photo as a viewer shows it: upright, in 8-bit RGB, and with no clear parts."""
    return prefetched(decode_photo, path)


def decode_photo(path: FilePath) -> Image.Image:
    """The work of `load_image`, which a loader's workers may do early."""
    with reading(path, CURE):
        image = open_image(path, upright=True)
        if isinstance(image, np.ndarray):
            parts = np.split(image, [3 if image.shape[2] > 2 else 1], axis=2)
            pixels = np.dstack([_as_bytes(part) for part in parts if part.size])
            image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        if image.mode in ("LA", "P", "PA", "RGBA") or "transparency" in image.info:
            return _on_paper(image.convert("RGBA"))
        return image if image.mode == "RGB" else image.convert("RGB")


def _as_bytes(values: Array) -> Array:
    """Scale floats from 0 to 1, or 16 bits, to bytes. Whole numbers that fit a byte are kept."""
    low, high = values.min(), values.max()
    white = 1 if values.dtype.kind == "f" else 255 if high <= 255 else DEEP_WHITE
    span = f"its {values.dtype.name} pixels run from {low} to {high}"
    if not 0 <= low <= high <= white:
        raise InputError(f"{span}, not from 0 to {white}; {SCALE_IT}")
    scaled = (values * np.float32(255 / white)).round().astype(np.uint8)
    levels = np.count_nonzero(np.bincount(scaled.ravel()))
    if levels < FEW_LEVELS and levels < len(np.unique(values)):
        raise InputError(f"{span}, and 8 bits would keep only {levels} level(s); {SCALE_IT}")
    return scaled


def _on_paper(image: Image.Image) -> Image.Image:
    """Lay an RGBA picture on white or, if it is white itself, on black."""
    grey, alpha = np.asarray(image.convert("L")), np.asarray(image.getchannel("A"))
    if alpha.max() < FAINT_ALPHA:  # All of it is clear, so it would not show.
        alpha = (255.0 * alpha / alpha.max() if alpha.any() else alpha + 255).astype(np.uint8)
    is_light = np.average(grey, weights=alpha.astype(np.float32)) > LIGHT_INK
    paper = Image.new("RGB", image.size, "black" if is_light else "white")
    paper.paste(image, mask=Image.fromarray(alpha))
    return paper
