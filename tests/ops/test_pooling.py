import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tinygrad_cnn as tg
import tinygrad_cnn.nn.functional as F
from tests.kernels.layouts import LAYOUTS, normal
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.kernels import pieces
from tinygrad_cnn.kernels.dispatch import use_kernels
from tinygrad_cnn.kernels.geometry import Window
from tinygrad_cnn.kernels.pooling import max_indices
from tinygrad_cnn.kernels.pooling import max_pool2d as max_pool2d_and_winners
from tinygrad_cnn.ops.pooling import avg_pool2d, from_winners, max_pool2d, min_pool2d

nan, inf = np.nan, np.inf


def pairs(least, most):
    return st.tuples(st.integers(least, most), st.integers(least, most))


@st.composite
def windows(draw, dilation):
    kernel = draw(pairs(1, 4))
    padding = [draw(st.integers(0, size // 2)) for size in kernel]
    return Window.of(kernel, draw(pairs(1, 3)), padding, draw(dilation), draw(st.booleans()))


def value_and_gradient(library, function, x):
    x = library.tensor(x, requires_grad=True)
    out = function(x)
    out.backward(library.tensor(normal(tuple(out.shape), dtype=np.float64)))
    return out.detach().numpy(), x.grad.numpy()


def assert_same(torch, ours, theirs, x):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pieces, "CPU_ENTRIES", 200)  # so that there are many pieces
        got = value_and_gradient(tg, ours, x)
    for array, expected in zip(got, value_and_gradient(torch, theirs, x), strict=True):
        np.testing.assert_allclose(array, expected, atol=1e-12, strict=True)


@settings(max_examples=60)
@given(windows(pairs(1, 2)), pairs(7, 10))
def test_max_and_min_agree_with_pytorch_on_ties_and_nan(torch, window, size):
    x = np.random.default_rng(0).choice([-inf, -inf, -1, 1, 1, 2, 2, inf, nan], (2, 3, *size))
    pool = torch.nn.functional.max_pool2d
    assert_same(torch, lambda t: max_pool2d(t, window), lambda t: pool(t, *window[:5]), x)
    assert_same(torch, lambda t: min_pool2d(t, window), lambda t: -pool(-t, *window[:5]), x)
    indices = pool(torch.tensor(x), *window[:5], return_indices=True)[1].numpy()
    np.testing.assert_array_equal(max_indices(x, window), indices, strict=True)


@settings(max_examples=60)
@given(windows(st.just(1)), pairs(4, 9), st.booleans(), st.sampled_from([None, None, 5]))
def test_averages_agree_with_pytorch(torch, window, size, count_padding, divisor):
    def theirs(t):
        options = *window[:3], window.ceil_mode, count_padding, divisor
        return torch.nn.functional.avg_pool2d(t, *options)

    x = normal((2, 3, *size), dtype=np.float64)
    assert_same(torch, lambda t: avg_pool2d(t, window, count_padding, divisor), theirs, x)


@settings(max_examples=40)
@given(windows(pairs(1, 2)), pairs(7, 9), st.booleans(), st.sampled_from([1, 100, 1000]))
def test_pieces_give_what_the_whole_gives(window, size, count_padding, entries):
    x = np.random.default_rng(0).choice([-inf, -inf, -inf, 1, 2, nan], (3, 2, *size))
    finite = normal(x.shape, dtype=np.float64)

    def results():
        return (
            *value_and_gradient(tg, lambda t: max_pool2d(t, window), x),
            *value_and_gradient(tg, lambda t: avg_pool2d(t, window, count_padding, None), finite),
            from_winners(finite, max_pool2d_and_winners(x, window)[1], window),
        )

    whole = results()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pieces, "CPU_ENTRIES", entries)
        for got, expected in zip(results(), whole, strict=True):
            np.testing.assert_allclose(got, expected, atol=1e-12, strict=True)


@pytest.mark.parametrize("kernels", ["numpy", "fused"])
@pytest.mark.parametrize(
    ("image", "window", "out", "gradient"),
    [
        ([[-1, -2], [-3, -4]], Window.of(3, 1, 1), [[-1, -1], [-1, -1]], [[4, 0], [0, 0]]),
        ([[-inf, -inf]], Window.of(3, 1, 1), [[-inf, -inf]], [[2, 0]]),
        ([[1, 1], [1, 1]], Window.of(2, 2), [[1]], [[1, 0], [0, 0]]),
        ([[1, nan], [5, 2]], Window.of(2, 2), [[nan]], [[0, 1], [0, 0]]),
        ([[nan, 1], [nan, inf]], Window.of(2, 2), [[nan]], [[0, 0], [1, 0]]),
    ],
    ids=["padding never wins", "even against -inf", "first of equals", "NaN wins", "the last NaN"],
)
def test_who_wins(kernels, image, window, out, gradient):
    x = tg.tensor([[image]], dtype=tg.float32, requires_grad=True)
    with use_kernels(kernels):
        pooled = max_pool2d(x, window)
        pooled.sum().backward()
    np.testing.assert_array_equal(pooled.detach().numpy()[0, 0], out)
    assert x.grad[0, 0].tolist() == gradient


def test_averages_leave_out_the_overhang_of_ceil_mode():
    ones = np.ones((1, 1, 5, 5), np.float32)
    assert max_pool2d(ones, Window.of(2, 2, 1, ceil_mode=True)).shape == (1, 1, 3, 3)
    assert (avg_pool2d(ones, Window.of(2, 2, ceil_mode=True), True, None) == 1).all()
    with_padding = avg_pool2d(ones, Window.of((1, 2), (1, 2), (0, 1), ceil_mode=True), True, None)
    assert with_padding[0, 0, 0].tolist() == [0.5, 1, 1]


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int64])
def test_integers_at_the_ends_of_their_range(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    x, window = np.array([[[[low, low, high, high]]]], dtype), Window.of((1, 2), 1, (0, 1))
    assert max_pool2d(x, window).ravel().tolist() == [low, low, high, high, high]
    assert min_pool2d(x, window).ravel().tolist() == [low, low, low, high, high]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_same(layout):
    x, window = normal((3, 2, 5, 6), dtype=np.float64), Window.of(3, 2, 1)
    np.testing.assert_array_equal(max_pool2d(LAYOUTS[layout](x), window), max_pool2d(x, window))


@pytest.mark.parametrize("pool", [max_pool2d, lambda x, w: avg_pool2d(x, w, True, None)])
def test_an_empty_batch(pool):
    x = tg.ones(0, 3, 4, 6, requires_grad=True)
    out = pool(x, Window.of(2, 2))
    out.sum().backward()
    assert (out.shape, x.grad.shape) == ((0, 3, 2, 3), x.shape)


@pytest.mark.parametrize("mode", ["max", "avg"])
@pytest.mark.parametrize("shape", [(8, 8, 64, 64), (1, 1, 512, 512)])
def test_the_whole_matrix_is_never_built(mode, shape):
    x = tg.tensor(normal(shape, dtype=np.float64), requires_grad=True)
    tracemalloc.start()
    F.pool2d(x, 7, 1, 3, mode).sum().backward()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12 * x.array.nbytes  # the columns would be 49 times x


@pytest.mark.parametrize("mode", ["max", "avg", "min"])
@pytest.mark.parametrize(
    ("x", "window", "message"),
    [
        (tg.ones(4, 4), (2,), r"\(batch, channels, height, width\) .* got \(4, 4\)"),
        (tg.ones(1, 1, 4, 4).bool(), (2,), "bool"),
        (tg.ones(1, 1, 4, 4), (5,), r"kernel_size \(5, 5\).* does not fit"),
        (tg.ones(1, 1, 4, 4), (2, 2, 2), r"padding \(2, 2\) is more than half"),
    ],
)
def test_impossible_pools(mode, x, window, message):
    with pytest.raises(InputError, match=message):
        F.pool2d(x, *window, mode=mode)


def test_a_window_of_padding_only():
    with pytest.raises(InputError, match="a window of padding only"):
        F.max_pool2d(tg.ones(1, 1, 1, 1), 2, 1, 1, 2)


def test_impossible_averages():
    with pytest.raises(InputError, match="divisor_override"):
        F.avg_pool2d(tg.ones(1, 1, 2, 2), 2, divisor_override=0)
    with pytest.raises(InputError, match="floating-point"):
        F.avg_pool1d(tg.ones(1, 1, 2).long(), 2)
