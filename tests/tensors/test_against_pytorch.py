"""Values, dtypes, shapes, gradients and refusals, case by case and over random inputs."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from tests.tensors.cases import ACCEPTED, REFUSED, function_of
from tests.tensors.support import REFUSALS, as_tensors, assert_same, compare, outcome


@pytest.mark.parametrize("expression", dict.fromkeys(ACCEPTED))
def test_same_result(like_pytorch, expression):
    function, *values = function_of(expression)
    like_pytorch(lambda T: outcome(T, function, values), assert_same)


@pytest.mark.parametrize("expression", dict.fromkeys(REFUSED))
def test_same_refusal(like_pytorch, expression):
    function, *values = function_of(expression)

    def refuse(T):
        with pytest.raises(REFUSALS):
            outcome(T, function, values)

    like_pytorch(refuse)


AWKWARD = st.sampled_from([0.0, 1.0, -1.0, 2.0, 0.5, np.inf, -np.inf, np.nan])
TIED = st.sampled_from([0.0, 1.0, -1.0, 2.0, 0.5])
SHAPES = arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=3)
BROADCAST = arrays.mutually_broadcastable_shapes(num_shapes=2, max_dims=3, min_side=0, max_side=3)
DTYPES = ["f4", "f8", "i8", "i4", "u1", "?"]


@pytest.mark.parametrize("name", ["add", "mul", "div", "maximum", "minimum", "lt", "eq"])
@settings(max_examples=40)
@given(data=st.data(), shapes=BROADCAST)
def test_broadcasting_with_awkward_values(torch, name, data, shapes):
    a, b = (data.draw(arrays.arrays("f4", shape, elements=AWKWARD)) for shape in shapes[0])
    assert compare(torch, lambda T, a, b: getattr(T, name)(a, b), a, b)


@pytest.mark.parametrize("left", DTYPES)
@pytest.mark.parametrize("right", DTYPES)
def test_dtype_promotion(like_pytorch, left, right):
    def combined(T, a, b):
        return a * b, a / b, a >= b, a * 2, 1.5 + b, a * True, T.where(a > 0, a, b)

    shapes = itertools.product([(), (2,)], repeat=2)
    pairs = [(np.full(a, 3, left), np.full(b, 2, right)) for a, b in shapes]
    like_pytorch(lambda T: [outcome(T, combined, pair) for pair in pairs], assert_same)


@pytest.mark.parametrize("name", ["sum", "mean", "prod", "amax", "max", "min", "cumsum", "softmax"])
@settings(max_examples=40)
@given(x=arrays.arrays("f8", SHAPES, elements=TIED), dim=st.integers(-3, 2), turn=st.booleans())
def test_reductions_over_any_axis_and_layout(torch, name, x, dim, turn):
    compare(torch, lambda T, x: getattr(x.transpose(0, -1) if turn else x, name)(dim), x)


@settings(max_examples=150)
@given(data=st.data(), shape=arrays.array_shapes(max_dims=3, max_side=4))
def test_basic_indexing(torch, data, shape):
    key = data.draw(arrays.basic_indices(shape, allow_newaxis=True))
    compare(torch, lambda T, x: x[key], np.arange(np.prod(shape), dtype="f4").reshape(shape))


SEEDED = """T.rand(5); T.rand(3, dtype=T.float64); T.randn(3); T.randn(()); T.randn(4, 4)
T.randn(37)
T.randn(20, dtype=T.float64); T.randint(10, (6,)); T.randint(-5, 2**40, (3,)); T.randperm(20)
T.empty(3, 7).uniform_(-2, 3); T.empty(40).normal_(1, 2); T.normal(2, 3, size=(4,)); T.randperm(0)
T.normal(T.arange(5.0), 2); T.normal(1.0, T.ones(20)); T.normal(T.zeros(3), T.arange(3.0))
T.bernoulli(T.linspace(0, 1, 30)); T.randn_like(T.ones(2, 9)); T.empty(5).random_(3)
T.multinomial(T.arange(1.0, 7).view(2, 3), 9, True); T.rand(2, generator=T.Generator())
T.rand_like(T.ones(3)); T.randint_like(T.ones(9), 2, 7); T.empty(9).random_(2, 7)
T.randn(3, generator=own()); T.randint(9, (7,), generator=own()); T.randperm(7, generator=own())
T.normal(T.ones(3), 2, generator=own()); T.bernoulli(T.ones(20) / 2, generator=own())
T.multinomial(T.ones(9), 7, True, generator=own()); T.empty(3).normal_(generator=own())
T.empty(3).uniform_(generator=own()); T.empty(7).random_(9, generator=own())
T.distributions.Normal(T.arange(3.0), 2).sample((7,)); T.distributions.Normal(1, 2).rsample()
T.distributions.Multinomial(9, T.arange(6.0).view(2, 3)).sample((4,))"""


@pytest.mark.parametrize("expression", SEEDED.replace("\n", ";").split(";"))
def test_a_seed_gives_pytorchs_numbers(like_pytorch, expression):
    def twice(T):
        T.manual_seed(2**33 + 7)
        names = {"T": T, "own": lambda: T.Generator().manual_seed(5)}
        return [eval(expression.strip(), names) for _ in range(2)]

    like_pytorch(twice, assert_same)


PRINTED = """s; m; x; d; z; w; e; i; u; b; e[:, 0]; i[:0]; m * 1e-5; m * 1e6; z * 1e9; m.data / 1000
m.sum(); m + 1; m @ v.view(4, 1); m.relu(); m.exp(); m ** 2; m.mean(); m.shape; m.shape[1:]; m.dtype
m.device; T.arange(2000); T.arange(4000.0).view(2, 40, 50); T.linspace(0, 1, 30); T.zeros(2, 1, 2)
T.tensor([1.0, np.nan]); m.data.max(1); T.ones(30, requires_grad=True); T.ones(1001, 2) / 3
m.half().data; (1, 1) + m.shape; m.sum(0); m.mean(1); m.max(); m.min(); p ** p; m.clamp(0)
m.t().contiguous(); T.nn.functional.linear(m, p); T.nn.MSELoss()(m, p); T.nn.SmoothL1Loss()(m, p)
T.nn.BCELoss()(p, p.data); T.nn.BCEWithLogitsLoss(reduction="sum")(m, p)
T.nn.NLLLoss()(m, i[:, 0])"""


@pytest.mark.parametrize("expression", PRINTED.replace("\n", ";").split(";"))
def test_printing(like_pytorch, expression):
    function, *values = function_of(expression.strip())
    like_pytorch(lambda T: str(function(T, *as_tensors(T, values))))
