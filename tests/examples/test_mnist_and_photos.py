"""train_mnist.py and the three examples on users' own files, offline."""

import contextlib
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

import tinygrad_cnn as tg
from tests.examples.support import EXAMPLES, run
from tests.vision.support import digits, idx_files, photo_of, write_files
from tinygrad_cnn import viz


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """What a lone copy of the example prints and leaves, when the download fails."""
    folder = tmp_path_factory.mktemp("mnist")
    script = Path(shutil.copy(EXAMPLES / "train_mnist.py", folder))
    with contextlib.chdir(folder):
        return run(script, "--epochs", 2), folder / "outputs"


def test_without_a_download_it_learns_the_sample_and_says_so(trained):
    printed, out = trained
    [accuracy] = re.findall(r"Test accuracy: ([\d.]+)% \(MNIST sample\)", printed)
    assert float(accuracy) > 95
    for name in ("backprop_graph.png", "learning_curve.png"):
        with Image.open(out / name) as picture:
            assert min(picture.size) > 300
    assert 1e6 < (out / "backprop.html").stat().st_size < 5e6


def test_the_saved_model_predicts_the_same_in_pytorch(trained, torch):
    from safetensors.torch import load_file

    source = (EXAMPLES / "train_mnist.py").read_text(encoding="utf-8")
    weights = trained[1] / "mnist_cnn.safetensors"
    images = (digits(200)[0][:, None] / np.float32(255) - 0.1307) / 0.3081

    def logits(lib, load):
        names = {"torch": lib, "nn": lib.nn, "F": lib.nn.functional}
        exec(re.search(r"class Net.*?\n\n\n", source, re.DOTALL)[0], names)
        model = names["Net"]().eval()
        model.load_state_dict(load(weights))
        return model(lib.tensor(images)).detach().numpy()

    ours, theirs = logits(tg, tg.load), logits(torch, load_file)
    np.testing.assert_allclose(ours, theirs, atol=1e-4)
    assert ours.argmax(1).tolist() == theirs.argmax(1).tolist()


def test_data_is_read_and_one_seed_repeats(tmp_path, monkeypatch):
    monkeypatch.setattr(viz.Trace, "save", lambda self, path: path)  # `trained` draws these
    write_files(tmp_path, idx_files(*digits(129)))
    states = []
    for seed in (1, 1, 2):
        options = ["--data", tmp_path, "--out", tmp_path, "--epochs", 1, "--seed", seed]
        assert "MNIST: 129 training" in run(EXAMPLES / "train_mnist.py", *options)
        states.append(tg.load(tmp_path / "mnist_cnn.safetensors")["conv1.weight"].tolist())
    assert states[0] == states[1] != states[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--data", "typo"], "MNIST was not found.*typo"),
        (["--data", ".", "--dataset", "fashion"], "holds MNIST, not FashionMNIST"),
        (["--data", ".", "--device", "mps"], "not available"),
    ],
)
def test_a_wrong_option_is_an_error_and_never_the_sample(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(write_files(tmp_path, idx_files(*digits(12))))
    with pytest.raises(SystemExit, match=message):
        run(EXAMPLES / "train_mnist.py", *arguments)


def classify(photo, trained, folder):
    photo.save(folder / "photo.jpg")
    options = ["--model", trained[1] / "mnist_cnn.safetensors", "--out", folder]
    printed = run(EXAMPLES / "classify_digit.py", folder / "photo.jpg", *options)
    return int(re.match(r"Digit: (\d)", printed)[1])


def test_photos_of_digits(trained, tmp_path):
    rng, (images, labels) = np.random.default_rng(0), digits(6)
    read = [classify(photo_of(image, rng), trained, tmp_path) for image in images]
    assert read == labels.tolist()


def test_a_thin_pen_a_shadow_and_the_edge_of_the_table(trained, tmp_path):
    photo = Image.new("RGB", (2000, 1500), (215, 210, 200))
    with pytest.raises(SystemExit, match="no dark ink"):
        classify(photo, trained, tmp_path)
    draw = ImageDraw.Draw(photo)
    draw.polygon([(0, 0), (1600, 0), (900, 1500), (0, 1500)], (120, 118, 115))
    draw.rectangle((0, 1440, 2000, 1500), (60, 40, 20))
    draw.line([(1200, 300), (1500, 300), (1300, 750)], (40, 40, 60), width=5)
    assert classify(photo, trained, tmp_path) == 7


SEVEN = [(300, 120), (450, 120), (350, 350)]
DISTRACTIONS = {
    "ruled": lambda draw: [draw.line([(0, y), (800, y + 9)], 120, 2) for y in range(0, 600, 55)],
    "punched hole": lambda draw: draw.ellipse((40, 280, 80, 320), 10),
    "finger's shadow": lambda draw: draw.line([(400, 100), (430, 600)], 125, 90),
}


@pytest.mark.parametrize("name", DISTRACTIONS)
def test_what_else_is_on_the_paper_is_left_out(trained, tmp_path, name):
    photo = Image.new("L", (800, 600), 230)
    DISTRACTIONS[name](ImageDraw.Draw(photo))
    ImageDraw.Draw(photo).line(SEVEN, 25, 6)
    assert classify(photo, trained, tmp_path) == 7
    with Image.open(tmp_path / "digit_as_seen.png") as seen:
        left, _, right, _ = seen.getbbox()
    assert 130 <= right - left <= 150


def test_a_tight_crop_and_a_digit_on_black(trained, tmp_path):
    photo = Image.new("L", (800, 600), 230)
    ImageDraw.Draw(photo).line(SEVEN, 25, 20)
    assert classify(photo.crop((300, 112, 455, 350)), trained, tmp_path) == 7
    assert classify(Image.fromarray(digits(2)[0][1]), trained, tmp_path) == 2
