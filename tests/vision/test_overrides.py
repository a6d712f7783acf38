"""A subclass's method is called, or the subclass is refused when it is defined."""

import copy

import numpy as np
import pytest
from PIL import Image

import tinygrad_cnn as tg
from tests.vision.support import cifar_files, digits, idx_files, write_files
from tests.vision.transform_cases import PIXELS
from tinygrad_cnn.utils.data import DataLoader
from tinygrad_cnn.vision import datasets, models, transforms
from tinygrad_cnn.vision.transforms import functional as F
from tinygrad_cnn.vision.transforms import v2

PICTURE = Image.fromarray(PIXELS)
IMAGE = F.pil_to_tensor(PICTURE)
TURNED, BOX = IMAGE.flip(-1, -2), IMAGE[:, 1:3, 4:6]
ERASED = IMAGE.clone()
ERASED[:, 1:3, 4:6] = 9
CORNER = {"top": 1, "left": 4, "height": 2, "width": 2}
FACTORS = {f"{name}_factor": None for name in ("contrast", "saturation", "hue")}
# For each: its settings, what get_params returns, what make_params returns, and the right image.
DRAWS = {
    "RandomCrop": ((2,), (1, 4, 2, 2), {**CORNER, "needs_pad": False, "needs_crop": True}, BOX),
    "RandomResizedCrop": ((2,), (1, 4, 2, 2), CORNER, BOX),
    "RandomRotation": ((5,), 180, {"angle": 180}, TURNED),
    "RandomAffine": (
        (5,),
        (180, (0, 0), 1, (0, 0)),
        {"angle": 180, "translate": (0, 0), "scale": 1, "shear": (0, 0)},
        TURNED,
    ),
    "RandomErasing": ((1,), (1, 4, 2, 2, 9), {"i": 1, "j": 4, "h": 2, "w": 2, "v": 9}, ERASED),
    "ColorJitter": (
        (0.1,),
        (range(4), 0, None, None, None),
        {"fn_idx": range(4), "brightness_factor": 0, **FACTORS},
        IMAGE * 0,
    ),
}


@pytest.mark.parametrize("name", DRAWS)
def test_get_params_and_make_params_decide_the_image(name):
    settings, drawn, named, expected = DRAWS[name]

    class First(getattr(transforms, name)):
        @staticmethod
        def get_params(*arguments, **keywords):
            return drawn

    class Second(getattr(v2, name)):
        def make_params(self, flat_inputs):
            return named

    for cls in (First, Second):
        result = cls(*settings)(PICTURE if name == "ColorJitter" else IMAGE)
        assert F.to_image(result).tolist() == expected.tolist()


def test_get_params_takes_a_transforms_own_settings():
    crop, jitter = transforms.RandomCrop(7), transforms.ColorJitter(0.5)
    assert crop.get_params(PICTURE, crop.size)[2:] == crop.size == (7, 7)
    assert transforms.RandomRotation(5).degrees == [-5, 5]
    order, *factors = jitter.get_params(jitter.brightness, jitter.contrast, None, jitter.hue)
    assert sorted(order.tolist()) == [0, 1, 2, 3]
    assert 0.5 <= factors[0] <= 1.5 and factors[1:] == [None] * 3


@pytest.mark.parametrize("method", ["__call__", "forward", "transform", "check_inputs"])
@pytest.mark.parametrize(
    ("name", "settings"),
    [("ToTensor", ()), ("Resize", (9,)), ("Pad", (1,)), ("RandomHorizontalFlip", (1,))],
)
def test_no_batch_skips_a_transforms_method(name, settings, method):
    calls, base = [], getattr(v2, name)

    def counted(self, *arguments):
        calls.append(method)
        return getattr(base, method)(self, *arguments)

    step = type("Counted", (base,), {method: counted})(*settings)
    next(iter(DataLoader(datasets.MNISTSample(False, v2.Compose([step, v2.ToImage()])), 3)))
    assert len(calls) == 3


@pytest.mark.parametrize("hooked", ["fixed", "random", "all"])
def test_no_batch_skips_a_transforms_hook(hooked):
    steps = {"fixed": v2.Pad(1), "random": v2.RandomHorizontalFlip()}
    steps["all"], shapes = v2.Compose([v2.ToImage(), *steps.values()]), []
    steps[hooked].register_forward_hook(lambda step, args, out: shapes.append(out.shape))
    next(iter(DataLoader(datasets.MNISTSample(False, steps["all"]), 3)))
    assert shapes == [(1, 30, 30)] * 3


def test_extra_repr():
    for base, settings in ((v2.Pad, [1]), (datasets.FakeData, [])):
        assert "mine" in repr(type("A", (base,), {"extra_repr": lambda self: "mine"})(*settings))
    assert repr(v2.Compose([v2.CenterCrop(2)])) == "Compose(\n    CenterCrop(size=2)\n)"


def test_image_folder_calls_find_classes_and_make_dataset(tmp_path):
    class FirstOfEach(datasets.ImageFolder):
        def find_classes(self, directory):
            return ["b", "absent"], {"b": 5, "absent": 6}

        @staticmethod
        def make_dataset(directory, class_to_idx, extensions, is_valid_file, allow_empty):
            found = datasets.ImageFolder.make_dataset(directory, class_to_idx, ".png", None, True)
            return found[:1]

    write_files(tmp_path, dict.fromkeys(["a/1.png", "b/0.jpg", "b/1.png", "b/2.png"], b""))
    folder = FirstOfEach(tmp_path)
    assert (folder.samples, folder.targets) == ([(str(tmp_path / "b" / "1.png"), 5)], [5])


def test_mnist_calls_download_and_looks_only_in_a_chosen_raw_folder(tmp_path):
    class Mine(datasets.MNIST):
        raw_folder = str(tmp_path / "mine")

        def download(self):
            write_files(tmp_path / "mine", idx_files(*digits(self.count)))

    write_files(tmp_path, idx_files(*digits(12)))
    with pytest.raises(FileNotFoundError):
        Mine(tmp_path)
    for Mine.count in (3, 4):
        assert len(Mine(tmp_path, download=True)) == Mine.count


def test_cifar_calls_download_and_reads_its_train_list(tmp_path):
    class Part(datasets.CIFAR10):
        train_list = [["data_batch_3", "a checksum"]]

        def download(self):
            write_files(tmp_path, cifar_files())

    assert Part(tmp_path, download=True).targets == [2, 9]


def test_a_mixins_getitems_is_not_skipped():
    class Mixin:
        def __getitems__(self, indices):
            return [-index for index in indices]

    class Digits(datasets.MNISTSample, Mixin):
        pass

    assert next(iter(DataLoader(Digits(False), 3))).tolist() == [0, -1, -2]


def test_resnet_calls_forward_impl():
    class Stem(models.ResNet):
        def _forward_impl(self, x):
            return self.conv1(x)

    model = Stem(models.BasicBlock, [1] * 4)
    np.testing.assert_equal(model(tg.ones(1, 3, 4, 4)).shape, (1, 64, 2, 2))


@pytest.mark.parametrize(
    ("base", "name"),
    [
        (v2.Transform, "_transform"),
        (v2.RandomCrop, "_get_params"),
        (datasets.FashionMNIST, "_load_data"),
        (datasets.MNIST, "_check_exists"),
        (datasets.CIFAR10, "_check_integrity"),
        (datasets.CIFAR10, "url"),
        (DataLoader, "_get_iterator"),
    ],
)
def test_what_would_never_be_called_is_refused(base, name):
    with pytest.raises(TypeError, match=f"Mine defines {name}"):
        type("Mine", (base,), {name: print})
    with pytest.raises(TypeError, match=name):
        type("Mine", (type("Mixin", (), {name: print}), base), {})


def test_a_transform_is_a_layer_too():
    steps = transforms.ConvertImageDtype(), v2.Normalize([0.5], [0.25]), tg.nn.Flatten(0)
    model, seen = copy.deepcopy(tg.nn.Sequential(*steps)).to("cpu").eval(), []
    model[0].register_forward_hook(lambda layer, args, out: seen.append(out.tolist()))
    assert model(tg.tensor([[[0, 255]]], dtype=tg.uint8)).tolist() == [-2, 2]
    assert seen == [[[[0, 1]]]] and not model.state_dict()
    assert "(1): Normalize(mean=[0.5], std=[0.25]" in str(model)
