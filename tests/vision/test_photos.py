"""CIFAR10, ImageFolder, FakeData and single image files."""

import io
import os
import pickle
import struct

import numpy as np
import pytest
from PIL import Image, ImageOps

import tinygrad_cnn as tg
from tests.vision.support import CIFAR_ROWS, cifar_archive, cifar_files, write_files
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.vision import datasets, transforms
from tinygrad_cnn.vision.io import ImageReadMode, decode_image

GREYS = np.array([[0, 60, 120], [180, 240, 255]], np.uint8)
NOISE = Image.fromarray(CIFAR_ROWS[0].reshape(32, 32, 3))


def encoded(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    "files",
    [
        cifar_files(),
        {name.split("/")[1]: contents for name, contents in cifar_files().items()},
        {"cifar-10-python.tar.gz": cifar_archive()},
    ],
    ids=["unpacked", "in root", "archive"],
)
def test_cifar(tmp_path, files):
    train = datasets.CIFAR10(write_files(tmp_path, files), transform=transforms.PILToTensor())
    assert train.data.shape == (10, 32, 32, 3) and train.targets[::2] == [0, 1, 2, 3, 4]
    assert train[3][0].flatten().tolist() == CIFAR_ROWS[3].tolist()
    assert datasets.CIFAR10(tmp_path, train=False).targets == [5, 9]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (cifar_files()["cifar-10-batches-py/test_batch"][:-9], "damaged"),
        (pickle.dumps({"data": CIFAR_ROWS, "labels": [1]}), "1 labels"),
        (pickle.dumps(print), "would run code"),
    ],
    ids=["cut", "counts", "code"],
)
def test_a_bad_cifar_batch_is_named(tmp_path, contents, message):
    with pytest.raises(InputError, match=f"test_batch.*{message}"):
        datasets.CIFAR10(write_files(tmp_path, {"test_batch": contents}), train=False)
    with pytest.raises(FileNotFoundError, match="lacks data_batch_1"):
        datasets.CIFAR10(tmp_path)


def turned_with_exif():
    exif = Image.Exif()
    exif[0x0112] = 6  # Orientation: a viewer turns it a quarter clockwise.
    return encoded(Image.fromarray(np.rot90(GREYS)), exif=exif)


def clear_corner():
    black_but_clear = np.dstack([GREYS % 255] * 3 + [np.where(GREYS == 255, 0, 255)])
    return Image.fromarray(black_but_clear.astype(np.uint8))


# Orientation 6, and a resolution that is stored as text where a fraction belongs.
ODD_EXIF = b"Exif\0\0II*\0" + struct.pack(
    "<IH HHII HHI4s I", 8, 2, *(0x112, 3, 1, 6), *(0x11A, 2, 3, b"72"), 0
)
PHOTOS = {
    "grey.PNG": encoded(Image.fromarray(GREYS)),
    "palette.gif": encoded(Image.fromarray(GREYS).quantize(), "GIF"),
    "alpha.png": encoded(clear_corner()),
    "grey and alpha.png": encoded(clear_corner().convert("LA")),
    "clear palette entry.png": encoded(clear_corner().quantize()),
    "16 bit.png": encoded(Image.fromarray(GREYS.astype(np.uint16) * 257)),
    "16 bit big-endian.TIF": encoded(
        Image.fromarray((GREYS.astype(np.uint16) * 257).astype(">u2")), "TIFF"
    ),
    "float.tiff": encoded(Image.fromarray(GREYS / np.float32(255)), "TIFF"),
    "cmyk.tif": encoded(Image.fromarray(GREYS).convert("CMYK"), "TIFF"),
    "exif.png": turned_with_exif(),
    "odd exif.png": encoded(Image.fromarray(np.rot90(GREYS)), exif=ODD_EXIF),
    "broken exif.png": encoded(Image.fromarray(GREYS), exif=b"Exif\0\0garbage!"),
    "really a png.JPEG": encoded(Image.fromarray(GREYS)),
}


@pytest.mark.parametrize("name", PHOTOS)
def test_every_kind_of_image_gives_the_same_rgb(tmp_path, name):
    [(picture, label)] = datasets.ImageFolder(write_files(tmp_path, {f"a/{name}": PHOTOS[name]}))
    np.testing.assert_array_equal(np.asarray(picture), np.dstack([GREYS] * 3), strict=True)


@pytest.mark.parametrize("format", ["JPEG", "TIFF", "WEBP"])
def test_each_orientation_is_undone_once(tmp_path, format):
    for orientation in range(9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        NOISE.save(tmp_path / "a", format, exif=exif)
        stored = Image.open(io.BytesIO(encoded(NOISE, format))).copy()
        stored.getexif()[0x0112] = orientation
        expected = ImageOps.exif_transpose(stored).tobytes()
        picture = datasets.load_image(tmp_path / "a")
        assert picture.tobytes() == ImageOps.exif_transpose(picture).tobytes() == expected


def test_postscript_under_a_photos_name_is_not_run(tmp_path):
    with pytest.raises(InputError, match="a.jpg.*PostScript"):
        datasets.load_image(write_files(tmp_path, {"a.jpg": encoded(NOISE, "EPS")}) / "a.jpg")


def test_classes_order_and_stray_files(tmp_path):
    images = ["dog/2.jpg", "dog/deeper/1.jpg", "кот/猫 1.JPG"]
    strays = [".DS_Store", "README.txt", "dog/._2.jpg", "dog/Thumbs.db", "__MACOSX/dog/1.jpg"]
    strays += [".ipynb_checkpoints/1.jpg", "dog/.thumbnails/2.jpg"]
    write_files(
        tmp_path, dict.fromkeys(images, encoded(NOISE, "JPEG")) | dict.fromkeys(strays, b"")
    )
    folder = datasets.ImageFolder(tmp_path, transforms.ToTensor(), str)
    assert folder.class_to_idx == {"dog": 0, "кот": 1} and folder.targets == [0, 0, 1]
    assert [path for path, _ in folder.samples] == [str(tmp_path / name) for name in images]
    assert (folder[2][0].shape, folder[2][1]) == ((3, 32, 32), "1")


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")
def test_a_link_in_a_circle_adds_no_copies(tmp_path):
    write_files(tmp_path, {"a/1.png": encoded(NOISE)})
    (tmp_path / "a" / "again").symlink_to(tmp_path / "a")
    assert len(datasets.ImageFolder(tmp_path)) == 1


@pytest.mark.parametrize(
    "contents", [b"", b"<html>", encoded(NOISE, "JPEG")[:900]], ids=["empty", "html", "cut"]
)
def test_a_broken_image_is_named(tmp_path, contents):
    folder = datasets.ImageFolder(write_files(tmp_path, {"cat/666.jpg": contents}))
    with pytest.raises(InputError, match="666.jpg.*remove it"):
        folder[0]


def test_folders_that_cannot_be_used(tmp_path):
    with pytest.raises(FileNotFoundError, match="one folder for each class"):
        datasets.ImageFolder(write_files(tmp_path, {"1.png": encoded(NOISE)}))
    with pytest.raises(RuntimeError, match="no images in .*cat"):
        datasets.ImageFolder(write_files(tmp_path, {"cat/notes.txt": b""}))


def test_a_phones_heic_photo_is_an_error_until_it_is_converted(tmp_path):
    write_files(tmp_path, {"cat/1.png": encoded(NOISE), "cat/IMG_2.HEIC": b""})
    with pytest.raises(InputError, match="IMG_2.HEIC.*convert it"):
        datasets.ImageFolder(tmp_path)
    assert len(datasets.ImageFolder(write_files(tmp_path, {"cat/IMG_2.png": encoded(NOISE)}))) == 2


def test_decode_image(tmp_path):
    write_files(tmp_path, {**PHOTOS, "broken.png": b"<html>"})
    grey, path = GREYS.tolist(), tmp_path / "grey.PNG"
    assert decode_image(path).tolist() == [grey]
    assert decode_image(tmp_path / "16 bit.png").tolist() == [(GREYS.astype(int) * 257).tolist()]
    assert decode_image(path, ImageReadMode.RGB).tolist() == [grey] * 3
    assert decode_image(tg.tensor(list(path.read_bytes())).byte()).tolist() == [grey]
    assert decode_image(tmp_path / "alpha.png").shape == (4, 2, 3)
    assert decode_image(tmp_path / "exif.png").shape == (1, 3, 2)
    assert decode_image(tmp_path / "exif.png", "gray", apply_exif_orientation=True).tolist() == [
        grey
    ]
    with pytest.raises(InputError, match="broken.png"):
        decode_image(tmp_path / "broken.png")


def test_fake_data_repeats_and_leaves_the_random_stream_alone():
    state = tg.get_rng_state()
    fake = datasets.FakeData(20, (3, 4, 5), 3, transforms.ToTensor())
    images, labels = zip(*fake, strict=True)
    assert len(images) == 20 and images[0].shape == (3, 4, 5) and set(labels) == {0, 1, 2}
    assert tg.equal(fake[1][0], images[1]) and not tg.equal(images[0], images[1])
    assert tg.equal(tg.get_rng_state(), state)


def test_vision_has_the_packages_version():
    assert tg.vision.__version__ == tg.__version__
