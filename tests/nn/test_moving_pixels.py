"""Moving pixels does no arithmetic, and a NaN reaches only the pixels that depend on it."""

import numpy as np
import pytest

import tinygrad_cnn as tg
from tests.nn.support import evaluate, normal
from tinygrad_cnn.kernels.dispatch import use_kernels
from tinygrad_cnn.nn import functional as F

SHAPE = (9, 4, 6, 6)
SMOOTH = [
    f"mode='{mode}', align_corners={aligned}, antialias={antialias}"
    for mode in ("bilinear", "bicubic")
    for aligned in (False, True)
    for antialias in (False, True)
]
MOVES = [
    *(f"F.interpolate(x, (6, 6), {options})" for options in [*SMOOTH, "mode='area'"]),
    *(f"F.interpolate(x, (13, 4), mode='{mode}')" for mode in ("nearest", "nearest-exact")),
    *(
        f"F.pad(x, (2, -1, 0, 3), '{mode}')"
        for mode in ("constant", "reflect", "replicate", "circular", "symmetric")
    ),
    "F.pixel_shuffle(x, 2)",
    "F.pixel_unshuffle(x, 2)",
]


@pytest.fixture(params=["numpy", "fused"], autouse=True)
def both_kernels(request):
    with use_kernels(request.param):
        yield


def spoilt(shape):
    values = normal(*shape).astype(np.float32)
    places = np.random.default_rng(0).choice(values.size, 40, replace=False)
    values.flat[places] = [np.nan, np.inf, -np.inf, -0.0] * 10
    return values


@pytest.mark.parametrize("source", MOVES)
def test_pixels_are_copied_bit_for_bit_and_gradients_go_back_to_them(source):
    pixels = spoilt(SHAPE)
    numbers = tg.arange(1.0, pixels.size + 1).view(SHAPE)
    sources = evaluate(tg, source, x=numbers).long().numpy()  # 0 stands for the border
    x = tg.tensor(pixels, requires_grad=True)
    y = evaluate(tg, source, x=x)
    assert y.detach().numpy().tobytes() == np.insert(pixels, 0, 0)[sources].tobytes()

    upstream = spoilt(y.shape)
    y.backward(tg.tensor(upstream))
    expected = np.bincount(sources.ravel(), upstream.ravel(), pixels.size + 1)[1:]
    np.testing.assert_allclose(x.grad.numpy().ravel(), expected, atol=1e-5)


@pytest.mark.parametrize("size", [(18, 6), (2, 11), (4, 9)])
@pytest.mark.parametrize("options", SMOOTH)
def test_a_nan_reaches_only_what_has_a_weight_for_it(options, size):
    def reach(mark):
        x, upstream = tg.zeros(1, 1, 6, 6), tg.zeros(1, 1, *size)
        x[..., 1, 4] = upstream[..., 1, 4] = mark
        y = evaluate(tg, f"F.interpolate(x, {size}, {options})", x=x.requires_grad_())
        y.backward(upstream)
        return (y != 0).tolist(), (x.grad != 0).tolist()

    assert reach(np.nan) == reach(np.inf) == reach(1)


@pytest.mark.parametrize("shuffle", [F.pixel_shuffle, F.pixel_unshuffle])
def test_a_shuffle_that_moves_nothing_is_still_a_copy(shuffle):
    x = tg.ones(1, 2, 2)
    shuffle(x, 1).zero_()
    assert x.all()
