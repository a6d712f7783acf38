"""`affine_grid` and `grid_sample`. PyTorch's own samples cover the rest."""

import math

import pytest

import tinygrad_cnn as tg
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.nn import functional as F


@pytest.mark.parametrize("corners", [False, True])
@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
def test_a_half_turn(mode, corners):
    images, theta = tg.rand(2, 3, 4, 5), -tg.eye(2, 3).expand(2, 2, 3)
    grid = F.affine_grid(theta, images.shape, corners)
    turned = F.grid_sample(images, grid, mode, align_corners=corners)
    tg.testing.assert_close(turned, images.flip(2, 3))


@pytest.mark.parametrize(
    ("padding", "expected"),
    [("zeros", [0, 1, 3, 2, 0]), ("border", [2, 2, 3, 4, 4]), ("reflection", [3, 2, 3, 4, 3])],
)
def test_points_between_and_outside_the_pixels(padding, expected):
    grid = tg.tensor([[[[x, 0.0] for x in (-2, -1, 0, 1, 1e6)]]])
    found = F.grid_sample(tg.tensor([[[[2.0, 4.0]]]]), grid, padding_mode=padding)
    assert found.flatten().tolist() == expected


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_second_derivatives(padding):
    images = tg.randn(1, 2, 2, 3, dtype=tg.float64, requires_grad=True)
    grid = tg.randn(1, 2, 2, 2, dtype=tg.float64, requires_grad=True)
    assert tg.autograd.gradgradcheck(
        lambda *both: F.grid_sample(*both, padding_mode=padding), (images, grid)
    )


def test_a_wild_point_spoils_no_other():
    grid = tg.tensor([[[[math.nan, 0], [1e30, 0], [0, 0]]]])
    assert str(F.grid_sample(tg.ones(1, 1, 2, 2), grid).flatten().tolist()) == "[nan, 0.0, 1.0]"


def test_shapes_that_do_not_fit_are_named():
    for shape in (1, 2, 2, 2), (2, 2, 2, 3), (2, 2, 2):
        with pytest.raises(InputError, match=r"grid \(N, h, w, 2\)"):
            F.grid_sample(tg.ones(2, 1, 2, 2), tg.ones(shape))
    with pytest.raises(InputError, match=r"\(2, 3\) and \(1, 1, 2, 2\)"):
        F.affine_grid(tg.eye(2, 3), (1, 1, 2, 2))
