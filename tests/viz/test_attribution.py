"""Grad-CAM, saliency and the confusion matrix."""

import numpy as np
import pytest
from PIL import Image

import tinygrad_cnn as tg
from tinygrad_cnn import nn, viz
from tinygrad_cnn.errors import InputError

IMAGE = [[[4.0, 1.0, -2.0]], [[0.0, 0.0, 9.0]]]


def by_hand():
    """Score 0 is the mean of ReLU's map 0, less that of its map 1. Score 1 is twice the latter."""
    model = nn.Sequential(
        nn.Conv2d(2, 2, 1, bias=False), nn.ReLU(inplace=True), nn.AdaptiveAvgPool2d(1),
        nn.Flatten(), nn.Linear(2, 2, bias=False),
    )  # fmt: skip
    weights = {"0.weight": tg.eye(2).view(2, 2, 1, 1), "4.weight": tg.tensor([[1.0, -1], [0, 2]])}
    model.load_state_dict(weights)
    return model


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("mode", [tg.enable_grad, tg.no_grad, tg.inference_mode])
def test_known_maps(frozen, mode):
    model, image = by_hand().requires_grad_(not frozen), tg.tensor(IMAGE)
    with mode():
        best, first = viz.grad_cam(model, image), viz.grad_cam(model, image[None], label=0)
        before_relu = viz.grad_cam(model, image, model[0], tg.tensor(0))
        slopes = viz.saliency(model, image, 1, classes=["cat", "dog"])
    assert (best.label, best.heat.tolist()) == (1, [[0, 0, 1]])
    assert (str(first), first.heat.tolist()) == ("Grad-CAM at 1 for class 0", [[1, 0.25, 0]])
    assert (str(slopes), slopes.heat.tolist()) == ("Saliency for dog (class 1)", [[0, 0, 1]])
    np.testing.assert_allclose(before_relu.heat.numpy(), [[1, 0.25, 0]])
    assert model.training and model[0].weight.grad is None and not image.requires_grad
    assert image.tolist() == IMAGE


def test_against_hooks_in_pytorch(torch):
    def network(nn):
        return nn.Sequential(
            nn.Conv2d(3, 5, 3, 2), nn.BatchNorm2d(5), nn.ReLU(inplace=True), nn.Conv2d(5, 4, 3),
            nn.Tanh(), nn.Flatten(), nn.Dropout(), nn.Linear(4 * 5 * 7, 3),
        )  # fmt: skip

    ours, theirs, image = network(nn), network(torch.nn).eval(), tg.randn(3, 15, 20)
    theirs.load_state_dict({k: torch.tensor(v.numpy()) for k, v in ours.state_dict().items()})
    x = torch.tensor(image.numpy())[None].requires_grad_()
    maps = theirs[:2](x)
    to_maps, to_x = torch.autograd.grad(theirs[2:](maps.clone())[0, 2], [maps, x])
    heat = (to_maps.mean((2, 3), keepdim=True) * maps.detach()).sum(1, keepdim=True).relu()
    heat = torch.nn.functional.interpolate(heat, (15, 20), mode="bilinear")[0, 0]
    pairs = (viz.grad_cam(ours, image, "1", 2), heat), (viz.saliency(ours, image, 2), to_x[0].abs())
    for found, expected in pairs:
        expected = expected.reshape(-1, 15, 20).amax(0)
        np.testing.assert_allclose(found.heat.numpy(), expected / expected.max(), atol=1e-5)


def test_one_score_and_scores_for_each_pixel():
    binary = nn.Sequential(nn.Conv2d(1, 2, 3), nn.Flatten(), nn.Linear(24, 1), nn.Flatten(0))
    assert viz.grad_cam(binary, tg.rand(5, 6)).heat.shape == (5, 6)
    segmenter = nn.Sequential(nn.Conv2d(1, 2, 3, padding=1), nn.Conv2d(2, 3, 1))
    assert viz.saliency(segmenter, tg.rand(5, 6), 2).heat.max() == 1


def test_a_map_with_no_evidence_says_so(tmp_path):
    found = viz.grad_cam(by_hand(), -tg.ones(2, 1, 3), classes=["$a_{", "猫"])
    assert not found.heat.any() and "zero everywhere" in str(found)
    with Image.open(found.save(tmp_path / "new/cam.png")) as picture:
        assert picture.width > 500


class Detaching(nn.Module):
    def forward(self, x):
        return x.detach()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, x: viz.grad_cam(m, x, "conv"), "'conv' is not one of the model's layers"),
        (lambda m, x: viz.grad_cam(m, x, nn.ReLU()), "this ReLU is not one"),
        (lambda m, x: viz.grad_cam(m, x, "4"), "'4' gave none"),
        (lambda m, x: viz.grad_cam(m, x, label=-1), "from 0 to 1"),
        (lambda m, x: viz.grad_cam(m, x, classes="abc"), "3 names"),
        (lambda m, x: viz.grad_cam(m, tg.stack([x, x])), "one image but got 2"),
        (lambda m, x: viz.saliency(m, x.flatten()), r"an image \(C, H, W\)"),
        (lambda m, x: viz.saliency(m, x.long()), "float"),
        (lambda m, x: viz.grad_cam(m, x * np.nan), "NaN"),
        (lambda m, x: viz.saliency(m.insert(2, Detaching()), x), "no gradient leads"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call(by_hand(), tg.tensor(IMAGE))


def test_confusion_matrix(tmp_path):
    found = viz.confusion_matrix([0, 0, 0, 1], tg.tensor([1, 1, 0, 0]), ["cat", "$dog_{", "eel"])
    assert found.counts.tolist() == [[1, 2, 0], [1, 0, 0], [0, 0, 0]]
    assert str(found).splitlines()[:2] == ["1 of 4 right (25.0%)", "cat was taken for $dog_{: 2"]
    assert found.save(tmp_path / "confusion.png").stat().st_size > 1000
    masks = tg.tensor([[200, 3]], dtype=tg.uint8)
    assert viz.confusion_matrix(masks, masks).counts[200, 200] == 1


def test_confusion_matrix_leaves_out_ignored_pixels():
    masks = tg.tensor([[0, 255], [1, 255]], dtype=tg.uint8)
    said = tg.tensor([[1, 1], [1, 0]])
    assert viz.confusion_matrix(masks, said, ignore_index=255).counts.tolist() == [[0, 1], [0, 1]]
    assert str(viz.confusion_matrix([-100], [1], "ab")) == "0 of 0 right (0.0%)"
    with pytest.raises(InputError, match="number 255 for 2 classes.*ignore_index"):
        viz.confusion_matrix(masks, said, "ab")


def test_confusion_matrix_takes_the_float_labels_of_a_binary_loss():
    labels, scores = tg.tensor([[0.0], [1.0]]), tg.tensor([[0.7], [0.9]])
    assert viz.confusion_matrix(labels, scores > 0.5).counts.tolist() == [[0, 1], [0, 1]]


@pytest.mark.parametrize("said", [[0.2, 0.9], [0], [0, -1], [0, 2], [[0, 1], [1, 0]]])
def test_confusion_matrix_takes_only_class_numbers(said):
    with pytest.raises(InputError, match="confusion_matrix takes"):
        viz.confusion_matrix([0, 1], said, ["cat", "dog"])
