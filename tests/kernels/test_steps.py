"""`apply_update`: each optimizer's formula, compiled, against the same formula on NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.kernels.fused.sparsity import sparse
from tests.kernels.layouts import LAYOUTS, normal
from tinygrad_cnn.kernels.dispatch import use_kernels
from tinygrad_cnn.kernels.steps import Settings, apply_update
from tinygrad_cnn.optim.adam import adam_update
from tinygrad_cnn.optim.adaptive import adadelta_update, adagrad_update, rmsprop_update
from tinygrad_cnn.optim.sgd import sgd_update

pytest.importorskip("numba")

NUMBERS = {"lr": 0.1, "momentum": 0.9, "dampening": 0.2, "eps": 1e-3}
NUMBERS |= {"beta1": 0.9, "beta2": 0.6, "alpha": 0.8, "rho": 0.8}


def stepped(mode, formula, size, layout, states, **numbers):
    """The weights and their state after three steps."""
    weights = normal((3, size), "fortran" if layout == "fortran" else "c_order")
    state = [np.zeros_like(weights) if wanted else None for wanted in states]
    with use_kernels(mode):
        for step in 1, 2, 3:
            gradient = normal((3, size), layout, seed=step)
            apply_update(weights, gradient, state, formula, Settings(step=step, **numbers))
    return np.stack([weights, *(array for array in state if array is not None)])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.sampled_from([1, 5, 16, 6001]), st.sampled_from(list(LAYOUTS)), *[st.booleans()] * 3)
def test_the_fused_form_agrees(size, layout, optional_state, decay, variant):
    numbers = NUMBERS | {"weight_decay": 0.1 * decay}
    numbers |= {"nesterov": variant, "decoupled_weight_decay": variant}
    for formula, states in (
        (sgd_update, [optional_state]),
        (adam_update, [True, True, optional_state]),
        (adagrad_update, [True]),
        (rmsprop_update, [True, optional_state, variant]),
        (adadelta_update, [True, True]),
    ):
        fused, defined = (
            stepped(mode, formula, size, layout, states, **numbers) for mode in ("fused", "numpy")
        )
        np.testing.assert_allclose(fused, defined, rtol=1e-5, atol=1e-5)


@settings(max_examples=25)
@given(st.data())
def test_a_weight_with_no_gradient_keeps_every_bit(data):
    start, gradient = normal((3, 50)), data.draw(sparse(normal((3, 50), seed=1)))
    off = {"step": 1, "weight_decay": 0, "nesterov": 0, "decoupled_weight_decay": 0}
    for formula, states in (
        (sgd_update, 1),
        (adam_update, 3),
        (adagrad_update, 1),
        (rmsprop_update, 3),
        (adadelta_update, 2),
    ):
        weights, state = start.copy(), [np.zeros_like(start) for _ in range(states)]
        with use_kernels("fused"):
            apply_update(weights, gradient, state, formula, Settings(**NUMBERS, **off))
        assert np.array_equal(weights[gradient == 0], start[gradient == 0])


def test_an_edited_formula_does_not_get_the_old_ones_machine_code():
    from tinygrad_cnn.kernels.fused import steps as fused

    def update(weights, gradient, settings):
        return (weights - settings.lr * gradient,)

    def edited(weights, gradient, settings):
        return (weights + settings.lr * gradient,)

    edited.__name__, edited.__qualname__ = update.__name__, update.__qualname__
    for formula, expected in (update, -2), (edited, 2):
        weights = np.zeros(3, np.float32)
        fused.apply_update(weights, np.ones_like(weights), [], formula, Settings(lr=2))
        assert weights.tolist() == [expected] * 3
