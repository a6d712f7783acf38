"""Samples of several parts: an image with its mask or its label, and batches that are mixed."""

import collections
import copy
import pickle

import numpy as np
import pytest
from PIL import Image

import tinygrad_cnn as tg
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.utils.data import DataLoader
from tinygrad_cnn.vision import transforms, tv_tensors
from tinygrad_cnn.vision.transforms import functional as F
from tinygrad_cnn.vision.transforms import v2

CLASSES = np.kron([[10, 50, 90], [130, 170, 210]], np.ones((15, 13), int)).astype(np.uint8)
PICTURE, MASK = Image.fromarray(CLASSES), tv_tensors.Mask(CLASSES)


@pytest.mark.parametrize(
    "transform",
    [
        v2.Resize((50, 21), "bicubic"),
        v2.RandomResizedCrop(40, (0.5, 1)),
        v2.RandomCrop(45, 2, pad_if_needed=True),
        transforms.RandomCrop(20),
        v2.RandomRotation(180, "bilinear", expand=True),
        v2.RandomRotation((90, 90), expand=True),
        v2.RandomRotation(90, expand=True, center=(3, 4)),
        v2.RandomAffine(40, (0.2, 0.2), (0.7, 1.3), 10, "bilinear"),
        v2.RandomApply([v2.RandomHorizontalFlip(), v2.RandomVerticalFlip(), v2.Pad(3)]),
    ],
    ids=lambda transform: type(transform).__name__,
)
@pytest.mark.parametrize("image", [PICTURE, tv_tensors.Image(CLASSES)], ids=["PIL", "tensor"])
def test_a_mask_moves_with_its_image_and_gains_no_class(transform, image):
    tg.manual_seed(0)
    for _ in range(5):
        moved, mask = transform(image, MASK)
        assert (type(moved), type(mask), mask.dtype) == (type(image), tv_tensors.Mask, tg.uint8)
        assert set(mask.unique().tolist()) <= {0, *CLASSES.ravel().tolist()}
        agree = np.isclose(np.squeeze(np.asarray(moved)), mask.numpy(), atol=19)
        assert agree.mean() > 0.8  # All but the borders between classes.


def test_a_policy_moves_a_mask_and_never_recolours_it():
    tg.manual_seed(0)
    masks = [v2.RandAugment(3, fill={tv_tensors.Mask: 255})(PICTURE, MASK)[1] for _ in range(20)]
    assert set(tg.stack(masks).unique().tolist()) == {255, *CLASSES.ravel().tolist()}


def test_changes_of_value_leave_a_mask_alone():
    steps = [v2.ToDtype(tg.float32, scale=True), v2.ColorJitter(1, 1), v2.GaussianBlur(5)]
    steps += [v2.Grayscale(3), v2.Normalize([1], [2]), v2.RandomErasing(1, value=9)]
    mask, image = v2.Compose(steps)(MASK, tv_tensors.Image(CLASSES))
    assert mask is MASK and mask.tolist() == CLASSES.tolist()
    assert image.shape == (3, 30, 39) and image.max() == 9
    assert F.adjust_brightness(img=MASK, brightness_factor=2) is MASK
    assert F.to_dtype(MASK, tg.float32, scale=True).max() == 210


def test_a_sample_keeps_its_form_and_the_original_is_unchanged():
    pair = collections.namedtuple("Pair", "image target")
    target = collections.OrderedDict(masks=[MASK], label=tg.tensor([1, 2]), name="a")
    result = v2.RandomHorizontalFlip(1)(pair(PICTURE, target))
    assert type(result) is pair and type(result.target) is collections.OrderedDict
    assert result.target["masks"][0].tolist() == CLASSES[:, ::-1].tolist()
    assert result.target["label"] is target["label"] and target["masks"][0] is MASK


def test_only_the_second_versions_lambda_takes_a_sample_apart():
    assert transforms.Lambda(len)(["ab", "c"]) == 2
    assert v2.Lambda(len)(["ab", "c"]) == [2, 1]


@pytest.mark.parametrize("mask", [tg.tensor(CLASSES), CLASSES], ids=["tensor", "array"])
def test_a_mask_that_would_stay_behind_is_pointed_out(mask):
    with pytest.warns(UserWarning, match="wrap it in tv_tensors.Mask"):
        assert v2.RandomHorizontalFlip(1)(PICTURE, mask)[1] is mask


def test_the_class_lasts_through_copies_but_not_through_ops():
    copies = [MASK.to(tg.int64), MASK.clone(), MASK.detach(), copy.deepcopy(MASK)]
    assert {type(one) for one in (*copies, pickle.loads(pickle.dumps(MASK)))} == {tv_tensors.Mask}
    [batch] = DataLoader([MASK, MASK], 2)
    assert {type(one) for one in (MASK + 1, MASK[0], MASK.long(), batch)} == {tg.Tensor}
    assert type(tv_tensors.wrap(MASK + 1, like=MASK)) is tv_tensors.Mask
    assert tv_tensors.Mask(PICTURE.convert("P"), dtype=tg.int64).shape == (1, 30, 39)


def test_an_image_shares_memory_and_passes_gradients_on():
    x = tg.ones(2, 3, requires_grad=True)
    F.hflip(tv_tensors.Image(x))[0, 0, 0].backward()
    assert x.grad.tolist() == [[0, 0, 1], [0, 0, 0]]
    tv_tensors.Image(x, requires_grad=False).zero_()
    assert not x.any()


@pytest.mark.parametrize("mix", [v2.MixUp, v2.CutMix])
def test_mixed_labels_say_how_much_of_each_image_there_is(mix):
    tg.manual_seed(3)
    images = tv_tensors.Image(tg.eye(3)[:, :, None, None].repeat(1, 1, 9, 14))
    mixed, labels = mix(num_classes=3)(images, tg.arange(3))
    assert type(mixed) is tv_tensors.Image and 0 < labels[0, 0] < 1
    assert tg.allclose(mixed.mean((2, 3)), labels)


BATCH, LABELS = tg.zeros(2, 1, 4, 4), tg.tensor([0, 1])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: v2.RandomCrop(5)(PICTURE.resize((9, 9)), MASK), InputError, "of one size"),
        (lambda: v2.Pad(1, (1, 2, 3))(PICTURE.convert("RGB"), MASK), InputError, "its own: fill="),
        (lambda: v2.Resize(5)(CLASSES, 3), TypeError, "ToImage"),
        (lambda: v2.ToTensor()([1, 2]), TypeError, "found no PIL image"),
        (lambda: v2.ToDtype({tv_tensors.Image: tg.half})(MASK), InputError, "no dtype for Mask"),
        (lambda: tv_tensors.Mask([1, 2]), InputError, "height, width"),
        (lambda: v2.MixUp(alpha=0), InputError, "above 0"),
        (lambda: v2.MixUp()(BATCH, LABELS), InputError, "set num_classes"),
        (lambda: v2.MixUp(num_classes=2)(BATCH.byte(), LABELS), InputError, "ToDtype"),
        (lambda: v2.MixUp(num_classes=2)(BATCH[0], 1), InputError, "after the loader"),
        (lambda: v2.CutMix(num_classes=2)(BATCH, LABELS, MASK), InputError, "no masks"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()
