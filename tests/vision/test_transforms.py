import numpy as np
import pytest
from PIL import Image

import tinygrad_cnn as tg
from tests.vision.transform_cases import (
    ANSWERS,
    CALLS,
    CASES,
    GRIDS,
    PIXELS,
    called,
    grid,
    outcomes,
)
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.utils.data import DataLoader, Subset, default_collate, random_split
from tinygrad_cnn.vision import datasets, transforms, tv_tensors, utils  # noqa: F401
from tinygrad_cnn.vision.transforms import functional as F
from tinygrad_cnn.vision.transforms import v2

PICTURE = Image.fromarray(PIXELS)
TENSOR = F.to_tensor(PICTURE)


@pytest.mark.parametrize("case", CASES)
def test_one_seed_gives_torchvisions_images(case):
    ours = outcomes(tg, transforms, case)
    with np.load(ANSWERS) as answers:
        np.testing.assert_allclose(ours, answers[case], atol=1e-5, rtol=0)


@pytest.mark.parametrize("call", CALLS)
def test_one_seed_gives_torchvisions_samples(call):
    classes, values = called(tg, tg.vision, call)
    with np.load(ANSWERS) as answers:
        assert classes == answers[f"classes of {call}"].tolist()
        np.testing.assert_allclose(values, answers[call], atol=1e-5, rtol=0)


@pytest.mark.parametrize("options", GRIDS, ids=str)
def test_make_grid_is_torchvisions(options):
    with np.load(ANSWERS) as answers:
        np.testing.assert_allclose(grid(tg, utils, options), answers[str(options)], strict=True)


def test_save_image_rounds_and_clips(tmp_path):
    utils.save_image(tg.tensor([[-1, 0.5, 2]], requires_grad=True), tmp_path / "a.png")
    with Image.open(tmp_path / "a.png") as saved:
        assert np.asarray(saved).tolist() == [[[0] * 3, [128] * 3, [255] * 3]]


def test_conversions():
    planes = PIXELS.transpose(2, 0, 1)
    np.testing.assert_array_equal(TENSOR.numpy(), planes / np.float32(255), strict=True)
    np.testing.assert_array_equal(F.to_pil_image(TENSOR), PIXELS)
    assert tg.equal(F.to_tensor(PIXELS), TENSOR)
    assert F.to_tensor(np.full((2, 3), 7.0)).tolist() == [[[7.0] * 3] * 2]
    assert F.to_tensor(Image.new("1", (1, 1), 1)).item() == 1
    assert F.to_pil_image(TENSOR, "HSV").mode == "HSV"
    scaled = v2.Compose([v2.ToImage(), v2.ToDtype(tg.float32, scale=True)])(PICTURE)
    assert tg.allclose(scaled, TENSOR)
    assert v2.ToDtype(tg.uint8, scale=True)(scaled).tolist() == planes.tolist()
    assert v2.ToDtype(tg.float32)(v2.ToImage()(PICTURE)).tolist() == planes.tolist()


def test_normalize_works_by_channel_and_leaves_its_input():
    x = tg.ones(2, 1, 1)
    assert F.normalize(x, (0.5, 2), tg.tensor([0.25, 1])).flatten().tolist() == [2, -1]
    assert x.flatten().tolist() == [1, 1]
    assert F.normalize(x, 0.5, 0.25, inplace=True) is x and x.flatten().tolist() == [2, 2]


def test_gradients_flow_through_transforms_of_tensors():
    def transform(x):
        turned = F.rotate(F.pad(x, 1), 20, transforms.InterpolationMode.BILINEAR)
        return F.normalize(F.resize(F.hflip(turned), (3, 4)), 0.5, 0.2)

    assert tg.autograd.gradcheck(transform, tg.rand(1, 3, 4, dtype=tg.float64, requires_grad=True))


def test_gradients_flow_through_changes_of_colour():
    def transform(x):
        x = F.adjust_contrast(F.adjust_hue(F.resize(x, 4, "nearest"), 0.2), 0.7)
        return F.gaussian_blur(F.adjust_sharpness(F.adjust_saturation(x, 0.6), 0.5), 3)

    tg.manual_seed(0)
    assert tg.autograd.gradcheck(transform, tg.rand(3, 3, 3, dtype=tg.float64, requires_grad=True))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: F.normalize(PICTURE, 0, 1), TypeError, r"Normalize.*ToTensor\(\) for an image"),
        (lambda: F.normalize(TENSOR.byte(), 0, 1), InputError, "float tensor"),
        (lambda: F.normalize(TENSOR[:1], (0, 0, 0), (1, 1, 1)), InputError, "1 channel"),
        (lambda: F.normalize(TENSOR, 0, (1, 0, 1)), InputError, "divide"),
        (lambda: F.to_tensor(TENSOR), TypeError, "needs no ToTensor"),
        (lambda: F.to_pil_image(TENSOR[None]), InputError, "one image"),
        (lambda: F.to_pil_image(TENSOR, "L"), InputError, "mode 'L'"),
        (lambda: F.resize(PIXELS, 3), TypeError, "ndarray"),
        (lambda: F.resize(PICTURE, 0), InputError, "at least 1"),
        (lambda: transforms.Resize(28, 28)(PICTURE), InputError, "InterpolationMode"),
        (lambda: F.resize(TENSOR, 3, Image.Resampling.LANCZOS), InputError, "PIL images only"),
        (lambda: F.adjust_contrast(TENSOR.long(), 2), InputError, "tv_tensors.Mask"),
        (lambda: F.adjust_brightness(PICTURE, -1), InputError, "at least 0"),
        (lambda: F.adjust_hue(TENSOR, 30), InputError, "between -0.5 and 0.5"),
        (lambda: F.posterize(PICTURE, 9), InputError, "0 to 8"),
        (lambda: F.gaussian_blur(PICTURE.convert("P"), 3), InputError, "palette"),
        (lambda: transforms.GaussianBlur(4), InputError, "odd"),
        (lambda: transforms.GaussianBlur(3, 0), InputError, "above 0"),
        (lambda: transforms.RandAugment(2, 31), InputError, "0 to 30"),
        (lambda: transforms.RandomApply(F.hflip), TypeError, "list of transforms"),
        (lambda: transforms.RandomChoice([F.hflip], [1, 2]), InputError, "a p for each"),
        (lambda: transforms.ColorJitter(hue=2)(PICTURE), InputError, "hue"),
        (lambda: transforms.RandomErasing()(PICTURE), TypeError, "ToTensor"),
        (lambda: F.pad(PICTURE, (1, 2, 3)), InputError, "1, 2 or 4"),
        (lambda: transforms.RandomCrop(8)(PICTURE), InputError, "pad_if_needed"),
        (lambda: transforms.RandomRotation(-5)(PICTURE), InputError, "degrees"),
        (lambda: transforms.RandomAffine(0, (2, 2)), InputError, "shares"),
        (lambda: transforms.RandomHorizontalFlip(50), InputError, "p must be between 0 and 1"),
        (lambda: transforms.Compose([transforms.ToTensor]), TypeError, r"ToTensor\(\)"),
        (lambda: utils.make_grid(TENSOR[None, None]), InputError, "N, C, H, W"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


class Centred(transforms.Normalize):
    """A user's subclass, which would give other values if it were handed a batch."""

    def forward(self, img):
        return img - img.mean()


PIPELINES = [
    "ToTensor()",
    "ToTensor(), Normalize((0.13,), (0.31,))",
    "v2.ToImage(), Resize(20), v2.ToDtype(tg.float32, scale=True), Normalize(0.5, 0.5)",
    "Resize((32, 19)), Pad(2, 9), Grayscale(3), CenterCrop(25), ToTensor()",
    "Compose([Resize(9, InterpolationMode.BICUBIC), Grayscale()]), PILToTensor()",
    "Resize(37, InterpolationMode.NEAREST), Pad(3, padding_mode='reflect'), ToTensor()",
    "ToTensor(), Grayscale(), Resize((11, 40)), Pad(1)",
    "Pad(2), RandomCrop(20), RandomHorizontalFlip(), Resize(8), ToTensor(), Normalize(1, 2, True)",
    "RandomCrop(20, 3, fill=9), RandomVerticalFlip(), ToTensor()",
    "ToTensor(), v2.RandomCrop((30, 21), (1, 0), True, 0, 'reflect'), RandomHorizontalFlip()",
    "RandomCrop(40, 2, True, 0, 'reflect'), ToTensor()",
    "v2.RandomCrop(20, 3, fill={Image.Image: 9}), Pad(1, {Image.Image: 5}), ToTensor()",
    "RandomHorizontalFlip(0), Resize(20), Pad(1), RandomCrop(9), ColorJitter(1), ToTensor()",
    "RandomResizedCrop(9), RandomCrop(5), TrivialAugmentWide(), GaussianBlur(3), ToTensor()",
    "RandomRotation(40, expand=True), RandomCrop(20), ToTensor(), RandomErasing()",
    "v2.ToImage(), v2.RandomCrop(9), RandomRotation(9), v2.ToDtype({tv_tensors.Image: tg.half})",
    "v2.ToImage(), v2.Lambda(lambda x: x + 1, tv_tensors.Image)",
    "ToTensor(), RandomAffine(20), ToPILImage(), ToTensor()",
    "ToTensor(), Lambda(lambda x: x.view(-1) + tg.rand(1))",
    "lambda x: x.resize((int(tg.randint(9, 30, ())), 12)), Resize((5, 5)), ToTensor()",
    "lambda x: x.convert('RGBA'), ToTensor()",
    "np.array, ToTensor()",
    "ToTensor(), Centred(0, 1), Normalize(0, 2)",
]


@pytest.mark.parametrize("pipeline", PIPELINES)
@pytest.mark.parametrize("colour", [False, True], ids=["grey", "colour"])
def test_a_batch_equals_its_samples_bit_for_bit(pipeline, colour):
    steps = eval(f"[{pipeline}]", {**vars(transforms), **globals()})
    dataset = datasets.MNISTSample(False, transforms.Compose(steps))
    if colour:
        dataset.data = np.random.default_rng(0).integers(0, 256, (40, 28, 23, 3), np.uint8)
        dataset.targets = list(range(40))
        dataset.target_transform = lambda label: label + tg.rand(())
    part = Subset(random_split(dataset, [0.5, 0.5])[0], range(3, 12))
    before = np.array(dataset.data)

    tg.manual_seed(5)
    batch = next(iter(DataLoader(part, 9, generator=tg.Generator())))
    tg.manual_seed(5)
    for ours, expected in zip(batch, default_collate([part[i] for i in range(9)]), strict=True):
        np.testing.assert_array_equal(ours.numpy(), expected.numpy(), strict=True)
        assert type(ours) is tg.Tensor
        ours.view(-1).zero_()
    np.testing.assert_array_equal(dataset.data, before)


def test_fixed_transforms_crops_and_flips_never_go_sample_by_sample(monkeypatch):
    random = [transforms.RandomCrop(28, 2), transforms.RandomHorizontalFlip()]
    both = transforms.Compose([*random, transforms.ToTensor(), transforms.Normalize(0, 1)])
    part, _ = random_split(datasets.MNISTSample(False, both), [10, 990])
    monkeypatch.setattr(Image, "fromarray", None)
    assert next(iter(DataLoader(part, 8, shuffle=True)))[0].shape == (8, 1, 28, 28)


def test_a_subclass_and_replaced_data_are_honoured():
    class WithIndex(datasets.MNISTSample):
        def __getitem__(self, index):
            return super().__getitem__(index)[1], index

    assert [field.tolist() for field in next(iter(DataLoader(WithIndex(), 2)))] == [[5, 0], [0, 1]]
    sevens = datasets.MNISTSample(False, transforms.ToTensor())
    keep = sevens.targets == 7
    sevens.data, sevens.targets = sevens.data[keep].float(), sevens.targets[keep]
    [(images, labels)] = DataLoader(sevens, 1000)
    assert set(labels.tolist()) == {7} and tg.equal(images[:, 0], sevens.data)


@pytest.mark.parametrize("transform", [None, transforms.Normalize(0, 1)])
def test_a_forgotten_totensor_is_pointed_out(transform):
    with pytest.raises(TypeError, match="ToTensor"):
        next(iter(DataLoader(datasets.MNISTSample(False, transform), 2)))
