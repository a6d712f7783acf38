"""CIFAR100, SVHN, STL10 and CelebA, from small files in their published formats."""

import io
import pickle
import sys

import numpy as np
import pytest
import scipy.io
from PIL import Image

import tinygrad_cnn as tg
from tests.vision.support import CIFAR_ROWS, tar_of, write_files
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.utils.data import DataLoader, default_collate
from tinygrad_cnn.vision import datasets, transforms

PHOTOS = np.random.default_rng(0).integers(0, 256, (5, 96, 96, 3), np.uint8)
BATCH = {b"data": CIFAR_ROWS[:2], b"fine_labels": [99, 1], b"coarse_labels": [13, 2]}
CIFAR100 = {
    "cifar-100-python/train": pickle.dumps(BATCH),
    "cifar-100-python/meta": pickle.dumps({b"fine_label_names": [b"apple", b"aquarium_fish"]}),
}
STL10 = {
    "stl10_binary/train_X.bin": b"".join(photo.tobytes("F") for photo in PHOTOS[:3]),
    "stl10_binary/train_y.bin": bytes([1, 10, 3]),
    "stl10_binary/unlabeled_X.bin": b"".join(photo.tobytes("F") for photo in PHOTOS[3:]),
    "stl10_binary/fold_indices.txt": b"0 1 \n2 0 \n",
}


def svhn_file(labels=(10, 1, 9)):
    file = io.BytesIO()
    scipy.io.savemat(file, {"X": np.stack(PHOTOS[:3, :32, :32], -1), "y": np.c_[list(labels)]})
    return file.getvalue()


def celeba_files(kaggle=False):
    tables = {
        "list_eval_partition": ("partition", [[0], [2], [0]]),
        "list_attr_celeba": (" ".join(f"a{n}" for n in range(40)), [[-1, 1] * 20, *[[1] * 40] * 2]),
        "list_bbox_celeba": ("x_1 y_1 width height", np.arange(12).reshape(3, 4)),
    }
    files = {"celeba/identity_CelebA.txt": b"1.jpg 7\n2.jpg 8\n3.jpg 9\n"}
    for stem, (header, rows) in tables.items():
        lines = [f"{n}.jpg " + " ".join(f"{v:2}" for v in row) for n, row in enumerate(rows, 1)]
        if kaggle:
            lines = [",".join(line.split()) for line in [f"image_id {header}", *lines]]
        elif stem != "list_eval_partition":
            lines = ["3", f"{header} ", *lines]
        files[f"{stem}.csv" if kaggle else f"celeba/{stem}.txt"] = "\r\n".join(lines).encode()
    folder = f"{'img_align_celeba' if kaggle else 'celeba'}/img_align_celeba"
    for number in (1, 2, 3):
        Image.new("RGB", (4, 6), (number,) * 3).save(photo := io.BytesIO(), "JPEG", quality=100)
        files[f"{folder}/{number}.jpg"] = photo.getvalue()
    return files


@pytest.mark.parametrize("files", [CIFAR100, {"cifar-100-python.tar.gz": tar_of(CIFAR100)}])
def test_cifar100_has_the_fine_labels(tmp_path, files):
    train = datasets.CIFAR100(write_files(tmp_path, files))
    assert train.targets == [99, 1] and train.class_to_idx == {"apple": 0, "aquarium_fish": 1}
    np.testing.assert_array_equal(train[1][0].getchannel("G"), CIFAR_ROWS[1].reshape(3, 32, 32)[1])


def test_svhn_gives_a_zero_the_label_0(tmp_path):
    test = datasets.SVHN(write_files(tmp_path, {"test_32x32.mat": svhn_file()}), "test")
    assert test.labels.tolist() == [0, 1, 9] and test.data.shape == (3, 3, 32, 32)
    np.testing.assert_array_equal(test[2][0], PHOTOS[2, :32, :32])
    test.data, test.labels = test.data[1:], test.labels[1:]
    assert [label for _, label in test] == [1, 9] and "Split: test" in repr(test)


def test_svhn_names_the_package_that_it_needs(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy.io", None)
    with pytest.raises(ModuleNotFoundError, match="pip install scipy"):
        datasets.SVHN(tmp_path)


@pytest.mark.parametrize("files", [STL10, {"stl10_binary.tar.gz": tar_of(STL10)}])
def test_stl10_is_upright_with_labels_from_0(tmp_path, files):
    assert datasets.STL10(write_files(tmp_path, files)).labels.tolist() == [0, 9, 2]
    both = datasets.STL10(tmp_path, "train+unlabeled", folds=1)
    assert [label for _, label in both] == [2, 0, -1, -1]
    np.testing.assert_array_equal([photo for photo, _ in both], PHOTOS[[2, 0, 3, 4]])
    both.transform = transforms.Compose([transforms.RandomCrop(9), transforms.ToTensor()])
    tg.manual_seed(0)
    [[images, _]] = DataLoader(both, 4, generator=tg.Generator())
    tg.manual_seed(0)
    assert tg.equal(images, default_collate(list(both))[0])


@pytest.mark.parametrize("kaggle", [False, True], ids=["published", "Kaggle"])
def test_celeba(tmp_path, kaggle):
    root, kinds = write_files(tmp_path, celeba_files(kaggle)), ["attr", "identity", "bbox"]
    train = datasets.CelebA(root, target_type=kinds, transform=transforms.PILToTensor())
    [[photos, (attr, identity, bbox)]] = DataLoader(train, 2, num_workers=2)
    assert photos[:, 0, 0, 0].tolist() == [1, 3] and identity.tolist() == [7, 9]
    assert attr.tolist() == [[0, 1] * 20, [1] * 40] and bbox[1].tolist() == [8, 9, 10, 11]
    assert train.attr_names[::39] == ["a0", "a39"]
    assert [datasets.CelebA(root, split).filename for split in ("valid", "test")] == [[], ["2.jpg"]]
    assert len(datasets.CelebA(root, "all", download=True)) == 3


@pytest.mark.parametrize(
    ("name", "files", "message"),
    [
        ("SVHN", {"train_32x32.mat": svhn_file()[:-50]}, "train_32x32.mat.*damaged"),
        ("SVHN", {"train_32x32.mat": svhn_file([1, 2])}, "2 labels"),
        ("STL10", STL10 | {"stl10_binary/train_X.bin": bytes(9)}, "STL10.*damaged"),
        ("STL10", STL10 | {"stl10_binary/train_y.bin": bytes([0, 1, 2])}, "from 1 to 10"),
        ("STL10", {"stl10_binary.tar.gz": tar_of(CIFAR100)}, "lacks train_X.bin"),
        ("CelebA", celeba_files() | {"celeba/list_attr_celeba.txt": b"<html>"}, "attr.*40 number"),
        ("CelebA", celeba_files() | {"celeba/list_eval_partition.txt": b"1.jpg 0"}, "same photos"),
    ],
    ids=["cut", "counts", "cut photo", "labels", "other archive", "web page", "cut table"],
)
def test_absent_and_bad_files_are_named(tmp_path, name, files, message):
    with pytest.raises(datasets.DatasetNotFoundError, match=name):
        getattr(datasets, name)(tmp_path)
    with pytest.raises(InputError, match=message):
        getattr(datasets, name)(write_files(tmp_path, files))
