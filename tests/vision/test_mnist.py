import gzip
import hashlib
import io
import random
import struct
import tracemalloc
import zipfile

import numpy as np
import pytest
from PIL import Image

import tinygrad_cnn as tg
from tests.vision.support import digits, idx_bytes, idx_files, write_files
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.utils.data import DataLoader
from tinygrad_cnn.vision import datasets, transforms
from tinygrad_cnn.vision.datasets.idx import read_idx

IMAGES, LABELS = digits(12)
NOISE = np.random.default_rng(0).integers(0, 256, IMAGES.shape, np.uint8)
CLOTHES_LABELS = np.array([9, 0, 0, 3, 0, 2, 7, 2, 5, 5, 0, 9], np.uint8)
HEADER = ["label", *(f"pixel{i}" for i in range(784))]


def rows_of(images, labels):
    return np.column_stack([labels, images.reshape(len(images), -1)]).tolist()


ROWS = rows_of(IMAGES, LABELS)


def text(rows, delimiter=",", end="\n"):
    return "".join(delimiter.join(map(str, row)) + end for row in rows)


def npz(**arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def npz_that_claims(shape):
    header, file = io.BytesIO(), io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "u1", "fortran_order": False, "shape": shape}
    )
    with zipfile.ZipFile(file, "w") as archive:
        for name in ("x_train.npy", "y_train.npy"):
            archive.writestr(name, header.getvalue())
    return file.getvalue()


def forms(name, images, labels):
    packed = idx_files(images, labels)
    plain = {file.removesuffix(".gz"): gzip.decompress(data) for file, data in packed.items()}
    rows = rows_of(images, labels)
    return {
        "torchvision": {f"{name}/raw/{file}": data for file, data in packed.items()},
        "packed": packed,
        "unpacked": plain,
        "unpacked by a browser": {f"{file}.gz": data for file, data in plain.items()},
        "dotted": {file.replace("-idx", ".idx"): data for file, data in plain.items()},
        "kaggle": {f"{file}/{file.replace('-idx', '.idx')}": data for file, data in plain.items()},
        "keras": {"mnist.npz": npz(x_train=images, y_train=labels, x_test=images, y_test=labels)},
        "csv": {f"mnist_{part}.csv": text(rows).encode() for part in ("train", "test")},
        "header": {f"{part}.csv": text([HEADER, *rows]).encode() for part in ("train", "test")},
    }


def assert_holds(dataset, images=IMAGES, labels=LABELS):
    assert (dataset.data.dtype, dataset.targets.dtype) == (tg.uint8, tg.int64)
    np.testing.assert_array_equal(dataset.data.numpy(), images, strict=True)
    assert dataset.targets.tolist() == labels.tolist()


def from_csv(folder, contents):
    encoded = contents.encode() if isinstance(contents, str) else contents
    return datasets.MNIST(write_files(folder, {"mnist_train.csv": encoded}))


@pytest.mark.parametrize("form", forms("", IMAGES, LABELS))
@pytest.mark.parametrize("name", ["MNIST", "FashionMNIST", "KMNIST"])
def test_every_form_gives_the_same_data(tmp_path, name, form):
    images, labels = (IMAGES, LABELS) if name == "MNIST" else (NOISE, LABELS[::-1])
    write_files(tmp_path, forms(name, images, labels)[form])
    for train in (True, False):
        assert_holds(getattr(datasets, name)(tmp_path, train), images, labels)


def moved(rows, position):
    return [[*row[1 : position + 1], row[0], *row[position + 1 :]] for row in rows]


BY_NAME = np.argsort(HEADER)
SPREADSHEETS = {
    "semicolons, mark, CRLF": "\ufeff" + text([HEADER, *ROWS], ";", "\r\n"),
    "mark with no header": "\ufeff" + text(ROWS),
    "tabs": text(ROWS, "\t"),
    "title and blank rows": text([["My digits, 2024"] + [""] * 784, [], HEADER, [""] * 785, *ROWS]),
    "title in another encoding": "Données\n".encode("cp1252") + text(ROWS).encode(),
    "header case and spaces": text([[name.upper() for name in HEADER], *ROWS], ", "),
    "notes": text([[*HEADER, "Notes"], *([*row, '"neat, but, faint"'] for row in ROWS)]),
    "label last": text(moved([HEADER, *ROWS], 784)),
    "label last, no header": text(moved(ROWS, 784)),
    "label inside": text(moved([HEADER, *ROWS], 300)),
    "numbered header": text([range(785), *ROWS]),
    "row numbers": text([["", *HEADER], *([i + 300, *row] for i, row in enumerate(ROWS))]),
    "columns sorted as text": text(np.array([HEADER, *ROWS])[:, BY_NAME]),
    "quoted": text([[f'"{cell}"' for cell in row] for row in [HEADER, *ROWS]]),
    "decimal commas": text([[f"{cell},0" for cell in row] for row in ROWS], ";"),
    "empty columns": text([["", *row, ""] for row in [HEADER, *ROWS]]),
    "header repeated": text([HEADER, *ROWS[:5], HEADER, *ROWS[5:]]),
}


@pytest.mark.parametrize("form", SPREADSHEETS)
def test_a_csv_as_a_spreadsheet_saves_it(tmp_path, form):
    assert_holds(from_csv(tmp_path, SPREADSHEETS[form]))


def with_cell(value):
    return text([HEADER, ROWS[0], [*ROWS[1][:4], value, *ROWS[1][5:]]])


BAD_TABLES = {
    "line 3, column 5 holds '256'": with_cell(256),
    "line 3, column 5 holds '0.5'": with_cell(0.5),
    "line 3, column 5 holds 'nan'": with_cell("nan"),
    "line 3, column 5 holds ''": with_cell(""),
    "line 3 has 786 values": with_cell("0,0"),
    "line 2 has 400 values": text([ROWS[0], ROWS[1][:400]]),
    "line 1 has 700 values": text([ROWS[0][:700], *ROWS]),
    "line 1 has 20 values": text([ROWS[0][:20], *ROWS]),
    "line 2 has 785 values": text([["", *ROWS[0][1:]], *ROWS]),
    "label 12": text([HEADER, [12, *ROWS[0][1:]]]),
    "2 label columns": text([["class", *HEADER], [1, *ROWS[0]]]),
    "could hold labels": text([[i + 100, *row[1:]] for i, row in enumerate(ROWS)]),
    "names the label column": text(moved(ROWS, 300)),
    "one of ..fold.. holds the labels": text([["Fold", *HEADER[1:]], *ROWS]),
    "leaves 783 pixels": text(row[:-1] for row in ROWS),
    "no rows": text([HEADER]),
    "no line has 784": "<html>Not found</html>",
    "not UTF-8": text(ROWS).encode("utf-16"),
}


@pytest.mark.parametrize("message", BAD_TABLES)
def test_a_bad_csv_is_named_with_the_cause(tmp_path, message):
    with pytest.raises(InputError, match=f"mnist_train.csv.*{message}"):
        from_csv(tmp_path, BAD_TABLES[message])


@pytest.mark.parametrize(
    ("column", "values"),
    [(0, range(9)), (0, range(1, 10)), (784, [1, 2, 1] * 4), (57, [1, 2, 1, 3, 4, 1, 5, 0, 1, 2])],
    ids=["row numbers from 0", "row numbers from 1", "a faint corner", "a faint edge"],
)
def test_what_only_resembles_labels_is_not_taken_for_them(tmp_path, column, values):
    rows = np.array(rows_of(IMAGES, np.zeros_like(LABELS)))[: len(values)]
    rows[:, column] = values
    with pytest.raises(InputError, match="add a header row"):
        from_csv(tmp_path, text(rows))


@pytest.mark.parametrize("position", [0, 784])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_few_rows_of_class_0_with_a_faint_corner(tmp_path, position, count):
    rows = np.array(moved(rows_of(IMAGES, np.zeros_like(LABELS)), position))[:count]
    rows[:, 784 - position] = [5, 1, 5][:count]
    with pytest.raises(InputError, match="add a header row"):
        from_csv(tmp_path, text(rows))


def test_two_classes_with_no_header(tmp_path):
    images, labels = digits(200)
    images, labels = images[labels < 2], labels[labels < 2]
    assert_holds(from_csv(tmp_path, text(rows_of(images, labels))), images, labels)


@pytest.mark.parametrize("header", [[], [HEADER]])
def test_a_file_with_no_labels_is_given_none(tmp_path, header):
    unlabelled = text(row[1:] for row in header + ROWS).encode()
    write_files(tmp_path, {"test.csv": unlabelled, "train.csv": text(ROWS).encode()})
    with pytest.warns(UserWarning, match="test.csv has no label column"):
        dataset = datasets.MNIST(tmp_path, train=False, transform=transforms.PILToTensor())
        with pytest.raises(InputError, match="no labels"):
            datasets.load_mnist(tmp_path)
    assert dataset.targets is None
    np.testing.assert_array_equal(next(iter(DataLoader(dataset, 12))).numpy()[:, 0], IMAGES)


@pytest.mark.parametrize("form", ["torchvision", "packed", "keras", "csv"])
@pytest.mark.parametrize("order", [1, -1], ids=["as published", "reordered"])
def test_digits_are_never_opened_as_clothes(tmp_path, form, order):
    write_files(tmp_path, forms("FashionMNIST", IMAGES[::order], LABELS[::order])[form])
    with pytest.raises(FileNotFoundError, match="holds MNIST, not FashionMNIST"):
        datasets.FashionMNIST(tmp_path)


def test_a_blank_image_does_not_hide_the_digits(tmp_path):
    images = IMAGES[::-1].copy()
    images[3] = 0
    with pytest.raises(FileNotFoundError, match="holds MNIST, not FashionMNIST"):
        datasets.FashionMNIST(write_files(tmp_path, idx_files(images, LABELS[::-1])))


def test_one_sets_images_with_anothers_labels(tmp_path):
    write_files(tmp_path, idx_files(IMAGES, CLOTHES_LABELS))
    for dataset in (datasets.MNIST, datasets.FashionMNIST):
        with pytest.raises(InputError, match="images of MNIST.*FashionMNIST's"):
            dataset(tmp_path)


@pytest.mark.parametrize("form", ["packed", "keras", "csv"])
def test_shuffled_clothes_are_never_opened_as_digits(tmp_path, form):
    cloth = np.pad(NOISE[:, :, 6:-6] // 2 + 50, [(0, 0), (0, 0), (6, 6)])
    write_files(tmp_path, forms("", cloth, LABELS[::-1])[form])
    with pytest.raises(FileNotFoundError, match="holds FashionMNIST, not MNIST"):
        datasets.MNIST(tmp_path)
    assert_holds(datasets.FashionMNIST(tmp_path), cloth, LABELS[::-1])


def test_another_projects_train_csv_is_passed_over(tmp_path):
    write_files(tmp_path, {"train.csv": b"id,survived,class,age\n1,0,3,22\n"})
    with pytest.raises(FileNotFoundError, match="MNIST was not found"):
        datasets.MNIST(tmp_path)


@pytest.mark.parametrize("column", [300, 783])
@pytest.mark.parametrize("first", [range(100, 112), [0] * 12], ids=["row numbers", "one class"])
def test_a_faint_pixel_is_never_taken_for_the_label(tmp_path, first, column):
    pixels = IMAGES.reshape(12, -1).copy()
    pixels[:, column] = [0, 1, 0, 3] * 3
    with pytest.raises(InputError, match="could hold labels"):
        from_csv(tmp_path, text(rows_of(pixels, first)))


def test_clothes_are_opened_only_under_their_own_name(tmp_path):
    write_files(tmp_path, idx_files(NOISE, CLOTHES_LABELS))
    with pytest.raises(RuntimeError, match="datasets.FashionMNIST"):
        datasets.MNIST(tmp_path, train=True)
    assert [part.name for part in datasets.load_mnist(tmp_path)] == ["FashionMNIST"] * 2


def test_kmnists_published_files_are_known_by_checksum(tmp_path, monkeypatch):
    files = idx_files(NOISE, LABELS[::-1])
    resources = [(name, hashlib.md5(data).hexdigest()) for name, data in files.items()]
    monkeypatch.setattr(datasets.KMNIST, "resources", resources)
    assert datasets.load_mnist(write_files(tmp_path, files))[0].name == "KMNIST"


def test_two_sets_in_one_folder(tmp_path):
    clothes = text(rows_of(NOISE, LABELS[::-1])).encode()
    write_files(tmp_path, {"fashion-mnist_train.csv": clothes})
    assert_holds(from_csv(tmp_path, text(ROWS)))
    assert_holds(datasets.FashionMNIST(tmp_path), NOISE, LABELS[::-1])


TRAIN_IMAGES, TRAIN_LABELS = "train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz"
BAD_IDX = {
    "cut short after 9,407": idx_bytes(IMAGES)[:-1],
    "more follow": idx_bytes(IMAGES) + b"\0",
    "damaged": gzip.compress(idx_bytes(IMAGES))[:-20],
    "not an IDX file of images.*<html>": b"<html><body>Forbidden</body></html>",
    "not an IDX file of images": idx_bytes(LABELS),
    "11 images but 12 labels": idx_bytes(IMAGES[:11]),
    "cut short after 0": gzip.compress(struct.pack(">4I", 2051, 2_000_000, 28, 28)),
    "outside the limit": struct.pack(">4I", 2051, 2**32 - 1, 28, 28),
}


@pytest.mark.parametrize("message", BAD_IDX)
def test_a_bad_idx_file_is_named_and_its_claim_is_not_allocated(tmp_path, message):
    write_files(tmp_path, {**idx_files(IMAGES, LABELS), TRAIN_IMAGES: BAD_IDX[message]})
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=f"{TRAIN_IMAGES}.*{message}"):
            datasets.MNIST(tmp_path)
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_seeded_damage_to_an_idx_file_gives_only_clear_errors(tmp_path, pack):
    rng, path, refused = random.Random(0), tmp_path / "images", 0
    whole = pack(idx_bytes(NOISE[:2, :3, :4]))
    for _ in range(400):
        data, at = bytearray(whole), rng.randrange(len(whole))
        data[at : at + rng.choice([1, 1, 4, len(data)])] = rng.randbytes(rng.choice([0, 1, 1, 4]))
        path.write_bytes(data)
        try:
            assert read_idx(path, ndim=3).shape == (2, 3, 4)
        except InputError as error:
            assert str(path) in str(error) and "download it again" in str(error)
            refused += 1
    assert refused > 200


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (npz(images=IMAGES), "x_train"),
        (npz(x_train=IMAGES / 255, y_train=LABELS), "float64.*save uint8"),
        (npz(x_train=IMAGES, y_train=np.eye(10)[LABELS]), "12 images but 120 labels"),
        (npz(x_train=np.array([print]), y_train=LABELS), "damaged"),
        (npz(x_train=IMAGES, y_train=LABELS)[:-30], "damaged"),
        (npz_that_claims((10**9, 28, 28)), "claims the shape"),
    ],
    ids=["names", "scaled", "one-hot", "pickled", "cut", "claim"],
)
def test_a_bad_npz_file(tmp_path, contents, message):
    with pytest.raises(InputError, match=f"mnist.npz.*{message}"):
        datasets.MNIST(write_files(tmp_path, {"mnist.npz": contents}))


def test_missing_files_are_an_error_and_never_replaced(tmp_path):
    for open_it in (datasets.MNIST, datasets.load_mnist):
        with pytest.raises(FileNotFoundError, match="MNIST was not found.*typo"):
            open_it(tmp_path / "typo")
    write_files(tmp_path, {TRAIN_IMAGES: idx_bytes(IMAGES)})
    with pytest.raises(FileNotFoundError, match="train-labels-idx1-ubyte is missing"):
        datasets.MNIST(tmp_path)


def test_the_sample():
    train, test = datasets.MNISTSample(), datasets.MNISTSample(train=False)
    assert (train.data.shape, len(test), train.name) == ((6000, 28, 28), 1000, "MNIST sample")
    assert train.train_labels[:5].tolist() == [5, 0, 4, 1, 9] and test.test_data is test.data
    picture, label = test[0]
    assert isinstance(picture, Image.Image) and (picture.mode, label) == ("L", 7)
    assert test.classes[label] == "7 - seven" and "Split: Test" in repr(test)
