"""`distributions`, `testing`, `linalg` and what scripts ask about their machine."""

import math

import numpy as np
import pytest

import tinygrad_cnn as tg
from tinygrad_cnn.autograd import gradcheck, gradgradcheck
from tinygrad_cnn.distributions import Categorical, Multinomial, Normal, kl_divergence
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.testing import assert_close


def test_known_probabilities():
    assert Normal(1, 2).log_prob(tg.tensor(3.0)).exp().item() == pytest.approx(0.1209854)
    assert kl_divergence(Normal(1, 1), Normal(0, 1)).item() == 0.5
    assert Categorical(tg.tensor([1.0, 0, 1])).entropy().item() == pytest.approx(math.log(2))
    dice = Multinomial(3, tg.ones(2))
    assert dice.log_prob(tg.tensor([2.0, 1])).exp().item() == pytest.approx(3 / 8)
    assert dice.sample((4,)).sum(1).tolist() == [3] * 4


def test_impossible_distributions_are_refused():
    for make in lambda: Normal(0, 0), Categorical, lambda: Multinomial(1, tg.tensor([-1.0, 2])):
        with pytest.raises(InputError):
            make()


@pytest.mark.parametrize("shape", [(3, 4), (4, 3), (2, 3, 3)])
@pytest.mark.parametrize("full", [False, True])
def test_svd_and_its_derivatives(shape, full):
    def parts(A):
        U, S, Vh = tg.linalg.svd(A, full)
        return U[..., :3] ** 2, S, Vh[..., :3, :] ** 2  # a vector's sign is not defined

    A = tg.randn(shape, dtype=tg.float64, requires_grad=True)
    U, S, V = tg.svd(A)
    assert_close(U * S.unsqueeze(-2) @ V.mT, A)
    assert gradcheck(parts, [A]) and (full or gradgradcheck(parts, [A]))


def test_gradients_at_singular_matrices():
    A = tg.tensor([[1.0, 2], [2, 4]], requires_grad=True)
    assert_close(tg.autograd.grad(A.det(), A)[0], tg.tensor([[4.0, -2], [-2, 1]]))
    twice = tg.eye(2, 3, requires_grad=True)  # its two singular values are equal
    assert_close(tg.autograd.grad(tg.svd(twice).S.sum(), twice)[0], tg.eye(2, 3))


def test_assert_close_takes_what_is_close():
    assert_close({"a": [tg.ones(1), 0.1 + 0.2, None]}, {"a": (tg.ones(1) + 1e-6, 0.3, None)})
    assert_close(np.array([np.nan, 1]), tg.tensor([np.nan, 1]), equal_nan=True, check_dtype=False)
    assert_close(tg.tensor(10), tg.tensor(11), rtol=0, atol=1)


@pytest.mark.parametrize(
    ("actual", "expected", "message"),
    [
        (tg.tensor([1.0, 2, 3]), tg.tensor([1.0, 2.5, 4]), r"2 / 3\n.*1 at index \(2,\)"),
        (tg.ones(1), tg.ones(1, 1), "shape"),
        (tg.ones(1), tg.ones(1).double(), "dtype"),
        (tg.tensor(2**60), tg.tensor(2**60 + 1), "not close"),
        (10**8, 10**8 + 1, "not close"),
        (math.nan, math.nan, "not close"),
        ({"a": [1, 2]}, {"a": [1, 3]}, r"item \['a'\]\[1\]"),
        ([1], [1, 2], "Only one side"),
    ],
)
def test_assert_close_says_what_differs(actual, expected, message):
    with pytest.raises(AssertionError, match=message):
        assert_close(actual, expected)


def test_questions_about_the_machine(monkeypatch):
    assert (tg.version.__version__, tg.version.cuda) == (tg.__version__, None)
    assert tg.compile(abs) is tg.compile(mode="default")(abs) is abs
    with tg.cuda.device(-1):
        assert tg.ones(1).get_device() == -1
    monkeypatch.setattr(tg.cuda, "synchronize", lambda: None)
    monkeypatch.setattr(tg.cuda.time, "perf_counter", iter([1.0, 1.5]).__next__)
    start, end = tg.cuda.Event(enable_timing=True), tg.cuda.Event(enable_timing=True)
    start.record()
    with pytest.raises(InputError, match="record"):
        start.elapsed_time(end)
    end.record()
    monkeypatch.undo()
    assert start.elapsed_time(end) == 500
