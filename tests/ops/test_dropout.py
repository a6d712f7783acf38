import numpy as np
import pytest

import tinygrad_cnn as tg
from tests.kernels.layouts import LAYOUTS
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.ops.dropout import dropout

ONES = np.ones((256, 1024))


@pytest.mark.parametrize("p", [0.01, 0.25, 0.5, 0.9])
def test_a_share_p_is_dropped_and_the_rest_scaled(p):
    out = dropout(ONES, p, 1)
    assert set(np.unique(out)) == {0, 1 / (1 - p)}
    assert abs((out == 0).mean() - p) < 4 * np.sqrt(p * (1 - p) / out.size)


def test_neighbours_rows_and_seeds_are_independent():
    signs = [dropout(ONES, 0.5, seed).ravel() - 1 for seed in range(4)]
    others = signs[1:] + [np.roll(signs[0], shift) for shift in (1, 2, 3, 16, 1024, 65536)]
    assert max(abs((signs[0] * other).mean()) for other in others) < 4 / np.sqrt(ONES.size)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_the_mask_depends_on_neither_layout_nor_dtype(layout, dtype):
    x = np.ones((6, 5, 4))
    out = dropout(LAYOUTS[layout](x.astype(dtype)), 0.5, 3)
    np.testing.assert_array_equal(out, dropout(x, 0.5, 3).astype(dtype), strict=True)


@pytest.mark.parametrize("shape", [(), (0, 3), (40, 50)])
@pytest.mark.parametrize("p", [0, 0.5, 1])
def test_the_gradient_has_the_same_mask(shape, p):
    x = tg.ones(shape, requires_grad=True)
    out = dropout(x, p, 5)
    out.sum().backward()
    np.testing.assert_array_equal(x.grad.numpy(), out.detach().numpy(), strict=True)
    if p in (0, 1):
        assert (out == 1 - p).all()


def test_bad_input():
    for p in -0.1, 1.5, float("nan"):
        with pytest.raises(InputError, match=f"between 0 and 1; got {p}"):
            tg.nn.functional.dropout(tg.ones(3), p)
    with pytest.raises(InputError, match="int64"):
        tg.nn.functional.dropout(tg.ones(3).long())
