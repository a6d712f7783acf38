import numpy as np
import pytest

import tinygrad_cnn as tg
from tests.kernels.layouts import normal
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels.dispatch import use_kernels
from tinygrad_cnn.kernels.normalization import Grouping, channel_sum, moments
from tinygrad_cnn.nn import functional as F
from tinygrad_cnn.ops.normalization import batch_norm, frozen_batch_norm

EPS = 1e-3


def channel_moments(x):
    return moments(x, Grouping.by_channel(x.shape))


def derivatives(library, function, shape, affine):
    """The value, then the gradients of three ever deeper scalars made from it."""
    shapes = [shape, shape[1:2], shape[1:2]] if affine else [shape]
    inputs = [
        library.tensor(normal(size, seed=seed, dtype=np.float64), requires_grad=True)
        for seed, size in enumerate(shapes)
    ]
    found = last = [function(*inputs)]
    for _ in range(3):
        scalar = sum(part.sin().sum() for part in last)
        last = library.autograd.grad(scalar, inputs, create_graph=True)
        found = [*found, *last]
    return [part.detach().numpy() for part in found]


@pytest.mark.parametrize("affine", [False, True])
@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("shape", [(5, 3), (1, 2, 4), (3, 2, 2, 3)])
def test_three_orders_agree_with_the_formula_spelt_out(shape, frozen, affine):
    running = np.linspace(-1, 1, shape[1]), np.linspace(1, 2, shape[1])
    axes, along = (0, *range(2, len(shape))), (-1,) + (1,) * (len(shape) - 2)

    def ours(x, weight=None, bias=None):
        if frozen:
            return frozen_batch_norm(x, weight, bias, *running, EPS)
        return batch_norm(
            x, weight, bias, *channel_moments(x.array), EPS, Grouping.by_channel(x.shape)
        )

    def spelt_out(x, weight=None, bias=None):
        mean, var = x.mean(axes, keepdim=True), x.var(axes, correction=0, keepdim=True)
        if frozen:
            mean, var = (tg.tensor(values).reshape(along) for values in running)
        out = (x - mean) / (var + EPS).sqrt()
        return out * weight.reshape(along) + bias.reshape(along) if affine else out

    results = (derivatives(tg, function, shape, affine) for function in (ours, spelt_out))
    for got, expected in zip(*results, strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("kernels", ["numpy", "fused"])
@pytest.mark.parametrize("shape", [(200_000, 2), (50, 2, 64, 63)])
def test_values_near_ten_thousand_do_not_cancel(kernels, shape):
    x = normal(shape) + 10_000
    exact, axes = x.astype(np.float64), (0, *range(2, len(shape)))
    with use_kernels(kernels):
        mean, var = channel_moments(x)
        out, total = (
            batch_norm(x, None, None, mean, var, 0.0, Grouping.by_channel(x.shape)),
            channel_sum(x),
        )
    assert mean.dtype == var.dtype == out.dtype == total.dtype == np.float32
    np.testing.assert_allclose(total, exact.sum(axes), rtol=2e-7)
    np.testing.assert_allclose(mean, exact.mean(axes), rtol=1e-7)
    np.testing.assert_allclose(var, exact.var(axes), rtol=1e-5)
    expected = (exact - exact.mean(axes, keepdims=True)) / exact.std(axes, keepdims=True)
    np.testing.assert_allclose(out, expected, atol=1e-3)  # float32 steps by 1e-3 near 10,000


@pytest.mark.parametrize("kernels", ["numpy", "fused"])
@pytest.mark.parametrize("value", [0.1, 3.3, 12345.678])
def test_a_constant_channel_has_no_variance(kernels, value):
    with use_kernels(kernels):
        mean, var = channel_moments(np.full((33, 1, 31, 29), value, np.float32))
    assert (mean.item(), var.item()) == (np.float32(value), 0)


def test_bad_input():
    x, three, four = tg.ones(2, 3, 4), tg.ones(3), tg.ones(4)
    with pytest.raises(InputError, match=r"weight of shape \(4,\).*movedim.*for 3 channels"):
        F.batch_norm(x, three, three, four, training=True)
    with pytest.raises(InputError, match="running_mean of shape"):
        F.batch_norm(x, four, four)
    with pytest.raises(InputError, match="float32 input but float64 bias"):
        F.batch_norm(x, three, three, three, three.double())
    with pytest.raises(InputError, match=r"\(batch, channels, ...\)"):
        F.batch_norm(three, three, three)
