import math
import sys
from collections import OrderedDict

import numpy as np
import pytest
from PIL import Image

import tinygrad_cnn as tg
from tinygrad_cnn import nn, viz
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.viz.maps import scale_to_bytes


def network(channels=1):
    layers = [nn.Conv2d(channels, 4, 3), nn.ReLU(inplace=True), nn.BatchNorm2d(4)]
    return nn.Sequential(*layers, nn.MaxPool2d(2), nn.Flatten(), nn.Linear(48, 5))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([-1, 0, 3], [0, 64, 255]),
        ([7, 7, 7], [0, 0, 0]),
        ([-3e38, 0, 3e38], [0, 128, 255]),
        ([0, 1e-40, 0], [0, 255, 0]),
        ([1, math.nan, 2], [0, 0, 255]),
        ([-math.inf, 5, math.inf], [0, 0, 255]),
        ([math.nan] * 3, [0, 0, 0]),
    ],
)
def test_each_map_is_scaled_by_itself(values, expected):
    maps = np.array([[values], [[0, 100, 500]]], np.float32)
    assert scale_to_bytes(maps).tolist() == [[expected], [[0, 51, 255]]]


@pytest.mark.parametrize("shape", [(8, 10), (1, 8, 10), (1, 1, 8, 10)])
def test_every_layer_has_a_row_with_its_own_output(shape):
    model, image = network(), tg.randn(shape)
    rows = viz.feature_maps(model, image).rows
    assert [(row.name, row.maps.shape) for row in rows] == [
        ("input", (1, 8, 10)),
        ("0 Conv2d", (4, 6, 8)),
        ("1 ReLU", (4, 6, 8)),
        ("2 BatchNorm2d", (4, 6, 8)),
        ("3 MaxPool2d", (4, 3, 4)),
        ("4 Flatten", (1, 1, 48)),
        ("5 Linear", (1, 1, 5)),
    ]
    before_relu = model[0](image.view(1, 8, 10)).detach().numpy()
    assert np.array_equal(rows[1].maps, scale_to_bytes(before_relu))
    assert model.training and not model[2].running_mean.any()


def test_an_in_place_first_layer_leaves_the_image_alone():
    image = -tg.ones(4, 4)
    viz.feature_maps(nn.ReLU(inplace=True), image)
    assert (image == -1).all()


def test_maps_of_one_pixel_are_scaled_together():
    image = tg.tensor([0.0, 1, 5, 2]).view(4, 1, 1).expand(4, 2, 2)
    rows = viz.feature_maps(nn.AdaptiveAvgPool2d(1), image).rows
    assert rows[-1].maps.tolist() == [[[0, 51, 255, 102]]]


def test_nan_is_named():
    rows = viz.feature_maps(network(), tg.full((8, 10), math.nan)).rows
    assert all("NaN" in row.note for row in rows)


def test_the_picture_holds_the_maps(tmp_path):
    sheet = viz.feature_maps(network(3), tg.rand(3, 8, 10), max_maps=3)
    (axes,) = sheet.figure().axes
    drawn = [tile for row in sheet.rows for tile in row.maps[:3]]
    assert drawn[0].shape == (8, 10, 3)
    assert all(np.array_equal(a.get_array(), b) for a, b in zip(axes.images, drawn, strict=True))
    assert "4×6×8\nfirst 3 of 4" in [text.get_text() for text in axes.texts]
    with Image.open(sheet.save(tmp_path / "new" / "maps.png")) as picture:
        assert picture.format == "PNG" and picture.width > 500


def test_names_stay_text(tmp_path):
    model = nn.Sequential(OrderedDict({"$\\x$<b>": nn.ReLU()}))
    assert viz.feature_maps(model, tg.rand(4, 4))._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("layer", "shapes"),
    [
        (lambda: nn.Conv2d(1, 5, (3, 4)), [(5, 3, 4)]),
        (lambda: nn.Conv2d(3, 5, 7), [(5, 7, 7, 3)]),
        (lambda: nn.Conv2d(2, 5, 3).weight, [(5, 3, 3)] * 2),
        (lambda: nn.Conv1d(20, 5, 3), [(5, 1, 3)] * 8),
    ],
)
def test_kernels(layer, shapes):
    assert [row.maps.shape for row in viz.kernels(layer()).rows] == shapes


def test_a_filters_channels_share_one_scale():
    first, second = viz.kernels(tg.tensor([[[[0.0, 1]], [[4, 5]]]])).rows
    assert (first.maps.tolist(), second.maps.tolist()) == ([[[0, 51]]], [[[204, 255]]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: viz.feature_maps(network(), tg.rand(2, 1, 8, 10)), r"images\[0\]"),
        (lambda: viz.feature_maps(network(), tg.rand(8, 10).byte()), "ToTensor"),
        (lambda: viz.feature_maps(tg.rand(8, 10), tg.rand(8, 10)), "nn.Module"),
        (lambda: viz.kernels(nn.ReLU()), "model.conv1"),
        (lambda: viz.kernels(nn.Linear(2, 2)), r"Linear \(2, 2\)"),
        (lambda: viz.kernels(nn.LazyConv2d(2, 3)), "no weights yet"),
        (lambda: viz.kernels(nn.Conv2d(1, 1, 3), max_maps=0), "at least 1"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_without_matplotlib_the_message_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        viz.kernels(nn.Conv2d(1, 1, 3)).figure()


def test_chosen_layers_may_be_names_modules_and_blocks():
    model, image = nn.Sequential(network()[:3], *network()[3:]), tg.randn(8, 10)
    every = {row.name: row.maps for row in viz.feature_maps(model, image).rows}
    rows = viz.feature_maps(model, image, layers=[model[1], "0", "0.0"]).rows
    assert [row.name for row in rows] == ["0.0 Conv2d", "0 Sequential", "1 MaxPool2d"]
    np.testing.assert_array_equal(rows[0].maps, every["0.0 Conv2d"])
    np.testing.assert_array_equal(rows[1].maps, every["0.2 BatchNorm2d"])
    assert len(viz.feature_maps(model, image, layers=model[0]).rows) == 1


def test_a_chosen_layer_that_is_absent_or_never_runs():
    model = network()
    model[0].spare = nn.ReLU()
    with pytest.raises(InputError, match=r"'0.spar' is not .* \['0.spare'\]"):
        viz.feature_maps(model, tg.randn(8, 10), layers="0.spar")
    with pytest.raises(InputError, match=r"no tensor from \['0.spare'\]"):
        viz.feature_maps(model, tg.randn(8, 10), layers=["1", "0.spare"])
