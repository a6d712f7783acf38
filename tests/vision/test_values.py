"""Readers keep what a file holds, and transforms that only move pixels do not alter them."""

import struct
import subprocess
import sys
import zlib
from math import inf, nan

import numpy as np
import pytest
from PIL import Image

import tinygrad_cnn as tg
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.vision import datasets
from tinygrad_cnn.vision.io import read_image
from tinygrad_cnn.vision.transforms import InterpolationMode
from tinygrad_cnn.vision.transforms import functional as F

NEAREST, BILINEAR = InterpolationMode.NEAREST, InterpolationMode.BILINEAR
LABELS = np.arange(21, dtype=np.uint8).reshape(3, 7)
DEEP = np.random.default_rng(0).integers(0, 2**16, (3, 7, 4))


def deep_png(pixels):
    """Pillow cannot write 16 bits in several channels."""
    height, width, channels = pixels.shape
    header = struct.pack(">2I5B", width, height, 16, [0, 4, 2, 6][channels - 1], 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels))
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in (b"IHDR" + header, b"IDAT" + rows, b"IEND")
    )


def deep_tiff(pixels, order, packed, planes=1):
    height, width, _ = pixels.shape
    body = pixels.astype(f"{order}u2").tobytes()
    body = zlib.compress(body) if packed else body
    tags = {256: width, 257: height, 258: 16, 259: 8 if packed else 1, 262: 2, 273: 122, 277: 3}
    entries = [struct.pack(f"{order}HHIH2x", tag, 3, 1, value) for tag, value in tags.items()]
    entries.append(struct.pack(f"{order}HHII", 279, 4, 1, len(body)))
    entries.append(struct.pack(f"{order}HHIH2x", 284, 3, 1, planes))
    start = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HIH", 42, 8, len(entries))
    return start + b"".join(entries) + bytes(4) + body


def saved(folder, image, name):
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(folder / name)
    return folder / name


DEEP_FILES = {
    **{f"{count} channels.png": (deep_png(DEEP[..., :count]), count) for count in (1, 2, 3, 4)},
    "little.tif": (deep_tiff(DEEP[..., :3], "<", False), 3),
    "big.tif": (deep_tiff(DEEP[..., :3], ">", False), 3),
    "packed.tif": (deep_tiff(DEEP[..., :3], ">", True), 3),
    "colour.ppm": (b"P6 7 3 65535\n" + DEEP[..., :3].astype(">u2").tobytes(), 3),
    "grey.pgm": (b"P5 7 3 65535\n" + DEEP[..., :1].astype(">u2").tobytes(), 1),
}


@pytest.mark.parametrize("name", DEEP_FILES)
def test_16_bits_are_read_whole(tmp_path, name):
    contents, channels = DEEP_FILES[name]
    (tmp_path / name).write_bytes(contents)
    image = read_image(tmp_path / name)
    assert image.dtype == tg.int32
    assert image.permute(1, 2, 0).tolist() == DEEP[..., :channels].tolist()
    colour = DEEP[..., :3] if channels > 2 else DEEP[..., [0, 0, 0]]
    alpha = DEEP[..., channels - 1] if channels % 2 == 0 else np.full((3, 7), 65535)
    rgba = read_image(tmp_path / name, "RGB_ALPHA").permute(1, 2, 0)
    assert rgba.tolist() == np.dstack([colour, alpha]).tolist()
    grey = colour @ [0.299, 0.587, 0.114]
    np.testing.assert_allclose(read_image(tmp_path / name, "GRAY")[0], grey, atol=5)
    share = alpha[..., None] / 65535
    shown = colour / 257 * share + 255 * (1 - share)
    np.testing.assert_allclose(datasets.load_image(tmp_path / name), shown, atol=1.5)


def test_16_bit_planes_are_refused(tmp_path):
    (tmp_path / "a.tif").write_bytes(deep_tiff(DEEP[..., :3], "<", True, planes=2))
    with pytest.raises(InputError, match="separate planes"):
        read_image(tmp_path / "a.tif")


@pytest.mark.parametrize("dtype", ["uint16", "int32", "float32"])
def test_small_values_in_a_deep_file(tmp_path, dtype):
    path = saved(tmp_path, LABELS.astype(dtype), "a.png" if dtype == "uint16" else "a.tif")
    assert read_image(path).tolist() == [LABELS.tolist()]
    if dtype != "float32":
        assert np.asarray(datasets.load_image(path))[..., 0].tolist() == LABELS.tolist()


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.tif", "a.gif"])
def test_a_palette_mask_gives_its_indices(tmp_path, name):
    mask = Image.fromarray(LABELS)
    mask.putpalette(bytes(range(100, 163)))
    colours = [(100 + 3 * LABELS + channel).tolist() for channel in range(3)]
    path = saved(tmp_path, mask, name)
    assert read_image(path).tolist() == (colours if name == "a.gif" else [LABELS.tolist()])
    assert read_image(path, "RGB").tolist() == colours


RAMP = np.arange(400).reshape(20, 20)


@pytest.mark.parametrize(
    "pixels",
    [
        (RAMP * 10).astype(np.uint16),
        (RAMP % 50 + 30000).astype(np.uint16),
        np.where(RAMP, RAMP % 21, 65535).astype(np.uint16),
        (RAMP * 1000).astype(np.int32),
        (RAMP - 200).astype(np.int32),
        (RAMP / 1e6).astype(np.float32),
        RAMP.astype(np.float32),
        np.where(RAMP, 0.5, nan).astype(np.float32),
    ],
    ids=["12 bits", "narrow", "outlier", "large", "negative", "faint", "over 1", "nan"],
)
def test_what_8_bits_cannot_show_is_an_error_with_a_cure_that_works(tmp_path, pixels):
    (tmp_path / "scans").mkdir()
    saved(tmp_path / "scans", pixels, "a.tif")
    with pytest.raises(InputError, match="a.tif.*read_image"):
        datasets.ImageFolder(tmp_path)[0]
    np.testing.assert_array_equal(
        datasets.ImageFolder(tmp_path, loader=read_image)[0][0][0], pixels
    )


@pytest.mark.parametrize(
    ("ink", "ground", "shown"),
    [
        ((255, 255), (255, 0), (255, 0)),
        ((250, 255), (0, 0), (250, 0)),
        ((0, 255), (0, 0), (0, 255)),
        ((0, 1), (0, 0), (0, 255)),
        ((20, 0), (200, 0), (20, 200)),
    ],
    ids=["white", "nearly white", "black", "alpha of 0 and 1", "all clear"],
)
@pytest.mark.parametrize("mode", ["LA", "RGBA"])
def test_ink_on_a_clear_ground_shows(tmp_path, ink, ground, shown, mode):
    image = Image.fromarray(np.array([[ink, ground]], np.uint8)).convert(mode)
    picture = datasets.load_image(saved(tmp_path, image, "a.png"))
    assert np.asarray(picture).tolist() == [[[level] * 3 for level in shown]]


MOVES = {
    "same size": (lambda x: F.resize(x, (4, 4)), lambda a: a),
    "doubled": (lambda x: F.resize(x, 8, NEAREST), lambda a: a.repeat(2, 0).repeat(2, 1)),
    "quarter turn": (lambda x: F.rotate(x, 90), np.rot90),
    "smooth turn": (lambda x: F.rotate(x, -270, BILINEAR, center=(2, 2), fill=0), np.rot90),
    "smooth shift": (
        lambda x: F.affine(x, 0, (1, 0), 1, 0, BILINEAR, fill=7),
        lambda a: np.pad(a, [(0, 0), (1, 0)], constant_values=7)[:, :-1],
    ),
    "flip": (F.hflip, np.fliplr),
    "crop": (lambda x: F.center_crop(x, 6), lambda a: np.pad(a, 1)),
    "pad": (lambda x: F.pad(x, 1, 1000), lambda a: np.pad(a, 1, constant_values=1000)),
    "reflect": (lambda x: F.pad(x, 1, padding_mode="reflect"), lambda a: np.pad(a, 1, "reflect")),
}


@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize("dtype", ["float32", "int32", "<u2", ">u2"])
def test_moved_pixels_keep_their_values(move, dtype):
    ours, expected = MOVES[move]
    pixels = np.arange(300, 316).reshape(4, 4).astype(dtype)
    if dtype == "float32":
        pixels[0, 0], pixels[1, 2], pixels[3, 1] = nan, inf, -inf
    pixels[2, 2] += 2**24 + 1 if dtype == "int32" else 0  # More digits than float32 has.
    np.testing.assert_array_equal(ours(Image.fromarray(pixels)), expected(pixels))
    batch = ours(F.pil_to_tensor(pixels).expand(2, 3, 4, 4).clone())
    np.testing.assert_array_equal(batch[1, 2], expected(pixels))
    assert batch.is_contiguous()


@pytest.mark.parametrize("fill", [nan, -inf])
def test_a_fill_reaches_only_the_corners(fill):
    ones = tg.ones(1, 8, 8)
    for mode in (NEAREST, BILINEAR):
        expected = np.where(F.rotate(ones, 45, mode, fill=0) < 1 - 1e-6, fill, 1)
        np.testing.assert_allclose(F.rotate(ones, 45, mode, fill=fill), expected, rtol=1e-6)
    assert F.rotate(ones, 45, fill=fill).isfinite().sum() == 64 - 12


def test_a_pixel_with_no_share_spreads_no_nan():
    x = tg.ones(1, 4, 4)
    x[0, 0, 0] = x[0, 2, 1] = nan
    moved = F.affine(x, 0, (0.5, 0), 1, 0, BILINEAR)
    assert moved.isnan()[0].nonzero().tolist() == [[0, 0], [0, 1], [2, 1], [2, 2]]


@pytest.mark.parametrize("dtype", ["<u2", ">u2"])
def test_16_bit_pictures_are_mixed_as_numbers(dtype):
    picture = Image.fromarray(np.full((4, 4), 300, dtype))
    for result in (F.resize(picture, 3), F.rotate(picture, 40, BILINEAR, fill=300)):
        assert result.mode == picture.mode and np.unique(result).tolist() == [300]


def test_numpy_alone_loads_the_sample_trains_and_saves(tmp_path):
    script = """
import sys
sys.modules.update(dict.fromkeys(["PIL", "tqdm", "numba"]))
import pytest, tinygrad_cnn as tg
from tinygrad_cnn.vision import datasets, transforms as t
steps = [t.ToTensor(), t.RandomRotation(9), t.Resize(8), t.Normalize(0.5, 0.5)]
digits = datasets.MNISTSample(False, t.Compose(steps))
assert digits[0][0].shape == (1, 8, 8)
images, labels = next(iter(tg.utils.data.DataLoader(digits, 4)))
model = tg.nn.Linear(64, 10)
tg.nn.functional.cross_entropy(model(images.flatten(1)), labels).backward()
tg.save(labels, sys.argv[1])
with pytest.raises(ModuleNotFoundError, match="need Pillow"):
    datasets.load_image("a.png")
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "a"], check=True)
    assert tg.load(tmp_path / "a").tolist() == [7, 2, 1, 0]
