"""train_folder.py and resnet_gradcam.py, with weights from a file."""

import re

import numpy as np
import pytest
from PIL import Image

import tinygrad_cnn as tg
from tests.examples.support import EXAMPLES, run
from tests.vision.support import digits, photo_of
from tinygrad_cnn.vision import models


def write_digits(root, count, start=0, names=("ноль", "one")):
    images, labels = digits(count, start)
    for number in np.flatnonzero(labels < 2):
        folder = root / names[labels[number]]
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(images[number]).resize((30 + number, 90)).save(folder / f"{number}.JPG")
    return root


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    tg.manual_seed(0)
    state, path = models.resnet18().state_dict(), tmp_path_factory.mktemp("weights") / "resnet18"
    state["fc.bias"][281] = 1000
    tg.save(state, path)
    return path


def test_training_on_a_folder(tmp_path):
    folder = write_digits(tmp_path / "photos", 250)
    printed = run(EXAMPLES / "train_folder.py", folder, "--out", tmp_path, "--epochs", 4)
    assert re.search(r"Epoch 4: (\d+) of \1 ", printed)
    assert tg.load(tmp_path / "folder_cnn.pth")["classes"] == ["one", "ноль"]
    with Image.open(tmp_path / "confusion.png") as picture:
        assert min(picture.size) > 300


def test_the_best_epoch_is_kept_and_not_the_last(tmp_path):
    """The validation labels are swapped, so the more it learns, the worse it scores."""
    write_digits(tmp_path / "photos/train", 150)
    write_digits(tmp_path / "photos/val", 50, 150, names=("one", "ноль"))
    printed = run(
        EXAMPLES / "train_folder.py", tmp_path / "photos", "--out", tmp_path, "--epochs", 4
    )
    scores = [int(right) for right in re.findall(r"Epoch \d: (\d+) of", printed)]
    [(epoch, right)] = re.findall(r"Best: epoch (\d), with (\d+)", printed)
    assert int(right) == scores[int(epoch) - 1] == max(scores) > scores[-1]
    counter = tg.load(tmp_path / "folder_cnn.pth")["model"]["0.2.num_batches_tracked"]
    assert counter == 7 * int(epoch)  # 31 images, in batches of 5


def test_parts_with_other_classes_are_refused(tmp_path):
    write_digits(tmp_path / "train", 20)
    write_digits(tmp_path / "test", 20, names=("zero", "one"))
    with pytest.raises(SystemExit, match="same class folders"):
        run(EXAMPLES / "train_folder.py", tmp_path)


def test_fine_tuning_starts_from_the_pretrained_weights(tmp_path, weights, monkeypatch):
    monkeypatch.setattr(models.cache, "fetch", lambda file, progress: weights)
    folder = write_digits(tmp_path / "photos", 20)
    run(EXAMPLES / "train_folder.py", folder, "--pretrained", "--out", tmp_path, "--epochs", 1)
    tuned = tg.load(tmp_path / "folder_cnn.pth")["model"]
    models.resnet18(num_classes=2).load_state_dict(tuned)
    assert 0 < (tuned["conv1.weight"] - tg.load(weights)["conv1.weight"]).abs().max() < 0.002


def test_grad_cam_names_its_class(tmp_path, weights):
    photo_of(digits(1)[0][0], np.random.default_rng(0)).save(tmp_path / "photo.png")
    command = EXAMPLES / "resnet_gradcam.py", tmp_path / "photo.png", "--out", tmp_path
    printed = run(*command, "--weights", weights)
    assert printed.startswith("100.0%  class 281  tabby") and "for tabby (class 281)" in printed
    assert "for tench (class 0)" in run(*command, "--weights", weights, "--label", "tench")
    with Image.open(tmp_path / "grad_cam.png") as picture:
        assert min(picture.size) > 300
