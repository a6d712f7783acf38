"""Files and photos as users have them, made from the shipped sample."""

import gzip
import io
import pickle
import struct
import tarfile

import numpy as np
from PIL import Image

from tinygrad_cnn.vision import datasets


def digits(count, start=0):
    sample = datasets.MNISTSample(train=False)
    part = slice(start, start + count)
    return sample.data.numpy()[part], sample.targets.numpy()[part].astype(np.uint8)


def idx_bytes(array):
    return struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape) + array.tobytes()


def idx_files(images, labels):
    """The four packed files of an MNIST whose two parts are the same."""
    return {
        f"{part}-{kind}-ubyte.gz": gzip.compress(idx_bytes(array), mtime=0)
        for part in ("train", "t10k")
        for kind, array in (("images-idx3", images), ("labels-idx1", labels))
    }


def write_files(folder, files):
    for name, contents in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(contents)
    return folder


def photo_of(digit, rng, size=(400, 300)):
    """A digit in blue ink, somewhere on unevenly lit and grainy paper, with a speck of dirt."""
    side = int(min(size) * rng.uniform(0.25, 0.9))
    page = Image.new("L", size)
    corner = [int(rng.integers(0, length - side)) for length in size]
    page.paste(Image.fromarray(digit).resize((side, side), Image.Resampling.BICUBIC), corner)
    page.paste(255, (3, 3, 5, 5))
    ink = np.asarray(page)[..., None] / 255
    light = np.linspace(*rng.uniform(0.5, 1, 2), size[0])[:, None]
    pixels = (ink * [30, 40, 110] + (1 - ink) * [240, 235, 220]) * light
    return Image.fromarray(rng.normal(pixels, 3).clip(0, 255).astype(np.uint8))


CIFAR_ROWS = np.random.default_rng(0).integers(0, 256, (12, 3072), np.uint8)


def python_2_batch(rows, labels):
    """A batch as CIFAR-10's own files have it: NumPy's old module name, and bytes in strings."""
    batch = {b"data": rows, b"labels": labels, b"batch_label": b"a batch"}
    pickled = pickle.dumps(batch, protocol=3).replace(b"numpy._core", b"numpy.core")
    size = struct.pack("<I", rows.nbytes)
    return pickled.replace(b"B" + size, b"T" + size).replace(b"C\x04data", b"U\x04data")


def cifar_files():
    names = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]
    return {
        f"cifar-10-batches-py/{name}": python_2_batch(CIFAR_ROWS[2 * i : 2 * i + 2], [i, 9])
        for i, name in enumerate(names)
    }


def cifar_archive():
    return tar_of(cifar_files())


def tar_of(files):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        for name, contents in reversed(files.items()):
            member = tarfile.TarInfo(name)
            member.size = len(contents)
            archive.addfile(member, io.BytesIO(contents))
    return file.getvalue()
