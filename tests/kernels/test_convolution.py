"""The NumPy definitions of im2col, col2im and convolution."""

import tracemalloc
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.kernels.layers import assert_close, cases, make_case
from tests.kernels.layouts import normal
from tinygrad_cnn.kernels import columns, convolution, pieces
from tinygrad_cnn.kernels.dispatch import use_kernels
from tinygrad_cnn.kernels.geometry import Window

small_cases = cases(batches=[0, 1, 2, 3], channels=[1, 2, 3])


def by_loops(x, weight, bias, g, window, groups):
    """The output and both gradients, one product of a weight and a pixel at a time."""
    out, dx, dw = np.zeros(g.shape), np.zeros(x.shape), np.zeros(weight.shape)
    for f, c, i, j in np.ndindex(weight.shape):
        channel = f // (len(weight) // groups) * weight.shape[1] + c
        for row, col in np.ndindex(g.shape[2:]):
            y = row * window.stride[0] + i * window.dilation[0] - window.padding[0]
            z = col * window.stride[1] + j * window.dilation[1] - window.padding[1]
            if 0 <= y < x.shape[2] and 0 <= z < x.shape[3]:
                out[:, f, row, col] += weight[f, c, i, j] * x[:, channel, y, z]
                dx[:, channel, y, z] += weight[f, c, i, j] * g[:, f, row, col]
                dw[f, c, i, j] += g[:, f, row, col] @ x[:, channel, y, z]
    return out + (0 if bias is None else bias[:, None, None]), dx, dw


@settings(max_examples=60)
@given(small_cases, st.sampled_from([1, 200, 2000, 10**6]))
def test_any_size_of_piece_gives_what_the_loops_give(case, entries):
    with use_kernels("numpy"), mock.patch.object(pieces, "CPU_ENTRIES", entries):
        for got, expected in zip(case.results(), by_loops(*case.double()), strict=True):
            assert got.dtype == np.float32
            assert_close(got, expected, 1e-5)


def test_height_and_width_are_not_swapped():
    x, weight = np.arange(24.0).reshape(1, 1, 4, 6), np.ones((1, 1, 2, 3))
    out = convolution.conv2d(x, weight, None, Window.of((2, 3), stride=(1, 2)), 1)
    assert out[0, 0].tolist() == [[24, 36], [60, 72], [96, 108]]


def test_im2col_has_a_row_per_window():
    x = normal((10, 3, 7, 7))
    matrix = columns.im2col(x, Window.of(5))
    assert matrix.shape == (90, 75)
    np.testing.assert_array_equal(matrix[4 * 9 + 1 * 3 + 2], x[4, :, 1:6, 2:7].ravel())


@settings(max_examples=40)
@given(small_cases)
def test_col2im_is_the_adjoint_of_im2col(case):
    x, window = case.double().x, case.window
    matrix = columns.im2col(x, window)
    other = normal(matrix.shape, seed=5, dtype=np.float64)
    folded = columns.col2im(other, x.shape, window)
    assert np.vdot(matrix, other) == pytest.approx(np.vdot(x, folded))
    assert not np.shares_memory(matrix, x) and not np.shares_memory(folded, other)


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_the_dtype_is_kept(dtype):
    case = make_case((2, 3, 6, 5), 4, Window.of(3, padding=1)).with_arrays(
        lambda a: a.astype(dtype)
    )
    assert [result.dtype for result in case.results()] == [dtype] * 3


@pytest.mark.parametrize("entries", [1, 300, 10**6])
def test_a_sum_of_zeros_is_exactly_zero(entries):
    case = make_case((2, 3, 9, 8), 4, Window.of(3, padding=1), bias=False)
    x, g = np.zeros_like(case.x), np.zeros_like(case.g)
    x[1, 2, 4, 4], g[1, :, 4, 5] = 3, 5
    with use_kernels("numpy"), mock.patch.object(pieces, "CPU_ENTRIES", entries):
        results = case._replace(x=x, g=g).results()
    assert [np.count_nonzero(result) for result in results] == [4 * 9, 3 * 9, 4]


@pytest.mark.parametrize(
    ("mode", "shape", "kernel"),
    [
        ("fused", (64, 4, 64, 64), (7, 7)),
        ("numpy", (64, 4, 64, 64), (7, 7)),
        ("numpy", (1, 4, 512, 512), (7, 7)),
        ("numpy", (1, 4, 1, 2**18), (1, 49)),
    ],
    ids=["fused", "many images", "one large image", "one long row"],
)
def test_the_whole_matrix_is_never_built(mode, shape, kernel):
    case = make_case(shape, 2, Window.of(kernel))
    whole = 49 * case.x.nbytes
    with use_kernels(mode):
        case.results()  # Any compiling happens here.
        tracemalloc.start()
        case.results()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < whole / 8
