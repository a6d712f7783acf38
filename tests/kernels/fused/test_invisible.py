"""Uses of a network that depend on exact zeros, at sizes where the fused kernels run."""

import numpy as np
import pytest

import tinygrad_cnn as tg
from tinygrad_cnn import nn
from tinygrad_cnn.kernels.dispatch import use_kernels


@pytest.fixture(autouse=True)
def default_kernels():
    with use_kernels("auto"):
        yield


def three_layers(channels, activation):
    """Each output sees 7 x 7 pixels."""
    layers = [nn.Conv2d(inputs, 32, 3, padding=1) for inputs in (channels, 32, 32)]
    return nn.Sequential(*(part for layer in layers for part in (layer, activation())))


def box(size, row, col):
    inside = np.zeros((size, size), bool)
    inside[max(0, row - 3) : row + 4, max(0, col - 3) : col + 4] = True
    return inside


@pytest.mark.parametrize("batch", [1, 4, 16, 37])
def test_the_receptive_field_is_seven_pixels_wide(batch):
    x = tg.randn(batch, 32, 32, 32, requires_grad=True)
    three_layers(32, nn.Identity)(x)[:, :, 15, 18].sum().backward()
    np.testing.assert_array_equal(x.grad.numpy().any(axis=(0, 1)), box(32, 15, 18))


def test_the_sign_of_a_gradient_moves_only_pixels_that_a_winner_sees():
    x = tg.randn(16, 3, 64, 64, requires_grad=True)
    peaks, winners = three_layers(3, nn.ReLU)(x).flatten(2).max(2)
    peaks.sum().backward()
    seen = np.array([sum(box(64, *divmod(w, 64)) for w in some) > 0 for some in winners.tolist()])
    moved = x.grad.sign().numpy().any(axis=1)
    assert not moved[~seen].any() and moved[seen].mean() > 0.8


def test_adam_on_the_images_leaves_pixels_outside_the_receptive_field_alone():
    model, x = three_layers(3, nn.Tanh), tg.zeros(16, 3, 32, 32, requires_grad=True)
    optimizer = tg.optim.Adam([x], lr=0.05)
    for _ in range(5):
        optimizer.zero_grad()
        (-model(x)[:, 5, 16, 13].sum()).backward()
        optimizer.step()
    np.testing.assert_array_equal(x.detach().numpy().any(axis=(0, 1)), box(32, 16, 13))


@pytest.mark.parametrize("batch", [1, 16])
def test_a_pixel_cnn_never_sees_later_pixels(batch):
    model = nn.Sequential(*(nn.Conv2d(64, 64, 3, padding=1) for _ in range(3)))
    with tg.no_grad():
        for layer in model:
            layer.weight[:, :, 1, 2:] = 0
            layer.weight[:, :, 2:] = 0
    x, later = tg.randn(batch, 64, 28, 28, requires_grad=True), np.arange(784) > 14 * 28 + 14
    later = later.reshape(28, 28)
    out = model(x)
    out[:, :, 14, 14].sum().backward()
    assert x.grad.numpy()[..., ~later].any() and not x.grad.numpy()[..., later].any()
    changed = model(x + tg.tensor(later).float())
    np.testing.assert_array_equal(*(y.detach().numpy()[..., ~later] for y in (out, changed)))


def test_adagrad_does_not_move_taps_that_meet_only_zeros():
    layer, x = nn.Conv2d(12, 64, 3, padding=1), tg.randn(32, 12, 32, 32)
    x[:, 0, 1:] = 0
    before = layer.weight.detach().clone()
    layer(x).square().sum().backward()
    tg.optim.Adagrad(layer.parameters()).step()
    expected = np.ones(before.shape, bool)
    expected[:, 0, 2] = False
    np.testing.assert_array_equal((layer.weight != before).numpy(), expected)


@pytest.mark.parametrize(("kernel", "stride"), [(3, 1), (4, 2), (5, 1)])
def test_a_transposed_convolution_spreads_a_pixel_over_its_kernel_alone(kernel, stride):
    layer = nn.ConvTranspose2d(64, 64, kernel, stride, bias=False)
    x = tg.zeros(16, 64, 16, 16)
    x[:, :, 5, 8] = tg.randn(16, 64)
    out = layer(x)
    expected = np.zeros(out.shape[2:], bool)
    expected[5 * stride :, 8 * stride :][:kernel, :kernel] = True
    np.testing.assert_array_equal(out.detach().numpy().any(axis=(0, 1)), expected)
    out[:, :, 5 * stride + 1, 8 * stride].sum().backward()
    assert np.argwhere(layer.weight.grad.numpy().any(axis=(0, 1))).tolist() == [[1, 0]]
