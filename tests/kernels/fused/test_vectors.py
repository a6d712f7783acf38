import numba
import numpy as np
import pytest

from tinygrad_cnn.kernels.fused.simd.vectors import LANES, fma, load, select, splat, store, total


@numba.njit(boundscheck=True)
def positive_part(a, b, out, size):
    """out = max(2 * a[1] + b, 0), keeping NaN; returns the sum of b."""
    b_sum = splat(0)
    for i in range(0, size, LANES):
        value = fma(load(a, (1, i), size - i), 2.0, load(b, i, size - i))
        store(out, i, select((value > 0) | (value != value), value, 0), size - i)
        b_sum += load(b, i, size - i)
    return total(b_sum)


@pytest.mark.parametrize("size", [1, LANES - 1, LANES, 2 * LANES + 3])
def test_a_ragged_end_is_neither_read_nor_written_past(size):
    a, out = np.ones((2, size + LANES), np.float32), np.full(size + LANES, 7, np.float32)
    b = np.arange(-5, size + LANES - 5, dtype=np.float32)
    a[1, 0] = np.nan
    assert positive_part(a, b, out, size) == b[:size].sum()
    np.testing.assert_array_equal(out[:size], np.maximum(2 * a[1] + b, 0)[:size])
    assert (out[size:] == 7).all()


@pytest.mark.parametrize("size", [LANES, LANES + 2])
@pytest.mark.parametrize("short", ["b", "out"])
def test_bounds_checking_sees_a_vector_that_ends_one_past_the_array(size, short):
    b, out = (np.ones(size - (name == short), np.float32) for name in ("b", "out"))
    with pytest.raises(IndexError):
        positive_part(np.ones((2, size), np.float32), b, out, size)
