"""The fused activations and resampling give what their NumPy definitions give."""

import numpy as np
import pytest

from tests.nn.support import normal
from tinygrad_cnn.kernels import activations
from tinygrad_cnn.kernels.dispatch import use_kernels
from tinygrad_cnn.kernels.resampling import Taps, resample

pytest.importorskip("numba", reason="the fused forms need Numba")

FORMULAS = [name for name, value in vars(activations).items() if hasattr(value, "__wrapped__")]
SIZES = np.concatenate([np.geomspace(1e-20, 1e4, 20_000), [0, 0.5, 2, 3, 87, 88, np.inf, np.nan]])
X = np.stack([SIZES, -SIZES, SIZES]).astype(np.float32)[:, ::-1].T


def both_ways(kernel, *args):
    results = []
    for kernels in ("fused", "numpy"):
        with use_kernels(kernels), np.errstate(all="ignore"):
            results.append(kernel(*args))
    return results


@pytest.mark.parametrize("name", FORMULAS)
def test_activation(name):
    kernel = getattr(activations, name)
    arrays = (np.linspace(-1, 1, X.size, dtype=X.dtype).reshape(X.shape), X)[
        -1 - ("grad" in name) :
    ]
    args = (*arrays, 0.5, 2.0)[: kernel.__wrapped__.__code__.co_argcount]
    # Those that subtract nearly equal numbers are accurate only next to 1, not next to themselves.
    atol = 1e-6 if name in ("gelu", "gelu_grad", "silu_grad", "hardswish_grad") else 1e-35
    np.testing.assert_allclose(*both_ways(kernel, *args), rtol=2e-6, atol=atol, strict=True)


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_resampling(axis, order):
    x = normal(70, 19, 33).astype(np.float32).transpose(order)
    x[1, 2, 3] = np.nan
    rng, size = np.random.default_rng(0), x.shape[axis]
    taps = Taps((25, size), rng.integers(25, size=40), rng.integers(size, size=40), normal(40))
    np.testing.assert_allclose(*both_ways(resample, x, taps, axis), atol=1e-5, strict=True)
